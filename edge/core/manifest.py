"""What a bundle says about itself.

Every graph takes one array, a row per scan or picture, and returns one float32 array of
(rows, columns). The columns are those of `Manifest.targets` in order (one for a quantity, one
logit for each class), then one for each of `Manifest.distances`.
"""

from typing import Any, Literal

import msgspec

from edge.core.micrograph_input import MicrographInput
from edge.core.photo_input import PhotoInput
from edge.core.reading import Signal

FORMAT = 1
_LARGEST = 1e30  # graphs give float32


class SpectrumInput(msgspec.Struct, tag="spectrum", tag_field="kind", frozen=True):
    """The graph takes float32 (scans, channels) of `signal` on this axis."""

    wavelength_nm: tuple[float, ...]
    signal: Signal


Input = SpectrumInput | PhotoInput | MicrographInput


class Quantity(msgspec.Struct, tag="quantity", tag_field="kind", frozen=True, omit_defaults=True):
    """A number: `slope` times the mean of the graph's column over a sample's rows, plus `offset`.

    `half_width` is that of the 95 % interval from one row. Of that, the spread between repeat
    rows, `repeat_sd`, averages away. `calibrated` is the range of the training values.
    """

    name: str
    half_width: float
    repeat_sd: float = 0.0
    slope: float = 1.0
    offset: float = 0.0
    calibrated: tuple[float, float] | None = None

    def is_sound(self) -> bool:
        sizes = self.half_width, self.repeat_sd, abs(self.slope), abs(self.offset)
        return all(0 <= size < _LARGEST for size in sizes)


class Classes(msgspec.Struct, tag="classes", tag_field="kind", frozen=True, omit_defaults=True):
    """A class: the softmax of the logits' mean over a sample's n rows, times `sharpness[n - 1]`.

    The last sharpness serves for more rows; (1, 2, 3, 4, 5) is the plain sum of five logits.
    `false_accusation` is validation's upper bound on the share of samples called a class that
    they are not, by that class. A target that is not `reported` did no better than chance.
    Nobody has said what milk the `unnamed` classes hold, so rules cannot know to forbid them.
    """

    name: str
    classes: tuple[str, ...]
    sharpness: tuple[float, ...] = (1.0,)
    false_accusation: dict[str, float] = {}
    reported: bool = True
    unnamed: tuple[str, ...] = ()

    def is_sound(self) -> bool:
        distinct = 0 < len(set(self.classes)) == len(self.classes)
        return distinct and min(self.sharpness, default=-1) >= 0


Target = Quantity | Classes


class Distance(msgspec.Struct, frozen=True):
    """A distance from the calibration, such as T² or Q.

    A row past `invalid_above` is not a reading of milk. A sample whose mean is past
    `refer_above` is unfamiliar milk.
    """

    name: str
    refer_above: float
    invalid_above: float

    def is_sound(self) -> bool:
        return self.refer_above > 0


class Graph(msgspec.Struct, frozen=True):
    """One file of the bundle, and by how much it may miss each column of the known answers."""

    file: str
    runtime: Literal["onnxruntime", "litert", "tensorrt"]
    precision: Literal["float32", "int8"]
    tolerance: tuple[float, ...]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`preparation` is prompted to the operator, step by step. `validation` holds the figures
    by target, `training` how the bundle was made, and `parent` the SHA-256 of the bundle that it
    was derived from. A bundle with a `serial` is corrected for that one instrument."""

    format: int = FORMAT
    name: str
    input: Input
    targets: tuple[Target, ...]
    distances: tuple[Distance, ...] = ()
    graphs: tuple[Graph, ...] = ()
    data: Literal["measured", "simulated"]
    instrument: str | None = None
    serial: str | None = None
    milk: str | None = None
    preparation: tuple[str, ...] = ()
    temperature_c: tuple[float, float] | None = None
    validation: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}
    parent: str | None = None

    def check(self) -> None:
        """Raise `ValueError` if it describes something that no training gives."""
        if len(self.columns()) < len(self.targets):
            raise ValueError("two of its targets have one name")
        if isinstance(self.input, SpectrumInput):
            axis = self.input.wavelength_nm
            if len(axis) < 2 or axis[0] <= 0 or list(axis) != sorted(set(axis)):
                raise ValueError("its wavelengths do not ascend")
        for part in (*self.targets, *self.distances):
            if not part.is_sound():
                raise ValueError(f"its figures for {part.name} are impossible")

    def columns(self) -> dict[str, slice]:
        """Where each target lies in a graph's output. The distances follow the last."""
        columns, start = {}, 0
        for target in self.targets:
            width = len(target.classes) if isinstance(target, Classes) else 1
            columns[target.name] = slice(start, start + width)
            start += width
        return columns

    @property
    def width(self) -> int:
        """The number of columns in a graph's output."""
        return sum(c.stop - c.start for c in self.columns().values()) + len(self.distances)
