"""Verdicts, actions, findings and times, as pages and slips word them."""

import re
from datetime import datetime

from edge.core.finding import Finding
from edge.core.wording import _
from edge.screening.terms import amount, term


def language() -> str:
    # Translators: the language's code, such as hi or sw
    return _("en")


def direction() -> str:
    # Translators: rtl for a script that runs from right to left
    return _("ltr")


def verdict(name: str) -> str:
    return {
        "pass": _("Pass"),
        "borderline": _("Borderline"),
        "refer": _("Refer"),
        "fail": _("Fail"),
        "invalid": _("Invalid"),
        "measured": _("Measured"),
        "untested": _("Untested"),
    }[name]


def action(name: str) -> str:
    return {
        "accept": _("Accept"),
        "hold": _("Hold"),
        "reject": _("Reject"),
        "measure again": _("Measure again"),
    }[name]


def standing(name: str) -> str:
    return {
        "accept": _("Accepted"),
        "hold": _("Held"),
        "reject": _("Rejected"),
        "measured": _("Measured"),
        "untested": _("Untested"),
        "cancelled": _("Cancelled"),
    }[name]


def state(name: str) -> str:
    return {
        "warm-up": _("Warming up"),
        "reference": _("Reference"),
        "ready": _("Ready"),
        "measuring": _("Measuring"),
        "result": _("Ready"),
        "fault": _("Fault"),
    }[name]


def check(name: str) -> str:
    return {
        "none": _("not in use"),
        "due": _("due"),
        "passed": _("passed"),
        "failed": _("failed"),
    }[name]


def milk(name: str | None) -> str:
    known = {"cow": _("Cow"), "buffalo": _("Buffalo"), "mixed": _("Mixed"), None: ""}
    return known.get(name, name or "")


def quantity(name: str) -> str:
    words = term(name)
    return words[:1].upper() + words[1:]


def value(name: str, found: float | str | None) -> str:
    if found is None:
        return "–"
    if isinstance(found, str):
        return {
            "yes": _("yes"),
            "no": _("no"),
            "whole": _("whole"),
            "semi-skimmed": _("semi-skimmed"),
            "skimmed": _("skimmed"),
            "no class": _("no class"),
        }.get(found, found)
    return amount(name, found)


def unbroken(text: str) -> str:
    """With no line break between a number and its unit."""
    return re.sub(r"(?<=\d) (?=%|°|k?g\b)", "\u00a0", text)


def certainty(name: str, finding: Finding) -> str:
    """The 95 % interval, or the class's probability."""
    if finding.probability is not None:
        return _("{percent} % likely").format(percent=min(99, round(100 * finding.probability)))
    if finding.low is None or finding.high is None:
        return ""
    low, high = (amount(name, bound).removesuffix(" %") for bound in finding.bounds())
    return _("{low} to {high}").format(low=low, high=high)


def kilograms(quantity_kg: float | None) -> str:
    if quantity_kg is None:
        return "–"
    return _("{number} kg").format(number=f"{quantity_kg:.2f}")


def moment(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s):%Y-%m-%d %H:%M}"


def duration(seconds: float) -> str:
    if seconds < 2 * 3600:
        return _("{number} min").format(number=round(seconds / 60))
    if seconds < 2 * 86400:
        return _("{number} h").format(number=round(seconds / 3600))
    return _("{number} days").format(number=round(seconds / 86400))
