"""Findings against rules: each check gives a verdict of its own, with its ground."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from edge.core.finding import Cause, Finding, Verdict
from edge.core.wording import _
from edge.screening.rules import Adulterant, Band, Forbidden, Limit, Rules
from edge.screening.terms import amount, describe, span, term

_LIKELY = 0.9  # the probability from which a measured class contradicts a declared one


class Ground(NamedTuple):
    """One check's result. A check that is met has no cause."""

    verdict: Verdict
    cause: Cause | None
    text: str


def check(
    findings: Mapping[str, Finding],
    rules: Rules,
    declared: Mapping[str, str | float],
    proven: Collection[tuple[str, str]],
) -> Iterator[Ground]:
    """`proven` holds the (finding, class) pairs that may fail a sample by themselves."""
    for name, adulterant in rules.adulterants.items():
        if name in findings and findings[name].low is not None:
            yield _adulterant(name, findings[name], adulterant)
        elif adulterant.required:
            yield _missing(name)
    for name, limit in rules.limits.items():
        if name in findings and findings[name].low is not None:
            yield _limit(name, findings[name], limit)
        elif limit.required:
            yield _missing(name)
    for name, forbidden in rules.forbidden.items():
        if name in findings and findings[name].probability is not None:
            yield _forbidden(name, findings[name], forbidden, proven)
        elif forbidden.required:
            yield _missing(name)
    for name, label in {**rules.declared, **declared}.items():
        yield _label(name, label, findings, rules, proven)


def _missing(name: str) -> Ground:
    text = _("The rules need {name}, which was not measured. Add a bundle and reading for it.")
    return Ground("invalid", "missing", text.format(name=term(name)))


def _adulterant(name: str, finding: Finding, rule: Adulterant) -> Ground:
    low, high = finding.bounds()
    if low > rule.max:
        text = _("Suspected adulteration: {finding}.").format(finding=describe(name, finding))
        return Ground("fail", "adulterated", text)
    text = _("{name}: not detected above {amount}.")
    bound = amount(name, max(high, rule.max))
    return Ground("pass", None, text.format(name=term(name).capitalize(), amount=bound))


def _limit(name: str, finding: Finding, limit: Limit) -> Ground:
    low, high = finding.bounds()
    words = {"finding": describe(name, finding), "limit": span(name, limit)}
    if high < limit.min:
        text = _("Milk is below standard: {finding}, and must be {limit}.")
        return Ground("fail", "substandard", text.format(**words))
    if low > limit.max:
        text = _("Milk is not as labelled: {finding}, and must be {limit}.")
        return Ground("fail", "mislabelled", text.format(**words))
    if low < limit.min or high > limit.max:
        text = _("Too close to call: {finding}, and must be {limit}.")
        return Ground("borderline", "straddles", text.format(**words))
    return Ground("pass", None, _("{name}: {limit}.").format(name=term(name).capitalize(), **words))


def _forbidden(
    name: str, finding: Finding, rule: Forbidden, proven: Collection[tuple[str, str]]
) -> Ground:
    if finding.value not in rule.classes:
        return Ground("pass", None, _("{name}: not detected.").format(name=term(name).capitalize()))
    found = describe(name, finding)
    if (finding.probability or 0) < rule.likely:
        return Ground(
            "borderline", "straddles", _("Too close to call: {found}.").format(found=found)
        )
    if (name, finding.value) in proven:
        text = _("Suspected adulteration: {finding}.").format(finding=found)
        return Ground("fail", "forbidden", text)
    return Ground("refer", "forbidden", _("Likely not allowed: {found}.").format(found=found))


def _label(
    name: str,
    label: str | float,
    findings: Mapping[str, Finding],
    rules: Rules,
    proven: Collection[tuple[str, str]],
) -> Ground:
    """A label stands unless the measurement excludes it."""
    band, measured = None, name
    if not isinstance(label, str):
        band = Band(min=label - rules.label_tolerance, max=label + rules.label_tolerance)
    elif grade := rules.grades.get(name):
        bands = {_fold(known): band for known, band in grade.classes.items()}
        if _fold(label) not in bands:
            text = _("The declared {name}, {label}, is none of: {known}.")
            known = ", ".join(grade.classes)
            return Ground(
                "invalid", "missing", text.format(name=term(name), label=label, known=known)
            )
        if grade.of in findings or name not in findings:
            band, measured = bands[_fold(label)], grade.of
    finding = findings.get(measured)
    if finding is None or (band is None) != (finding.low is None):
        return _missing(measured)
    shown = label if isinstance(label, str) else amount(name, label)
    words = {"label": shown, "finding": describe(measured, finding)}
    if band:
        low, high = finding.bounds()
        excluded, sure = high < band.min or low > band.max, True
    else:
        differs = _fold(str(finding.value)) != _fold(str(label))
        if differs and (finding.probability or 0) < _LIKELY:
            text = _("Too close to call: labelled {label}, and {finding}.")
            return Ground("borderline", "straddles", text.format(**words))
        excluded, sure = differs, (name, finding.value) in proven
    if not excluded:
        return Ground(
            "pass", None, _("Consistent with its label, {label}: {finding}.").format(**words)
        )
    if sure:
        text = _("Milk is not as labelled: declared {label}, but {finding}.")
        return Ground("fail", "mislabelled", text.format(**words))
    text = _("Likely not as labelled: declared {label}, but {finding}.")
    return Ground("refer", "mislabelled", text.format(**words))


def _fold(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold()))
