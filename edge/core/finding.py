"""Findings, and the verdict that follows from them."""

from typing import Literal, get_args

import msgspec

Verdict = Literal["invalid", "refer", "fail", "borderline", "pass", "measured"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Action = Literal["measure again", "hold", "reject", "accept"]

Z95 = 1.96  # standard deviations to either side in a 95 % interval

Cause = Literal[
    "unusable",  # invalid: no trustworthy reading
    "missing",  # invalid: a required assay did not run
    "untested",  # invalid: the delivery was taken while the unit could not measure
    "unfamiliar",  # refer: unlike the calibration
    "forbidden",  # a forbidden class is likely
    "disagree",  # refer: two assays disagree
    "substandard",
    "mislabelled",
    "adulterated",
    "straddles",  # borderline
]


class Finding(msgspec.Struct, omit_defaults=True, gc=False):
    """A number with its 95 % interval, or a class with its probability."""

    value: float | str
    low: float | None = None
    high: float | None = None
    probability: float | None = None

    def bounds(self) -> tuple[float, float]:
        """The interval of a finding that is a number."""
        assert self.low is not None and self.high is not None
        return self.low, self.high


class Baseline(msgspec.Struct, array_like=True, frozen=True):
    """What a supplier's honest milk is like in one respect, from `count` deliveries.

    `recent` is their running mean and `level` the highest that it has been. `checked` is the
    value of the last delivery that a laboratory cleared.
    """

    count: int = 0
    recent: float = 0.0
    level: float = 0.0
    checked: float | None = None


class Screening(msgspec.Struct, omit_defaults=True):
    """The answer for one sample.

    `reasons` give the verdict's grounds in plain words and `causes` the same for programs.
    `notes` say what was checked and found in order. `bundles` maps each bundle's name to the
    start of its SHA-256, and `rules` is "name@version". `baseline` is the supplier's after this
    sample, by the finding that it serves.
    """

    sample: str
    verdict: Verdict
    reasons: list[str]
    findings: dict[str, Finding]
    action: Action | None = None
    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
    simulated: bool = False
    bundles: dict[str, str] = {}
    rules: str | None = None
    baseline: dict[str, Baseline] = {}
