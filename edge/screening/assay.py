"""An assay: readings and a bundle give findings, or the reason why they cannot."""

import math
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np

from edge.core.bundle import Bundle
from edge.core.errors import UnusableReading
from edge.core.finding import Finding
from edge.core.manifest import Quantity, SpectrumInput
from edge.core.micrograph_input import MicrographInput
from edge.core.photo_input import PhotoInput
from edge.core.reading import Floats, Micrograph, Photo, Reading, Source, Spectra, Spectrum
from edge.core.wording import _
from edge.runtimes import Runner, choose_runner
from edge.screening.axis import convert, onto_axis
from edge.screening.pooling import (
    Chances,
    Row,
    chances,
    half_width,
    interval,
    likeliest,
    mean_row,
    spread,
)
from edge.screening.terms import term

_KINDS: dict[type, type[Reading]] = {
    SpectrumInput: Spectrum,
    PhotoInput: Photo,
    MicrographInput: Micrograph,
}
_EXTRAPOLATION = 0.25  # of the calibrated range, to either side of it
_SCATTER = 3  # half-widths: repeats with a larger standard deviation are not of one milk
_BATCH = 256  # scans to a graph call, so that its arrays stay in the processor's cache


class Outcome(msgspec.Struct, gc=False):
    """What one assay made of one sample. It has no findings if it is `unusable`.

    `scattered` says that the repeats disagree. `chances` has every class of each class finding.
    """

    findings: dict[str, Finding]
    unusable: str | None = None
    unfamiliar: str | None = None
    notes: tuple[str, ...] = ()
    scattered: str | None = None
    chances: dict[str, Chances] | None = None


class Assay:
    """A bundle, ready to run on readings of one `kind`."""

    def __init__(self, bundle: Bundle, runner: Runner | None = None) -> None:
        self.bundle = bundle
        self.manifest = manifest = bundle.manifest
        self.runner = runner or choose_runner(bundle)
        self.kind = _KINDS[type(manifest.input)]
        columns = manifest.columns()
        self.quantities = [
            (target, columns[target.name].start, *_trusted_range(target))
            for target in manifest.targets
            if isinstance(target, Quantity)
        ]
        self.classes = [
            (target, columns[target.name])
            for target in manifest.targets
            if not isinstance(target, Quantity) and target.reported
        ]
        self._distances = list(
            enumerate(manifest.distances, manifest.width - len(manifest.distances))
        )
        self._last_axis: tuple[tuple[bytes, bool], Callable[[Floats], Floats]] | None = None

    def measure(self, readings: Iterable[Reading]) -> Outcome:
        """The outcome for one sample, from its readings of this assay's kind."""
        rows: list[Row] = []
        dropped = []
        for reading in readings:
            try:
                rows += self.rows(reading)
            except UnusableReading as error:
                dropped.append(str(error))
        return self.conclude(rows, dropped)

    def measure_scans(self, spectra: Spectra, groups: Iterable[Sequence[int]]) -> list[Outcome]:
        """An outcome for each group of row numbers in a table."""
        scans: list[Row | str] = []
        try:
            for start in range(0, len(spectra.values), _BATCH):
                scans += self._scan_rows(spectra, spectra.values[start : start + _BATCH])
        except UnusableReading as error:
            scans = [str(error)] * len(spectra.values)
        outcomes = []
        for group in groups:
            rows, dropped = [], []
            for index in group:
                if isinstance(scan := scans[index], str):
                    dropped.append(scan)
                else:
                    rows.append(scan)
            outcomes.append(self.conclude(rows, dropped))
        return outcomes

    def rows(self, reading: Reading) -> list[Row]:
        """The graph's output for one reading. Raises `UnusableReading` with cause and remedy."""
        if isinstance(reading, Spectrum):
            (scan,) = self._scan_rows(reading, reading.values[None])
            if isinstance(scan, str):
                raise UnusableReading(scan)
            return [scan]
        rows = self._picture_rows(reading)
        for row in rows:
            if fault := self._far_off(row):
                raise UnusableReading(fault)
        return rows

    def conclude(self, rows: Sequence[Row], dropped: Sequence[str] = ()) -> Outcome:
        """Pool a sample's usable rows. `dropped` says why each of its other readings was not."""
        count = len(rows)
        if count <= len(dropped):
            return Outcome({}, dropped[0] if dropped else self.lacks_reading())
        mean = mean_row(rows)
        outcome = Outcome({})
        for target, column, lowest, highest in self.quantities:
            value = target.slope * mean[column] + target.offset
            half = target.half_width
            if count > 1:
                if abs(target.slope) * spread(rows, column, mean[column]) > _SCATTER * half:
                    outcome.scattered = _(
                        "This sample's readings disagree on {name}. Check that they are all of "
                        "one milk, well mixed."
                    ).format(name=term(target.name))
                half = half_width(target, count)
            outcome.findings[target.name] = interval(value, half)
            if not lowest <= value <= highest:
                outcome.unfamiliar = _(
                    "{name} is far outside the range that bundle {bundle} was calibrated on."
                ).format(name=target.name, bundle=self.manifest.name)
        if self.classes:
            outcome.chances = {c.name: chances(c, mean[span], count) for c, span in self.classes}
            outcome.findings |= {name: likeliest(each) for name, each in outcome.chances.items()}
        for column, distance in self._distances:
            if mean[column] > distance.refer_above:
                outcome.unfamiliar = _(
                    "This milk is unlike any that bundle {bundle} was calibrated on "
                    "({name} is {times:.1f} times its limit)."
                ).format(
                    bundle=self.manifest.name,
                    name=distance.name,
                    times=mean[column] / distance.refer_above,
                )
        if dropped:
            outcome.notes = (
                _("Readings left out: {count}. {why}").format(count=len(dropped), why=dropped[0]),
            )
        if not outcome.findings:
            outcome.unusable = _(
                "Bundle {bundle} did no better than chance in validation, so it reports nothing. "
                "Train it on more samples."
            ).format(bundle=self.manifest.name)
        return outcome

    def lacks_reading(self) -> str:
        kind = {Spectrum: _("spectrum"), Photo: _("dish photo"), Micrograph: _("micrograph")}
        return _("Bundle {bundle} needs a {kind}, and this sample has none.").format(
            bundle=self.manifest.name, kind=kind[self.kind]
        )

    def graph_input(self, source: Spectrum | Spectra, values: Floats) -> Floats:
        """(scans, channels) from `source`, on the bundle's axis and in its signal.

        Raises `UnusableReading` if the bundle is not for that instrument, axis or signal.
        """
        spec = self.manifest.input
        if not isinstance(spec, SpectrumInput):
            raise UnusableReading(self.lacks_reading())
        self._check_source(source)
        if quantity := source.settings.get("quantity"):
            text = _("The scan holds {quantity}. Export it as {signal}.")
            raise UnusableReading(text.format(quantity=quantity, signal=spec.signal))
        resample = source.instrument is not None and self.manifest.instrument is not None
        key = source.wavelength_nm.tobytes(), resample
        last = self._last_axis
        if last is None or last[0] != key:
            axis = np.array(spec.wavelength_nm)
            self._last_axis = last = key, onto_axis(source.wavelength_nm, axis, resample=resample)
        return convert(last[1](values), source.signal, spec.signal).astype(np.float32, order="C")

    def _scan_rows(self, source: Spectrum | Spectra, values: Floats) -> list[Row | str]:
        """For each scan, the graph's output or why it is unusable."""
        scans = self.graph_input(source, values)
        lows, highs = np.minimum.reduce(scans, 1).tolist(), np.maximum.reduce(scans, 1).tolist()
        return [
            (self._far_off(row) or row) if 0 < high - low < math.inf else _malformed(low, high)
            for row, low, high in zip(self.runner.run(scans).tolist(), lows, highs, strict=True)
        ]

    def _picture_rows(self, picture: Photo | Micrograph) -> list[Row]:
        # OpenCV is imported only by those who bring pictures.
        spec = self.manifest.input
        self._check_source(picture)
        if isinstance(picture, Photo) and isinstance(spec, PhotoInput):
            from edge.vision.photo import prepare_photo

            output = self.runner.run(prepare_photo(picture, spec))
        elif isinstance(picture, Micrograph) and isinstance(spec, MicrographInput):
            from edge.vision.fields import prepare_field

            output = self.runner.run(prepare_field(picture, spec))
        else:
            raise UnusableReading(self.lacks_reading())
        rows: list[Row] = output.tolist()
        return rows

    def _check_source(self, source: Source) -> None:
        manifest = self.manifest
        if manifest.data == "simulated" and not source.simulated:
            raise UnusableReading(
                _(
                    "Bundle {bundle} was trained on simulated milk and cannot judge real milk. "
                    "Train a bundle on this instrument, or declare the reading simulated."
                ).format(bundle=manifest.name)
            )
        for have, want in (
            (source.instrument, manifest.instrument),
            (source.serial, manifest.serial),
        ):
            if have and want and have.casefold() != want.casefold():
                raise UnusableReading(
                    _(
                        "The reading is from instrument {have}, but bundle {bundle} is for {want}. "
                        "Use a bundle made for this instrument."
                    ).format(have=have, want=want, bundle=manifest.name)
                )

    def _far_off(self, row: Row) -> str | None:
        far = not math.isfinite(sum(row))
        for column, distance in self._distances:
            far = far or row[column] > distance.invalid_above
        if not far:
            return None
        if self.kind is Spectrum:
            return _(
                "The scan does not look like milk to bundle {bundle}. Check that the dish is full "
                "and the white reference fresh, and that signal and instrument are the bundle's."
            ).format(bundle=self.manifest.name)
        return _(
            "The picture does not look like milk to bundle {bundle}. Check the sample, its "
            "preparation and the light."
        ).format(bundle=self.manifest.name)


def _trusted_range(target: Quantity) -> tuple[float, float]:
    if target.calibrated is None:
        return -math.inf, math.inf
    low, high = target.calibrated
    margin = _EXTRAPOLATION * (high - low) + target.half_width
    return low - margin, high + margin


def _malformed(low: float, high: float) -> str:
    if not math.isfinite(high - low):
        return _("The scan has missing or infinite values (NaN). Scan or export it again.")
    if high == 0:
        return _("The scan is all zero. Check the lamp and the detector, and scan again.")
    return _("The scan is flat. Check for a blocked window or a saturated detector.")
