"""The [panel] table of a unit's configuration."""

from pathlib import Path
from typing import Annotated

import msgspec


class PanelConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`names` are host names that the panel answers to, besides localhost and plain addresses.

    `language` is a gettext .po file. `printer` is an ESC/POS printer's device file or
    "tcp://HOST:PORT"; without one the browser prints.
    """

    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8080
    names: tuple[str, ...] = ()
    title: str = "lactoscreen"
    language: Path | None = None
    printer: str | None = None
    printer_dots: Annotated[int, msgspec.Meta(ge=256, le=1024, multiple_of=8)] = 384
    print_every_slip: bool = False

    def __post_init__(self) -> None:
        if self.print_every_slip and not self.printer:
            raise ValueError("print_every_slip needs a printer")
