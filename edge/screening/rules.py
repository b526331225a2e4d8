"""Rules: the limits for one region and product, and the action for each verdict."""

import math
from typing import Annotated, Literal

import msgspec

from edge.core.finding import Action, Verdict

_Positive = Annotated[float, msgspec.Meta(gt=0)]

DEFAULT_ACTIONS: dict[Verdict, Action] = {
    "invalid": "measure again",
    "refer": "hold",
    "fail": "reject",
    "borderline": "accept",
    "pass": "accept",
}


class _Strict(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Band(_Strict, frozen=True):
    """A range of values, with both ends included."""

    min: float = -math.inf
    max: float = math.inf

    def __post_init__(self) -> None:
        if not self.min <= self.max or (self.min, self.max) == (-math.inf, math.inf):
            raise ValueError("give min, max or both, with min no greater than max")


class Limit(Band, frozen=True):
    """A standard. Where `required`, a sample without this finding is invalid."""

    required: bool = True


class Adulterant(_Strict, frozen=True):
    """Something that should be absent. It is suspected once its whole interval is past `max`."""

    max: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    required: bool = True


class Forbidden(_Strict, frozen=True):
    """Classes that count against a sample from the probability `likely`."""

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    likely: Annotated[float, msgspec.Meta(ge=0.5, le=1)] = 0.9
    required: bool = True


class Grade(_Strict, frozen=True):
    """The classes that a label may declare, as bands of the finding `of`."""

    of: str
    classes: dict[str, Band]


class Natural(_Strict, frozen=True):
    """Honest milk's mean, its spread over all suppliers, and its spread for any one of them."""

    mean: _Positive
    sd: _Positive
    supplier_sd: _Positive


class Baselines(_Strict, frozen=True):
    """The spreads of `fat_to_protein` are those of its natural logarithm."""

    snf_pct: Natural | None = None
    fat_to_protein: Natural | None = None


class Rules(_Strict, frozen=True):
    """Every table is keyed by finding name. `declared` is the label where a sample has none."""

    name: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]{1,64}\Z")]
    version: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]{1,32}\Z")]
    title: str = ""
    source: str = ""
    limits: dict[str, Limit] = {}
    adulterants: dict[str, Adulterant] = {}
    forbidden: dict[str, Forbidden] = {}
    grades: dict[str, Grade] = {}
    declared: dict[str, str | float] = {}
    label_tolerance: Annotated[float, msgspec.Meta(ge=0)] = 0.05  # labels have one decimal
    baseline: Baselines = Baselines()
    microscope: Literal["always", "in doubt", "on request"] = "on request"
    actions: dict[Verdict, Action] = {}

    def __post_init__(self) -> None:
        if not (self.limits or self.adulterants or self.forbidden or self.grades or self.declared):
            raise ValueError("these rules check nothing: give limits, adulterants or grades")
        if self.actions.get("invalid") == "accept":
            raise ValueError("an invalid reading cannot be accepted")
        accepted = [self.action(v) == "accept" for v in ("pass", "borderline", "refer", "fail")]
        if accepted != sorted(accepted, reverse=True):
            raise ValueError(
                "worse milk would fare better: of pass, borderline, refer and fail, "
                "accept one only with all before it"
            )
        numbers = [value for value in self.declared.values() if not isinstance(value, str)]
        if not all(map(math.isfinite, [*numbers, self.label_tolerance])):
            raise ValueError("a declared value and its tolerance must be finite")

    def action(self, verdict: Verdict) -> Action | None:
        return self.actions.get(verdict) or DEFAULT_ACTIONS.get(verdict)
