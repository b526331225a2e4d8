"""The samples that carry a calibration from one instrument to another."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError, UnusableReading
from edge.core.manifest import Quantity, SpectrumInput
from edge.core.reading import Floats, Signal
from edge.files.spectra import Scans
from edge.screening.assay import Assay
from quantize.data.calibration_set import CalibrationSet, calibration_set
from quantize.data.splits import Indices, codes, first_rows, kennard_stone, means_by
from quantize.spectra.standardisation import Paired
from quantize.spectra.suspects import foreign_scans
from quantize.spectra.views import Form

MIN_SAMPLES = 5
_MOST_SAMPLES = 300  # more would add only time
_MOST_CANDIDATES = 3000
_LEAST_OVERLAP = 0.75  # of the first instrument's channels


@dataclass(frozen=True, eq=False)
class Standards:
    """Samples with their mean scans on the first instrument, and laboratory values or NaN."""

    samples: NDArray[np.str_]
    scans: Paired
    signal: Signal
    laboratory: dict[str, Floats]

    @classmethod
    def of(cls, assay: Assay, first: Scans) -> "Standards":
        """From the scans that the bundle accepts as milk on its own instrument."""
        spec, table = assay.manifest.input, first.columns
        if not isinstance(spec, SpectrumInput):
            raise InputError(f"bundle {assay.manifest.name} is for pictures; only spectra transfer")
        try:
            values = assay.graph_input(first, first.values).astype(float)
        except UnusableReading as error:
            raise InputError(f"{table.source} must be the first instrument's. {error}") from None
        outcomes = assay.measure_scans(first, [[row] for row in range(len(values))])
        rows = np.flatnonzero([not outcome.unusable for outcome in outcomes])
        if not len(rows):
            raise InputError(f"{table.source} has no usable scan. {outcomes[0].unusable}")
        samples = np.array(first.samples)[rows]
        means, leading = means_by(samples, values[rows]), first_rows(samples)
        return cls(
            samples[leading],
            Paired(np.array(spec.wavelength_nm), means, Form.absorbance(means, spec.signal)),
            spec.signal,
            {
                target.name: table.numbers(target.name)[rows][leading]
                for target in assay.manifest.targets
                if isinstance(target, Quantity) and target.name in table
            },
        )

    def take(self, some: Indices) -> "Standards":
        laboratory = {name: column[some] for name, column in self.laboratory.items()}
        return Standards(self.samples[some], self.scans.take(some), self.signal, laboratory)

    def pick(self, count: int) -> list[str]:
        """The samples most worth scanning on a second instrument: those that differ most."""
        points = self.scans.form.apply(self.scans.values) * self.scans.weights()
        step = len(points) // _MOST_CANDIDATES + 1
        picked: list[str] = self.samples[::step][kennard_stone(points[::step], count)].tolist()
        return picked

    def matched(self, second: Scans) -> tuple["Standards", CalibrationSet]:
        """Those that `second` has too, and its scans of them, whose `groups` number them."""
        data, source = calibration_set(second, []), second.columns.source
        ours, theirs = self.scans.wavelength_nm, data.wavelength_nm
        if np.mean((theirs[0] <= ours) & (ours <= theirs[-1])) < _LEAST_OVERLAP:
            raise InputError(
                f"{source} covers {theirs[0]:.0f}-{theirs[-1]:.0f} nm and the bundle needs"
                f" {ours[0]:.0f}-{ours[-1]:.0f} nm; train a bundle on this instrument instead"
            )
        data = data.without(foreign_scans(data.values))
        numbers = {name.casefold(): n for n, name in enumerate(self.samples.tolist())}
        found = np.array([numbers.get(name.casefold(), -1) for name in data.samples.tolist()])
        shared = list(dict.fromkeys(found[found >= 0].tolist()))[:_MOST_SAMPLES]
        if len(shared) < MIN_SAMPLES:
            raise InputError(
                f"{len(shared)} samples have a usable scan on both instruments, and a transfer"
                f" needs at least {MIN_SAMPLES}; give each sample the same name in both (the first"
                f" has {self.samples[0]}, the second {data.samples[0]})"
            )
        kept = np.isin(found, shared)
        data = replace(data.without(~kept), groups=codes(found[kept]), unusable=data.unusable)
        return self.take(np.array(shared)), data
