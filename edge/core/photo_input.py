"""How a bundle wants its dish photos prepared. `edge.vision` does the preparing."""

from typing import Literal

import msgspec

Patch = tuple[float, float, float, float]


class PhotoInput(msgspec.Struct, tag="photo", tag_field="kind", frozen=True):
    """The graph takes float32 statistics of the milk: its appearance, or the paper's 125.

    `patch` is where a gray reference card lies: left, top, width and height as shares of the frame.
    In a `close_up` the milk fills the frame, and no dish is looked for.
    """

    features: Literal["appearance", "paper"] = "appearance"
    patch: Patch | None = None
    close_up: bool = False
