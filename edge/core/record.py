"""The entries of a unit's journal. None is ever changed: a correction is a new entry."""

from typing import Literal

import msgspec

from edge.core.finding import Action, Screening

Purpose = Literal["delivery", "inspection", "calibration", "check"]


class Record(Screening, tag="result", tag_field="kind", kw_only=True):
    """One screening, with who and what. Retests of a delivery share its `delivery` id."""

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


class Override(msgspec.Struct, tag="override", tag_field="kind"):
    """An operator's decision to treat a delivery otherwise than its verdict says."""

    delivery: str
    action: Action
    reason: str
    operator: str


class LabResult(msgspec.Struct, tag="lab", tag_field="kind"):
    """A laboratory's values for a sample, by finding name."""

    sample: str
    values: dict[str, str | float]


class Alert(msgspec.Struct, tag="alert", tag_field="kind"):
    """Something that a person must mend or, once `cleared`, no longer must."""

    code: str
    message: str
    cleared: bool = False


Entry = Record | Override | LabResult | Alert
