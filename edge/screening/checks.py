"""Findings against rules: each check gives a verdict of its own, with its ground."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from edge.core.finding import Cause, Finding, Verdict
from edge.core.wording import _
from edge.screening.pooling import Chances
from edge.screening.rules import Adulterant, Band, Forbidden, Limit, Rules
from edge.screening.terms import amount, describe, span, term

_LIKELY = 0.9  # the probability from which a measured class contradicts a declared one


class Ground(NamedTuple):
    """One check's result. A check that is met has no cause."""

    verdict: Verdict
    cause: Cause | None
    text: str


class Classed(NamedTuple):
    """A class finding's `chances`, and the classes `proven` enough to fail a sample alone.

    The `unnamed` may hold any milk.
    """

    chances: Chances
    proven: Collection[str]
    unnamed: Collection[str]

    def among(self, wanted: Iterable[str]) -> Chances:
        """The chances of the `wanted` classes, however they are spelt."""
        folded = set(map(_fold, wanted))
        return {name: chance for name, chance in self.chances.items() if _fold(name) in folded}


def check(
    findings: Mapping[str, Finding],
    rules: Rules,
    declared: Mapping[str, str | float],
    classed: Mapping[str, Classed],
) -> Iterator[Ground]:
    """Every check that the rules and the sample's label call for."""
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
        if name in classed:
            yield _forbidden(name, findings[name], forbidden, classed[name])
        elif forbidden.required:
            yield _missing(name)
    for name, label in {**rules.declared, **declared}.items():
        yield _label(name, label, findings, rules, classed.get(name))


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


def _unknown(name: str, wanted: Iterable[str], classed: Classed) -> Ground:
    text = _("The bundle's classes for {name} are {known}, not {wanted}. Use the same names.")
    words = {"known": ", ".join(classed.chances), "wanted": ", ".join(wanted)}
    return Ground("invalid", "missing", text.format(name=term(name), **words))


def _forbidden(name: str, finding: Finding, rule: Forbidden, classed: Classed) -> Ground:
    """The forbidden classes count together: milk between two of them is no likelier honest.

    Unnamed classes count with them, since they may be worse, but never fail a sample.
    """
    if not (forbidden := classed.among(rule.classes)):
        return _unknown(name, rule.classes, classed)
    suspect = forbidden | classed.among(classed.unnamed)
    chance, found = sum(suspect.values()), describe(name, finding)
    if chance < 0.5 and finding.value not in suspect:
        return Ground("pass", None, _("{name}: not detected.").format(name=term(name).capitalize()))
    if chance < rule.likely:
        return Ground(
            "borderline", "straddles", _("Too close to call: {found}.").format(found=found)
        )
    if sum(forbidden[each] for each in classed.proven if each in forbidden) >= rule.likely:
        text = _("Suspected adulteration: {finding}.").format(finding=found)
        return Ground("fail", "forbidden", text)
    if finding.value in classed.unnamed and finding.value not in forbidden:
        text = _("No known sample is like this milk: {found}.")
        return Ground("refer", "forbidden", text.format(found=found))
    return Ground("refer", "forbidden", _("Likely not allowed: {found}.").format(found=found))


def _label(
    name: str,
    label: str | float,
    findings: Mapping[str, Finding],
    rules: Rules,
    classed: Classed | None,
) -> Ground:
    """A label stands unless the measurement excludes it."""
    if not isinstance(label, str):
        band = Band(min=label - rules.label_tolerance, max=label + rules.label_tolerance)
        return _label_in_band(amount(name, label), band, name, findings)
    if grade := rules.grades.get(name):
        bands = {_fold(known): band for known, band in grade.classes.items()}
        if _fold(label) not in bands:
            text = _("The declared {name}, {label}, is none of: {known}.")
            known = ", ".join(grade.classes)
            return Ground(
                "invalid", "missing", text.format(name=term(name), label=label, known=known)
            )
        if grade.of in findings or not classed:
            return _label_in_band(label, bands[_fold(label)], grade.of, findings)
    if classed:
        return _label_as_class(label, name, findings[name], classed)
    text = _("Nothing measured can check the declared {name}. The findings are: {known}.")
    return Ground("invalid", "missing", text.format(name=name, known=", ".join(findings)))


def _label_in_band(label: str, band: Band, name: str, findings: Mapping[str, Finding]) -> Ground:
    if name not in findings or findings[name].low is None:
        return _missing(name)
    low, high = findings[name].bounds()
    verdict: Verdict = "fail" if high < band.min or low > band.max else "pass"
    return _on_label(verdict, label, describe(name, findings[name]))


def _label_as_class(label: str, name: str, finding: Finding, classed: Classed) -> Ground:
    if not (own := classed.among([label])):
        return _unknown(name, [label], classed)
    others = {each: chance for each, chance in classed.chances.items() if each not in own}
    verdict: Verdict = "pass" if finding.value in own else "borderline"
    if sum(others[each] for each in classed.proven if each in others) >= _LIKELY:
        verdict = "fail"
    elif sum(others.values()) >= _LIKELY:
        verdict = "refer"
    return _on_label(verdict, label, describe(name, finding))


def _on_label(verdict: Verdict, label: str, finding: str) -> Ground:
    cause: Cause | None = "mislabelled"
    if verdict == "pass":
        cause, text = None, _("Consistent with its label, {label}: {finding}.")
    elif verdict == "borderline":
        cause, text = "straddles", _("Too close to call: labelled {label}, and {finding}.")
    elif verdict == "refer":
        text = _("Likely not as labelled: declared {label}, but {finding}.")
    else:
        text = _("Milk is not as labelled: declared {label}, but {finding}.")
    return Ground(verdict, cause, text.format(label=label, finding=finding))


def _fold(label: str) -> str:
    """Without letter case, spaces and hyphens. A point stays: 1.5 is not 15."""
    return "".join(c for c in label.casefold().replace(",", ".") if c.isalnum() or c == ".")
