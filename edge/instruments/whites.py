"""The running mean of white references, for instruments that leave the dividing to the host."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from edge.core.errors import UnusableReading
from edge.core.reading import Floats
from edge.core.wording import _

MAX_AGE_S = 7 * 24 * 3600
MAX_STEP = 0.1


class Whites:
    """One reference's noise would enter every sample divided by it; the mean of many has little.

    A white far from the mean is refused, since it is seldom the tile. If the next one agrees with
    it, the instrument has changed (a new lamp, a cleaned window) and the mean starts again.
    """

    def __init__(self, size: int, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._kept: deque[tuple[float, Floats]] = deque(maxlen=size)
        self._monotonic = monotonic
        self._refused: Floats | None = None

    def __len__(self) -> int:
        return len(self._kept)

    def mean(self) -> Floats:
        mean: Floats = np.mean([counts for _taken, counts in self._kept], axis=0)
        return mean

    def clear(self) -> None:
        self._kept.clear()

    def add(self, counts: Floats) -> None:
        now, refused, self._refused = self._monotonic(), self._refused, None
        while self._kept and now - self._kept[0][0] > MAX_AGE_S:
            self._kept.popleft()
        if self._kept and (step := _step(counts, self.mean())) > MAX_STEP:
            if refused is None or _step(counts, refused) > MAX_STEP:
                self._refused = counts
                raise UnusableReading(
                    _(
                        "This white reference is {step:.0%} off the last ones. Clean the tile and "
                        "the window, put the tile in place and take the reference again."
                    ).format(step=step)
                )
            self.clear()
        self._kept.append((now, counts))


def _step(counts: Floats, before: Floats) -> float:
    return float(np.median(np.abs(counts / before - 1)))
