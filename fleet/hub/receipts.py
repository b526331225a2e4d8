"""The hub's answer to a unit's health: what is stored, and what to send again."""

import time

import sqlalchemy as sa

from edge.core.messages import Heartbeat, Receipt, Span
from fleet.store.database import upsert
from fleet.store.entries import missing_ranges, of_journal
from fleet.store.files import bytes_held, has_readings
from fleet.store.schema import clashes, entries, journals
from fleet.store.units import raise_alert

_MOST_RANGES = 2000  # the rest are asked for in the next receipt


def receipt_for(db: sa.Connection, unit: str, health: Heartbeat) -> Receipt:
    """Health follows the entries that it counts as sent, so one that is not here was lost."""
    missing = [gap for span in health.spans for gap in _gaps(db, unit, span, health)]
    stored, partial = [], {}
    for seq in health.readings:
        if span := next((span for span in health.spans if span.first <= seq <= span.last), None):
            if has_readings(db, unit, span.journal, seq):
                stored.append(seq)
            else:
                partial[seq] = bytes_held(db, unit, span.journal, seq)
    highest = sa.select(sa.func.max(entries.c.seq)).where(of_journal(entries, unit, health.journal))
    clash = sa.select(clashes.c.seq).where(of_journal(clashes, unit, health.journal)).limit(1)
    return Receipt(
        journal=health.journal,
        time=round(time.time(), 3),
        confirmed=min((first - 1 for first, _ in missing), default=health.sent),
        highest=db.scalar(highest) or 0,
        missing=missing[:_MOST_RANGES],
        clashed=db.scalar(clash) is not None,
        readings=stored,
        partial=partial,
    )


def _gaps(db: sa.Connection, unit: str, span: Span, health: Heartbeat) -> list[tuple[int, int]]:
    known = db.scalar(
        sa.select(journals.c.confirmed).where(of_journal(journals, unit, span.journal))
    )
    first, last = max(span.first, (known or 0) + 1), min(span.last, health.sent)
    if first > last:
        return []
    gaps = missing_ranges(db, unit, span.journal, first, last)
    if lost := sorted(set(gaps) & set(health.lost)):
        gaps = [gap for gap in gaps if gap not in lost]
        count = sum(end - start + 1 for start, end in lost)
        text = f"{count} entries from number {lost[0][0]} on were lost with a damaged card."
        raise_alert(db, unit, "hub", f"lost:{lost[0][0]}", text)
    row = {
        "unit": unit,
        "journal": span.journal,
        "confirmed": gaps[0][0] - 1 if gaps else last,
        "missing": sum(end - start + 1 for start, end in gaps),
    }
    upsert(db, journals, [row])
    return gaps
