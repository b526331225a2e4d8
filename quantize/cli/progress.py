"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from quantize.data.progress import Progress

_LINE_EVERY_S = 5.0


@contextmanager
def progress(title: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        yield _lines(title)
        return
    import rich.console
    import rich.markup
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1.0)

        def advance(fraction: float, stage: str = "", /) -> None:
            text = rich.markup.escape(_caption(title, stage))
            bar.update(task, completed=fraction, description=text)

        yield advance


def _lines(title: str) -> Progress:
    due = 0.0

    def advance(fraction: float, stage: str = "", /) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_EVERY_S
            click.echo(f"{_caption(title, stage)} ({fraction:.0%})", err=True)

    return advance


def _caption(title: str, stage: str) -> str:
    return f"{title}: {stage}" if stage else title
