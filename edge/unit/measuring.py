"""From a job to its record: who and what, then the readings that its purpose calls for."""

import random
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import msgspec

from edge.core.errors import DeviceError, UnusableReading
from edge.core.finding import Screening
from edge.core.reading import Micrograph, Photo, Reading, Sample, Spectrum
from edge.core.record import Record
from edge.core.wording import _
from edge.screening.assay import Assay
from edge.screening.screener import Screener, invalid
from edge.screening.trial import Trial
from edge.store.history import supplier_history
from edge.store.installed import milk_key
from edge.store.journal import Journal
from edge.store.raw import join_packed, unpack_readings
from edge.unit.chart import Chart, charted
from edge.unit.collection import Collection
from edge.unit.config import UnitConfig
from edge.unit.desk import Desk
from edge.unit.devices import Devices
from edge.unit.job import Job
from edge.unit.pour import Pour, require_no_cream

_FROM_JOB = [name for name in Job.__struct_fields__ if name not in ("rules", "microscope")]
_TAKEN_OVER = ("sample", "supplier", "milk", "quantity_kg", "temperature_c", "declared", "audit")


class Measured(NamedTuple):
    """`fault` is the instrument's failure that made the record invalid, if one did."""

    record: Record
    raw: bytes
    scans: list[Spectrum]
    fault: DeviceError | None


def open_record(job: Job, config: UnitConfig, journal: Journal) -> Record:
    """The job's record before any reading. The audit is drawn now, so no finding can sway it."""
    given = {name: value for name in _FROM_JOB if (value := getattr(job, name)) not in (None, {})}
    number = f"{journal.id[:6]}-{journal.last_seq + 1}"
    fields: dict[str, Any] = {"sample": number, "milk": config.milk}
    if job.purpose == "delivery":
        fields |= {"delivery": number, "audit": 100 * random.random() < config.routine.audit_pct}
        if job.delivery and (earlier := _newest(journal, job.delivery)):
            fields |= {name: getattr(earlier[1], name) for name in _TAKEN_OVER}
    fields |= given
    fields["milk"] = milk_key(fields["milk"])
    return Record(**fields, verdict="invalid", reasons=[], findings={}, simulated=config.simulated)


def completed(record: Record, screening: Screening) -> Record:
    """The record with its answer."""
    answer = msgspec.structs.asdict(screening)
    answer["simulated"] |= record.simulated
    return msgspec.structs.replace(record, **answer)


class Measuring:
    """Whatever an instrument does, the outcome is a record."""

    def __init__(
        self, config: UnitConfig, devices: Devices, desk: Desk, journal: Journal, workers: Executor
    ) -> None:
        self._routine, self._devices, self._desk = config.routine, devices, desk
        self._journal, self._workers = journal, workers

    def measure(self, job: Job, record: Record, screener: Screener, chart: Chart) -> Measured:
        judged = job.purpose in ("delivery", "inspection")
        earlier = self._earlier_readings(record)
        trials = self._trials(record, screener, earlier) if judged else []
        collection = Collection()
        pour = Pour(self._desk, self._routine, self._workers, trials or [collection])
        fault, kept = None, None
        try:
            if judged:
                screening = self._screen(job, screener, pour, trials)
            elif job.purpose == "check":
                self._scan_fully(pour, screener, collection)
                kept = collection.sound()
                screening = chart.judge(record, kept, charted(screener.assays), self._journal)
            else:
                screening = self._collect(job, record, screener, pour, collection)
                kept = collection.sound()
        except (UnusableReading, DeviceError) as error:
            screening, earlier = invalid(record.sample, str(error)), None
            fault = error if isinstance(error, DeviceError) else None
        scans, packed = pour.scans(), pour.packed(kept)
        record = completed(record, screening)
        record.scans, record.spectrometer = len(scans), scans[-1].serial if scans else None
        return Measured(record, join_packed(packed, earlier) if packed else b"", scans, fault)

    def _earlier_readings(self, record: Record) -> bytes | None:
        """Those of the delivery's last sound test: retesting until it passes must not pay."""
        earlier = record.delivery and _newest(self._journal, record.delivery, sound=True)
        return self._journal.raw(earlier[0]) if earlier else None

    def _trials(self, record: Record, screener: Screener, earlier: bytes | None) -> list[Trial]:
        """One for this dish and, in a retest, a second for it with the earlier readings."""
        history = supplier_history(self._journal, record) if record.purpose == "delivery" else []
        starts = [[], unpack_readings(earlier)] if earlier else [[]]
        return [Trial(screener, _sample(record, readings), history) for readings in starts]

    def _screen(self, job: Job, screener: Screener, pour: Pour, trials: list[Trial]) -> Screening:
        devices, own, whole = self._devices, trials[0], trials[-1]
        kinds = {assay.kind for assay in screener.assays}
        # Evidence and disputes get the full protocol.
        hurry = self._routine.stop_early and job.purpose == "delivery" and own is whole

        def spectra_settled(planned: int) -> bool:
            # While a required assay is yet to run, the verdict so far says nothing.
            return (
                hurry and own.settled(Spectrum, planned) and "missing" not in own.screening().causes
            )

        if devices.dish_camera and Photo in kinds:
            pour.photograph(devices.dish_camera)
        if devices.spectrometer and Spectrum in kinds:
            pour.scan(devices.spectrometer, spectra_settled)
            _check_cream(own, screener.assays)
        pour.finish()
        screening = whole.screening()
        wanted = job.microscope or screener.wants_microscope(screening) or kinds == {Micrograph}
        if (
            devices.microscope
            and Micrograph in kinds
            and wanted
            and "unusable" not in screening.causes
        ):
            pour.magnify(
                devices.microscope,
                screener.assays,
                lambda planned: hurry and own.settled(Micrograph, planned),
            )
            screening = whole.screening()
        return screening

    def _collect(
        self, job: Job, record: Record, screener: Screener, pour: Pour, collection: Collection
    ) -> Screening:
        """A bundle's findings, if it has any, are kept for comparing with the laboratory's."""
        devices = self._devices
        if devices.dish_camera:
            pour.photograph(devices.dish_camera)
        self._scan_fully(pour, screener, collection)
        pour.finish()
        if devices.microscope and job.microscope:
            pour.magnify(devices.microscope, screener.assays, lambda _planned: False)
        if not collection.sound():
            raise UnusableReading(_("No instrument took a reading. Ask for the microscope."))
        found = Screener(screener.assays).screen(_sample(record, collection.sound()))
        return Screening(record.sample, "measured", [], found.findings, bundles=found.bundles)

    def _scan_fully(self, pour: Pour, screener: Screener, collection: Collection) -> None:
        if self._devices.spectrometer:
            pour.scan(self._devices.spectrometer, lambda _planned: False)
            scans = [reading for reading in collection.sound() if isinstance(reading, Spectrum)]
            _check_cream(Trial(screener, Sample("", scans)), screener.assays)


def _check_cream(trial: Trial, assays: Sequence[Assay]) -> None:
    for assay in charted(assays):
        for target, *_rest in assay.quantities:
            if target.name == "fat_pct" and (repeats := trial.repeats(target.name)):
                if len(repeats[0]) > 1:
                    require_no_cream(*repeats, target.half_width)
                return


def _sample(record: Record, readings: list[Reading]) -> Sample:
    return Sample(record.sample, readings, record.milk, record.temperature_c, record.declared)


def _newest(journal: Journal, delivery: str, *, sound: bool = False) -> tuple[int, Record] | None:
    for stamped in journal.find(delivery=delivery, newest_first=True):
        if isinstance(record := stamped.entry, Record) and not (
            sound and record.verdict == "invalid"
        ):
            return stamped.seq, record
    return None
