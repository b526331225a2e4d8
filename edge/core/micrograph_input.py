"""How a bundle wants its micrographs prepared. `edge.vision` does the preparing."""

import msgspec


class MicrographInput(msgspec.Struct, tag="micrograph", tag_field="kind", frozen=True):
    """The graph takes gray squares of `side_px`, at `pixel_um`.

    `camera_pixel_um` is the scale of the training pictures, which a picture that states none
    is taken to share. A sample needs `fields` fields for the validation figures to hold.
    """

    camera_pixel_um: float
    pixel_um: float = 0.27
    side_px: int = 608
    fields: int = 5
