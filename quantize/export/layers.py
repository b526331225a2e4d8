"""Which of a graph's operations go to int8, whatever the graph's format."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

Kind = Literal["convolution", "dense", "between"]


class Op(NamedTuple):
    """`inputs` leaves out constants. "between" is a simple step that int8 can pass through."""

    name: str
    kind: Kind | None
    inputs: Sequence[object]
    outputs: Iterable[object]


def layers(ops: Sequence[Op]) -> list[str]:
    """The convolutions, whose heads cost nothing and stay float; or else the dense layers."""
    return [op.name for op in ops if op.kind == "convolution"] or [
        op.name for op in ops if op.kind == "dense" and len(op.inputs) == 1
    ]


def trunk(ops: Sequence[Op], keep_float: Collection[str]) -> list[str]:
    """The layers but `keep_float`, and the simple steps that take nothing but their results."""
    chosen, names, tensors = set(layers(ops)), [], set[object]()
    for op in ops:
        follows = op.kind == "between" and tensors.issuperset(op.inputs)
        if op.name not in keep_float and (op.name in chosen or follows):
            names.append(op.name)
            tensors.update(op.outputs)
    return names
