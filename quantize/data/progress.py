"""How long work tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, fraction: float, stage: str = "", /) -> None: ...


def silent(fraction: float, stage: str = "", /) -> None:
    """The `Progress` of a caller who is not watching."""


def portion(on_progress: Progress, start: float, stop: float) -> Progress:
    """The `Progress` of a step that fills the whole job's from `start` to `stop`."""

    def advance(fraction: float, stage: str = "", /) -> None:
        on_progress(start + fraction * (stop - start), stage)

    return advance
