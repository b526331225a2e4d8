"""An inspection: its case, its sealed samples, and the time as the inspector confirmed it."""

from datetime import datetime, timedelta

import msgspec

from edge.core.record import Case, Record, Stamped
from edge.store.journal import Journal


class SealedSample(msgspec.Struct):
    """One test. `check` is the last check sample before it."""

    seq: int
    time: str
    record: Record
    check: Stamped | None


class Inspection(msgspec.Struct):
    """`boot` is the one in which the time was last confirmed. It holds for no other."""

    case: Case
    boot: str
    samples: list[SealedSample]


def read_inspection(journal: Journal, case_id: str) -> Inspection | None:
    """A sample's time is the confirmed one plus the monotonic time since, so that neither a
    wrong clock nor a jump of it reaches the evidence."""
    inspection = None
    for stamped in journal.find(case=case_id):
        entry = stamped.entry
        if isinstance(entry, Case):
            inspection = inspection or Inspection(entry, stamped.boot, [])
            inspection.boot = stamped.boot
            switched_on = datetime.fromisoformat(entry.confirmed_time) - timedelta(
                seconds=stamped.uptime_s
            )
        elif isinstance(entry, Record) and inspection:
            time = switched_on + timedelta(seconds=stamped.uptime_s)
            checks = journal.find(purpose="check", before_seq=stamped.seq, newest_first=True)
            check = next((c for c in checks if _is_sound(c)), None)
            inspection.samples.append(
                SealedSample(stamped.seq, time.isoformat(timespec="seconds"), entry, check)
            )
    return inspection


def _is_sound(stamped: Stamped) -> bool:
    return isinstance(stamped.entry, Record) and stamped.entry.verdict != "invalid"
