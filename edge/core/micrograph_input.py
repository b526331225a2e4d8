"""How a bundle wants its micrographs prepared. `edge.vision` does the preparing."""

import msgspec


class MicrographInput(msgspec.Struct, tag="micrograph", tag_field="kind", frozen=True):
    """The graph takes the middle of each field as a uint8 gray square of `side_px`, at `pixel_um`.

    `camera_pixel_um` is the scale of the training pictures, which a picture that states none
    is taken to share. A sample needs `fields` fields for the validation figures to hold.
    `contrast` is each training microscope's usual SD over mean brightness, by its name in
    lower case, or "". `min_structure` and `min_focus` refuse empty and blurred fields.
    """

    camera_pixel_um: float
    pixel_um: float = 0.27
    side_px: int = 608
    fields: int = 5
    contrast: dict[str, float] = {}
    min_structure: float = 0.0
    min_focus: float = 0.0
