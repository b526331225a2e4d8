"""The milk that the demo's suppliers bring."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.sim.milk import Milk, herd

_SUPPLIERS = 12
_COWS = 5  # of each supplier
_TAMPERED_SHARE = 0.15

_DONE_TO_IT: dict[str, Callable[[Milk], Milk | None]] = {
    "honest milk": lambda milk: milk,
    "25 % added water": lambda milk: milk.watered(25),
    "two thirds of the fat skimmed off": lambda milk: milk.skimmed(67),
    "centrifuged milk": lambda milk: replace(milk, centrifuged=True),
    "an empty dish": lambda milk: None,
    "milk that was frozen": lambda milk: replace(milk, frozen=True),
}
_OPENING = (0, 1, 0, 2, 3, 4, 5, 0)


class Delivery(NamedTuple):
    supplier: str
    quantity_kg: float
    truth: str
    milk: Milk | None


def deliveries(seed: int) -> Iterator[Delivery]:
    """One of each kind in the first eight, and from then on mostly honest milk, without end."""
    rng = np.random.default_rng(seed)
    herds = [herd(rng, _COWS) for _ in range(_SUPPLIERS)]
    truths = list(_DONE_TO_IT)
    for number in itertools.count():
        if number < len(_OPENING):
            truth = truths[_OPENING[number]]
        else:
            truth = truths[rng.integers(1, len(truths)) if rng.random() < _TAMPERED_SHARE else 0]
        turn = number % _SUPPLIERS
        milk = _DONE_TO_IT[truth](herds[turn]())
        yield Delivery(f"{100 * seed + turn + 1:03d}", round(rng.uniform(4, 25), 1), truth, milk)
