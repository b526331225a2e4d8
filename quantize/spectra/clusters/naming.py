"""Naming clusters after the few samples that are known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from quantize.data.splits import Indices


@dataclass(frozen=True)
class Naming:
    """`names` has one for each cluster. `doubts` are sentences on known scans that disagree."""

    names: tuple[str, ...]
    doubts: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """What the bundle reports. Clusters of one name are one class."""
        return tuple(dict.fromkeys(self.names))

    @property
    def members(self) -> list[list[int]]:
        """The clusters of each class."""
        return [[n for n, name in enumerate(self.names) if name == each] for each in self.classes]


def name_clusters(labels: Indices, known: Sequence[str], clusters: int) -> Naming:
    """Call each cluster what most of its known scans are called. `known` is "" where unknown.

    `labels` and `known` have an entry for each scan. The other clusters keep their numbers.
    """
    totals = Counter(filter(None, known))
    pairs = Counter((int(label), name) for label, name in zip(labels, known, strict=True) if name)
    largest = {name: max(pairs[label, name] for label in range(clusters)) for name in totals}
    names: dict[int, str] = {}
    doubts = []
    for (label, name), count in pairs.most_common():
        # A stray scan of a known sample must not name the cluster next door.
        if 4 * count >= largest[name] and names.setdefault(label, name) != name:
            doubts.append(
                f'{count} of the {totals[name]} scans known as "{name}" lie in the cluster called'
                f' "{names[label]}", so the bundle cannot tell the two apart.'
            )
    unnamed = "cluster {}" if totals else "{}"
    return Naming(
        tuple(names.get(label, unnamed.format(label + 1)) for label in range(clusters)),
        tuple(doubts),
    )
