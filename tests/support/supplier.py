"""A simulated supplier, whose deliveries are screened against the earlier ones."""

import functools

import msgspec

from edge.core.bundle import load_bundle
from edge.core.reading import Sample
from edge.core.record import LabResult, Record
from edge.screening.assay import Assay
from edge.screening.screener import Screener
from edge.sim.spectra import Spectrometer
from edge.store.rules import load_rules

SPECTROMETER = Spectrometer()


@functools.cache
def _screener(bundle, rules):
    return Screener([Assay(bundle or load_bundle("demo-spectra"))], load_rules(rules))


class Supplier:
    def __init__(self, rng, *, bundle=None, rules="demo"):
        self.rng = rng
        self.screener = _screener(bundle, rules)
        self.history = []

    def deliver(self, milk, scans=4):
        readings = [SPECTROMETER.scan(milk, self.rng) for _ in range(scans)]
        screening = self.screener.screen(
            Sample(f"s{len(self.history)}", readings), self.history[-50:]
        )
        self.history.append(Record(**msgspec.structs.asdict(screening)))
        return screening

    def laboratory_finds(self, **values):
        """A laboratory's result for the last delivery."""
        self.history.append(LabResult(self.history[-1].sample, values))
