"""Findings in an operator's words."""

import math

from edge.core.finding import Finding
from edge.core.wording import _
from edge.screening.rules import Band

_ROUGH = {"added_water_pct", "fat_removed_pct", "regular_milk_pct"}


def term(name: str) -> str:
    """A finding's name in words, such as "fat" for fat_pct."""
    known = {
        "fat_pct": _("fat"),
        "protein_pct": _("protein"),
        "lactose_pct": _("lactose"),
        "snf_pct": _("solids-not-fat"),
        "added_water_pct": _("added water"),
        "fat_removed_pct": _("fat removed"),
        "regular_milk_pct": _("regular milk"),
        "fat_class": _("fat class"),
        "centrifuged": _("centrifuged"),
        "frozen": _("frozen"),
    }
    return known.get(name) or name.removesuffix("_pct").replace("_", " ")


def amount(name: str, value: float) -> str:
    return _digits(name, value) + (" %" if name.endswith("_pct") else "")


def reading_of(name: str, finding: Finding) -> str:
    """Such as "3.91 % (3.74 to 4.08)" or "yes (98 % likely)"."""
    if isinstance(finding.value, str):
        value = {"yes": _("yes"), "no": _("no")}.get(finding.value, finding.value)
        percent = min(99, round(100 * (finding.probability or 0)))
        return _("{value} ({percent} % likely)").format(value=value, percent=percent)
    low, high = finding.bounds()
    return _("{value} ({low} to {high})").format(
        value=amount(name, finding.value), low=_digits(name, low), high=_digits(name, high)
    )


def describe(name: str, finding: Finding) -> str:
    return _("{name} is {reading}").format(name=term(name), reading=reading_of(name, finding))


def span(name: str, band: Band) -> str:
    if band.max == math.inf:
        return _("at least {low}").format(low=amount(name, band.min))
    if band.min == -math.inf:
        return _("at most {high}").format(high=amount(name, band.max))
    return _("{low} to {high}").format(low=_digits(name, band.min), high=amount(name, band.max))


def _digits(name: str, value: float) -> str:
    text = f"{value:.0f}" if name in _ROUGH else f"{value:.2f}"
    return text if text.strip("-0.") else text.removeprefix("-")
