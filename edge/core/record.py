"""The entries of a unit's journal. None is ever changed: a correction is a new entry."""

from typing import Any, Literal

import msgspec

from edge.core.finding import Action, Screening

Purpose = Literal["delivery", "inspection", "calibration", "check"]


class Record(Screening, tag="result", tag_field="kind", kw_only=True):
    """One screening, with who and what.

    Retests of a delivery share its `delivery` id, and each judges its own readings together
    with the earlier sound ones. In a check, each finding's `low` and `high` are the control
    chart's action limits.
    """

    purpose: Purpose = "delivery"
    delivery: str | None = None
    supplier: str | None = None
    milk: str | None = None
    quantity_kg: float | None = None
    temperature_c: float | None = None
    operator: str | None = None
    spectrometer: str | None = None  # its serial number
    declared: dict[str, str | float] = {}
    analyser: dict[str, float] = {}  # another analyser's values for the same milk
    audit: bool = False  # drawn at random for the laboratory
    case: str | None = None
    seal: str | None = None
    product: str | None = None
    labels: dict[str, str | float] = {}  # what is known of a calibration sample
    group: str | None = None  # the milk that a series or a pair was made from
    lot: str | None = None  # of the check material
    corrections: dict[str, tuple[float, float]] = {}  # the slope and offset in each finding
    scans: int = 0


class Override(msgspec.Struct, tag="override", tag_field="kind"):
    """An operator's decision to treat a delivery otherwise than its verdict says."""

    delivery: str
    action: Action
    reason: str
    operator: str


class Cancellation(msgspec.Struct, tag="cancel", tag_field="kind"):
    """A delivery that was entered in error, and counts nowhere."""

    delivery: str
    reason: str
    operator: str


class ShiftEnd(msgspec.Struct, tag="shift", tag_field="kind"):
    """A shift is whatever lies between two of these, so it survives a reboot."""

    operator: str | None = None


class Case(msgspec.Struct, tag="case", tag_field="kind"):
    """The opening of an inspection. The inspector confirms the time, written in ISO 8601."""

    case: str
    inspector: str
    place: str
    premises: str
    confirmed_time: str


class LabResult(msgspec.Struct, tag="lab", tag_field="kind"):
    """A laboratory's values for a sample, by finding name."""

    sample: str
    values: dict[str, str | float]


class Alert(msgspec.Struct, tag="alert", tag_field="kind"):
    """Something that a person must mend or, once `cleared`, no longer must."""

    code: str
    message: str
    cleared: bool = False


class Event(msgspec.Struct, tag="event", tag_field="kind"):
    """Anything else worth keeping: an install, or an analyser's values that came late."""

    name: str
    details: dict[str, Any] = {}
    delivery: str | None = None


Entry = Record | Override | Cancellation | ShiftEnd | Case | LabResult | Alert | Event


class Stamped(msgspec.Struct, gc=False):
    """An entry in its place. `seq` gives the order; `time` (Unix seconds) may be wrong unless
    the clock was `synced`. `uptime_s` is the monotonic clock, comparable within one `boot`."""

    seq: int
    journal: str
    time: float
    boot: str
    uptime_s: float
    synced: bool
    entry: Entry
