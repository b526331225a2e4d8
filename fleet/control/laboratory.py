"""The laboratory's results, matched to records."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from edge.core.errors import InputError
from edge.core.record import LabResult, Record
from edge.files.tables import Table
from edge.store.calibration import KnownSample, carry_down_series
from edge.store.labelled import Labelled
from edge.store.laboratory import lab_results
from fleet.store.database import upsert
from fleet.store.entries import decode_record
from fleet.store.files import load_readings
from fleet.store.schema import NOT_DELIVERY, entries, laboratory, units
from fleet.store.search import unindexed

EVERY_UNIT = "all"

Values = dict[str, str | float]
_decode_values = msgspec.json.Decoder(Values).decode
_c = entries.c


class Matched(NamedTuple):
    """The newest sound test of a sample, and what is known of that sample."""

    id: int
    unit: str
    journal: str
    seq: int
    time: float
    record: Record
    values: Values


class Uploaded(NamedTuple):
    """`waiting` names samples that are kept for a record that has not arrived yet."""

    matched: int
    waiting: list[str]


def store_lab_values(
    db: sa.Connection, unit: str, sample: str, values: Mapping[str, str | float], entered: float
) -> None:
    """Add to what is known of a sample. Where two reports differ, the later stands."""
    this = (laboratory.c.unit == unit) & (laboratory.c.sample == sample)
    if old := db.execute(sa.select(laboratory.c.entered, laboratory.c.results).where(this)).first():
        known = _decode_values(old.results)
        values = {**known, **values} if entered >= old.entered else {**values, **known}
        entered = max(entered, old.entered)
    row = {"unit": unit, "sample": sample, "entered": entered}
    upsert(db, laboratory, [row | {"results": msgspec.json.encode(values)}])
    db.execute(sa.update(units).where(units.c.name == unit).values(reviewed=None))


def upload(db: sa.Connection, table: Table) -> Uploaded:
    """Store a laboratory's table, or raise `InputError` naming a row that cannot be placed.

    A `unit` column says whose each sample is. For one that went round several units, it lists
    them or says "all".
    """
    results = lab_results(table)
    named = table.text("unit") if table.has("unit") else [""] * len(results)
    known = {name.casefold(): name for name in db.scalars(sa.select(units.c.name))}
    seen: Counter[tuple[str, str, str]] = Counter()
    matched, waiting, now = 0, [], time.time()
    for row, (unit, result) in enumerate(zip(named, results, strict=True)):
        if not result.values:
            continue
        result.sample, tested = _as_tested(db, result.sample)
        owners = _owners(unit, result.sample, tested, known, table.where(row))
        for owner in owners:
            if unit.casefold() == EVERY_UNIT:
                _require_no_other_values(db, owner, result, table.where(row))
            seen.update((owner, result.sample, name) for name in result.values)
            if any(seen[owner, result.sample, name] > 1 for name in result.values):
                raise InputError(f"{table.where(row)}: sample {result.sample} is listed twice")
            store_lab_values(db, owner, result.sample, result.values, now)
            if owner in tested:
                matched += 1
            else:
                waiting.append(result.sample)
    return Uploaded(matched, waiting)


def matches(db: sa.Connection, unit: str, limit: int | None = None) -> list[Matched]:
    """A unit's samples that a laboratory has reported on, newest first."""
    reported = sa.select(laboratory.c.sample, laboratory.c.results).where(laboratory.c.unit == unit)
    values = {sample: _decode_values(results) for sample, results in db.execute(reported)}
    if not values:
        return []
    tests = _tests(
        unindexed(_c.unit) == unit, _c.sample.in_(reported.with_only_columns(laboratory.c.sample))
    )
    return _newest(db, tests.limit(limit), values)


def labelled_readings(db: sa.Connection, unit: str | None = None) -> Iterator[Labelled]:
    """What `train` needs of the samples whose values are known and whose readings are here."""
    names = [unit] if unit else db.scalars(sa.select(units.c.name).order_by(units.c.name)).all()
    for name in names:
        collected = _tests(_c.unit == name, NOT_DELIVERY, _c.purpose == "calibration")
        found = {m.record.sample: m for m in [*_newest(db, collected, {}), *matches(db, name)]}
        tests = sorted(found.values())
        samples = [KnownSample(m.seq, m.time, m.record, m.values | m.record.labels) for m in tests]
        carry_down_series(samples)
        for test, sample in zip(tests, samples, strict=True):
            if sample.values and (readings := load_readings(db, name, test.journal, test.seq)):
                cells = sample.cells()
                if test.record.purpose != "calibration":  # suppliers are numbered site by site
                    cells["group"] = f"{name}/{cells['group']}"
                cells["sample"] = f"{name}/{cells['sample']}" if unit is None else cells["sample"]
                yield Labelled(cells | {"unit": name}, readings)


def _as_tested(db: sa.Connection, sample: str) -> tuple[str, list[str]]:
    """The id in the letter case of its records, and the units that have one."""
    for spelling in (sample, sample.upper(), sample.lower()):
        if tested := db.scalars(sa.select(_c.unit).where(_c.sample == spelling).distinct()).all():
            return spelling, sorted(tested)
    return sample, []


def _owners(
    unit: str, sample: str, tested: list[str], known: Mapping[str, str], where: str
) -> list[str]:
    if unit and unit.casefold() != EVERY_UNIT:
        listed = re.split(r"[\s,;]+", unit.strip(" ,;"))
        if not known.keys() >= {name.casefold() for name in listed}:
            raise InputError(f"{where}: the hub has not heard from a unit named {unit}")
        return [known[name.casefold()] for name in listed]
    if not tested:
        raise InputError(
            f"{where}: no record is of sample {sample}. If its unit has yet to send it, "
            "name that unit in a column headed unit"
        )
    if len(tested) > 1 and not unit:
        raise InputError(
            f"{where}: several units tested a sample {sample} ({', '.join(tested[:5])}). In a "
            f"column headed unit, say whose it is, or {EVERY_UNIT} if it was the same milk"
        )
    return tested


def _require_no_other_values(db: sa.Connection, unit: str, result: LabResult, where: str) -> None:
    """Each unit numbers its samples from L1, so one from an earlier round had other milk."""
    this = (laboratory.c.unit == unit) & (laboratory.c.sample == result.sample)
    known = _decode_values(db.scalar(sa.select(laboratory.c.results).where(this)) or b"{}")
    if any(known.get(name, value) != value for name, value in result.values.items()):
        raise InputError(
            f"{where}: {unit} already has other values for a sample {result.sample}. "
            f"In place of {EVERY_UNIT}, list the units that measured this milk"
        )


def _tests(*conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    columns = sa.select(_c.id, _c.unit, _c.journal, _c.seq, _c.time, _c.body)
    return columns.where(*conditions, _c.verdict != "invalid").order_by(
        _c.time.desc(), _c.seq.desc()
    )


def _newest(db: sa.Connection, tests: sa.Executable, values: Mapping[str, Values]) -> list[Matched]:
    found: dict[str, Matched] = {}
    for number, unit, journal, seq, moment, body in db.execute(tests):
        record = decode_record(body)
        match = Matched(number, unit, journal, seq, moment, record, values.get(record.sample, {}))
        found.setdefault(record.sample, match)
    return list(found.values())
