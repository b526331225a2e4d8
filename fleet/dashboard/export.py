"""Records as CSV, written as they are found, so that any number fit in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from edge.core.finding import Finding
from edge.files.export import Cell, csv_text
from edge.store.deliveries import outcome
from fleet.dashboard.wording import utc
from fleet.store.decisions import Decision, decisions
from fleet.store.entries import decode_record
from fleet.store.search import Search, find_all

_FINDINGS = ("fat_pct", "protein_pct", "lactose_pct", "snf_pct", "added_water_pct")
_HEADER = [
    *("time", "site", "unit", "journal", "seq", "purpose", "sample", "supplier", "milk"),
    *("quantity_kg", "verdict", "reasons", "simulated", "superseded"),
    *("outcome", "decided_by", "decision_reason"),
    *(name + part for name in _FINDINGS for part in ("", "_low", "_high")),
    *("other_findings", "bundles", "rules"),
]
_ABSENT = Finding("")


def csv_pieces(engine: sa.Engine, search: Search, site_of: Mapping[str, str]) -> Iterator[bytes]:
    header = csv_text(_HEADER, [])
    yield header.encode("utf-8-sig")
    for rows in find_all(engine, search):
        with engine.connect() as db:
            decided = decisions(db, rows)
        lines = (_cells(row, site_of.get(row.unit, row.unit), decided.get(row.id)) for row in rows)
        yield csv_text(_HEADER, lines).removeprefix(header).encode()


def _cells(row: Any, site: str, decision: Decision | None) -> list[Cell]:
    record = decode_record(row.body)
    has_outcome = decision or (record.purpose == "delivery" and not row.superseded)
    own = [record.findings.get(name, _ABSENT) for name in _FINDINGS]
    others = {name: found for name, found in record.findings.items() if name not in _FINDINGS}
    return [
        f"{utc(row.time):%Y-%m-%dT%H:%M:%SZ}",
        *(site, row.unit, row.journal, row.seq),
        *(record.purpose, record.sample, record.supplier, record.milk, record.quantity_kg),
        record.verdict,
        " ".join(record.reasons),
        *("yes" if flag else "no" for flag in (record.simulated, row.superseded)),
        outcome(record, decision) if has_outcome else None,
        *((decision.operator, decision.reason) if decision else (None, None)),
        *(cell for finding in own for cell in (finding.value, finding.low, finding.high)),
        "; ".join(f"{name}={finding.value}" for name, finding in others.items()),
        " ".join(record.bundles.values()),
        record.rules,
    ]
