"""The samples from which a unit is calibrated, and what is known of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone

from edge.core.record import LabResult, Record
from edge.files.export import Cell
from edge.store.journal import Journal
from edge.store.labelled import Labelled

SOLIDS = ("fat_pct", "protein_pct", "lactose_pct", "snf_pct")


@dataclass
class KnownSample:
    """The newest sound test of a sample. `values` are its labels and the laboratory's results."""

    seq: int
    time: float
    record: Record
    values: dict[str, str | float]

    def cells(self) -> dict[str, Cell]:
        return {
            "sample": self.record.sample,
            "group": self.record.group or self.record.supplier or self.record.sample,
            "time": f"{datetime.fromtimestamp(self.time, timezone.utc):%Y-%m-%dT%H:%M:%S}",
            "milk": self.record.milk,
            "temperature_c": self.record.temperature_c,
            **self.values,
        }


def known_samples(journal: Journal) -> list[KnownSample]:
    """Those collected for calibration, and any other that a laboratory has reported on."""
    reports: dict[str, dict[str, str | float]] = {}
    for stamped in journal.find(kind="lab"):
        if isinstance(stamped.entry, LabResult):
            reports.setdefault(stamped.entry.sample, {}).update(stamped.entry.values)
    tests = list(journal.find(purpose="calibration"))
    collected = {t.entry.sample for t in tests if isinstance(t.entry, Record)}
    for sample in reports.keys() - collected:
        tests += journal.find(sample=sample)
    newest = {}
    for test in sorted(tests, key=lambda test: test.seq):
        record = test.entry
        if isinstance(record, Record) and record.verdict != "invalid":
            values = reports.get(record.sample, {}) | record.labels
            newest[record.sample] = KnownSample(test.seq, test.time, record, values)
    samples = list(newest.values())
    carry_down_series(samples)
    return samples


def carry_down_series(samples: list[KnownSample]) -> None:
    """One laboratory result serves a whole dilution series: water adds no solids."""
    undiluted = {
        sample.record.group: sample.values
        for sample in samples
        if sample.record.group and sample.record.labels.get("added_water_pct") == 0
    }
    for sample in samples:
        water_pct = sample.record.labels.get("added_water_pct")
        if water_pct and (source := undiluted.get(sample.record.group or "")):
            for name in SOLIDS:
                if name in source:
                    diluted = float(source[name]) * (1 - float(water_pct) / 100)
                    sample.values.setdefault(name, round(diluted, 4))


def labelled_readings(journal: Journal, milk: str) -> Iterator[Labelled]:
    """Each type of milk gets its own calibration."""
    for sample in known_samples(journal):
        if sample.record.milk == milk:
            yield Labelled(sample.cells(), journal.readings(sample.seq))
