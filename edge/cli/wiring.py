"""Starting what serves a unit beside its loop."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge.unit.loop import Unit

if TYPE_CHECKING:
    from edge.uplink.service import Uplink


@dataclass
class Services:
    uplink: "Uplink | None" = None
    panel_url: str | None = None


@contextmanager
def services(unit: Unit) -> Iterator[Services]:
    """The panel and the uplink, each only imported if the unit's configuration asks for it."""
    config, started = unit.config, Services()
    with ExitStack() as held:
        if config.uplink:
            from edge.uplink.service import Uplink

            started.uplink = held.enter_context(Uplink(unit, config.uplink))
        if config.panel.enabled:
            from edge.panel.app import serve_panel

            started.panel_url = held.enter_context(serve_panel(unit, config.panel))
        yield started
