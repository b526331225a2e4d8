"""How a bundle wants its dish photos prepared. `edge.vision` does the preparing."""

from typing import Literal

import msgspec


class PhotoInput(msgspec.Struct, tag="photo", tag_field="kind", frozen=True):
    """The graph takes the milk's statistics, or its pixels as a square of `side_px`."""

    view: Literal["features", "pixels"]
    side_px: int = 250
