"""Findings, and the verdict that follows from them."""

from typing import Literal, get_args

import msgspec

Verdict = Literal["invalid", "refer", "fail", "borderline", "pass", "measured"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Action = Literal["measure again", "hold", "reject", "accept"]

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


class Screening(msgspec.Struct, omit_defaults=True):
    """The answer for one sample.

    `reasons` give the verdict's grounds in plain words and `causes` the same for programs.
    `notes` say what was checked and found in order. `bundles` maps each bundle's name to the
    start of its SHA-256, and `rules` is "name@version".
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
