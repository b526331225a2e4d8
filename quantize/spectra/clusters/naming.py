"""Naming clusters after the few samples that are known."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from quantize.data.splits import Indices


@dataclass(frozen=True)
class Naming:
    """`names` has one for each cluster. `doubts` are sentences on known scans that disagree.

    The `unnamed` are the clusters that were left with a number while others got a name.
    """

    names: tuple[str, ...]
    doubts: tuple[str, ...]
    unnamed: tuple[str, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        """What the bundle reports. Clusters of one name are one class."""
        return tuple(dict.fromkeys(self.names))

    @property
    def members(self) -> list[list[int]]:
        """The clusters of each class."""
        return [[n for n, name in enumerate(self.names) if name == each] for each in self.classes]


def name_clusters(
    labels: Indices, known: Sequence[str], samples: Sequence[str], clusters: int
) -> Naming:
    """Call each cluster what most of its known scans are called. `known` is "" where unknown.

    `labels`, `known` and `samples` have an entry for each scan. Other clusters keep their numbers.
    """
    totals = Counter(filter(None, known))
    names: dict[int, str] = {}
    doubts = []
    for (label, name), count in _votes(labels, known, samples).most_common():
        if names.setdefault(label, name) != name:
            doubts.append(
                f'{count} of the {totals[name]} scans known as "{name}" lie in the cluster called'
                f' "{names[label]}", so the bundle cannot tell the two apart.'
            )
    if not totals:
        return Naming(tuple(str(label + 1) for label in range(clusters)), (), ())
    called = tuple(names.get(label, f"cluster {label + 1}") for label in range(clusters))
    unnamed = tuple(name for label, name in enumerate(called) if label not in names)
    return Naming(called, tuple(doubts), unnamed)


def _votes(
    labels: Indices, known: Sequence[str], samples: Sequence[str]
) -> Counter[tuple[int, str]]:
    """The known scans by cluster and name, but for a few that strayed from the rest of a sample.

    Those must not name the cluster next door. Lone scans of one name count as one sample.
    """
    scans = Counter(samples)
    spread: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for label, name, sample in zip(labels.tolist(), known, samples, strict=True):
        if name:
            spread[name, sample if scans[sample] > 1 else ""][label] += 1
    votes: Counter[tuple[int, str]] = Counter()
    for (name, _), counts in spread.items():
        most = max(counts.values())
        votes.update({(label, name): n for label, n in counts.items() if 4 * n >= most})
    return votes
