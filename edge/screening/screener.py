"""From the outcomes of a sample's assays to its verdict."""

from collections.abc import Mapping, Sequence

from edge.core.finding import Action, Cause, Finding, Screening, Verdict
from edge.core.reading import Sample
from edge.core.wording import _
from edge.screening.adulteration import History, after_honest_delivery, estimates, solids_not_fat
from edge.screening.assay import Assay, Outcome
from edge.screening.checks import Classed, Ground, check
from edge.screening.rules import DEFAULT_ACTIONS, Rules
from edge.screening.terms import describe, reading_of, term

_FALSE_ACCUSATION = 0.01  # below this, on measured data, a class alone may fail a sample
_DOUBTS = ("unfamiliar", "unusable")
_ORDER: tuple[Verdict, ...] = ("invalid", "fail", "refer", "borderline", "pass")


def invalid(
    sample: str, reason: str, cause: Cause = "unusable", *, simulated: bool = False
) -> Screening:
    """The screening of a sample that could not be measured."""
    action = DEFAULT_ACTIONS["invalid"]
    return Screening(sample, "invalid", [reason], {}, action, (cause,), simulated=simulated)


class Screener:
    """Assays and, optionally, the rules that their findings are judged by."""

    def __init__(self, assays: Sequence[Assay], rules: Rules | None = None) -> None:
        self.assays = assays
        self.rules = rules
        self._versions = {a: {a.manifest.name: a.bundle.sha256[:12]} for a in assays}
        self._proven = {
            (assay, target.name): [
                value
                for value, share in target.false_accusation.items()
                if share < _FALSE_ACCUSATION and assay.manifest.data == "measured"
            ]
            for assay in assays
            for target, _columns in assay.classes
        }

    def screen(self, sample: Sample, history: History = ()) -> Screening:
        """Run each assay that the sample has readings for, and judge the findings.

        `history` is the supplier's latest records and their laboratory results, oldest first.
        """
        outcomes = {
            assay: assay.measure(readings)
            for assay in self.assays
            if (readings := [r for r in sample.readings if isinstance(r, assay.kind)])
        }
        simulated = any(reading.simulated for reading in sample.readings)
        return self.judge(sample, outcomes, history, simulated=simulated)

    def judge(
        self,
        sample: Sample,
        outcomes: Mapping[Assay, Outcome],
        history: History = (),
        *,
        simulated: bool,
    ) -> Screening:
        """The verdict on outcomes that are already known. The sample's readings are not used."""
        result, grounds = self._weigh(sample, outcomes, history)
        if grounds:
            doubted = any(ground.cause in _DOUBTS for ground in grounds)
            self._decide(
                result,
                self._in_doubt(sample, outcomes, history, result, grounds) if doubted else grounds,
            )
            # Gross fraud looks unfamiliar, so rules that accept a referral must not let it by.
            if result.action == "accept" and any(g.verdict == "fail" for g in grounds):
                result.action = "accept" if self._action("fail") == "accept" else "hold"
        result.simulated = simulated
        return result

    def wants_microscope(self, so_far: Screening) -> bool:
        """Whether the rules call for micrographs, given the screening without them."""
        when = self.rules.microscope if self.rules else "on request"
        return when == "always" or (
            when == "in doubt" and so_far.verdict in ("refer", "borderline")
        )

    def _in_doubt(
        self,
        sample: Sample,
        outcomes: Mapping[Assay, Outcome],
        history: History,
        result: Screening,
        grounds: Sequence[Ground],
    ) -> list[Ground]:
        """The grounds that count where an assay finds the milk unfamiliar or its reading unusable.

        That assay accuses nobody, but nor does it excuse what the others found, unless the rules
        cannot do without its reading.
        """
        sound = {a: one for a, one in outcomes.items() if not (one.unfamiliar or one.unusable)}
        trusted, others = self._weigh(sample, sound, history)
        faults = [ground for ground in grounds if ground.verdict == "invalid"]
        failures = [ground for ground in others if ground.verdict == "fail"]
        doubts = [ground._replace(verdict="refer") for ground in grounds if ground.cause in _DOUBTS]
        if faults and (not failures or any(ground.verdict == "invalid" for ground in others)):
            return faults
        if failures:
            result.findings, result.baseline = trusted.findings, trusted.baseline
        return failures + doubts

    def _weigh(
        self, sample: Sample, outcomes: Mapping[Assay, Outcome], history: History
    ) -> tuple[Screening, list[Ground]]:
        """The screening with its findings but no verdict yet, and every ground for one."""
        result = Screening(sample.name, "measured", [], {})
        grounds: list[Ground] = []
        usable = bool(outcomes)
        for assay, outcome in outcomes.items():
            result.bundles |= self._versions[assay]
            result.notes += outcome.notes
            if fault := _unsuited(assay, sample) or outcome.unusable:
                grounds.append(Ground("invalid", "unusable", fault))
                usable = False
            elif outcome.unfamiliar:
                grounds.append(Ground("refer", "unfamiliar", outcome.unfamiliar))
            elif outcome.scattered and self.rules:
                grounds.append(Ground("refer", "disagree", outcome.scattered))
            elif outcome.scattered:
                result.notes += (outcome.scattered,)
            if result.findings:
                grounds += _merge(result.findings, outcome.findings)
            else:
                result.findings |= outcome.findings
        if not outcomes:
            lack = self.assays[0].lacks_reading() if self.assays else _("No bundle is installed.")
            grounds.append(Ground("invalid", "missing", lack))
        if rules := self.rules:
            result.rules = f"{rules.name}@{rules.version}"
            if usable:
                self._apply(rules, sample, outcomes, history, result, grounds)
        return result, grounds

    def _apply(
        self,
        rules: Rules,
        sample: Sample,
        outcomes: Mapping[Assay, Outcome],
        history: History,
        result: Screening,
        grounds: list[Ground],
    ) -> None:
        """Add derived findings and the supplier's baseline to `result`, and checks to `grounds`."""
        findings = result.findings
        if (rules.baseline.snf_pct or "snf_pct" in rules.limits) and (
            snf := solids_not_fat(findings)
        ):
            findings["snf_pct"] = snf
        found = dict(estimates(findings, rules, history))
        grounds += _merge(findings, {name: one.general for name, one in found.items()})
        checked = list(check(findings, rules, sample.declared, self._classed(outcomes, findings)))
        grounds += checked or [Ground("invalid", "missing", _nothing_checked(rules))]

        # Milk that is poor only beside its supplier's own may be honest, as after a change of
        # cows or feed. It is held for the laboratory, whose result starts the baseline afresh.
        for name, one in found.items():
            rule = rules.adulterants.get(name)
            if rule and one.own and one.own.bounds()[0] > rule.max >= findings[name].bounds()[0]:
                findings[name] = one.own
                text = _("Poorer than this supplier's earlier milk: {finding}.")
                text = text.format(finding=describe(name, one.own))
                grounds.append(Ground("refer", "adulterated", text))
        honest = all(ground.verdict in ("pass", "borderline") for ground in grounds)
        result.baseline = {
            name: after_honest_delivery(one) if honest else one.baseline
            for name, one in found.items()
        }

    def _classed(
        self, outcomes: Mapping[Assay, Outcome], findings: Mapping[str, Finding]
    ) -> dict[str, Classed]:
        """Each class finding, as its assay sees it. Two that disagree prove nothing."""
        classed: dict[str, Classed] = {}
        for assay, outcome in outcomes.items():
            unnamed = {target.name: target.unnamed for target, _columns in assay.classes}
            for name, chances in (outcome.chances or {}).items():
                if outcome.findings[name] == findings[name]:
                    classed[name] = Classed(chances, self._proven[assay, name], unnamed[name])
                else:
                    classed.setdefault(name, Classed(chances, (), unnamed[name]))
        return classed

    def _action(self, verdict: Verdict) -> Action | None:
        return self.rules.action(verdict) if self.rules else DEFAULT_ACTIONS[verdict]

    def _decide(self, result: Screening, grounds: Sequence[Ground]) -> None:
        result.verdict = verdict = min((ground.verdict for ground in grounds), key=_ORDER.index)
        deciding = [ground for ground in grounds if ground.verdict == verdict]
        result.reasons = list(dict.fromkeys(ground.text for ground in deciding))
        result.causes = tuple(dict.fromkeys(ground.cause for ground in deciding if ground.cause))
        result.action = self._action(verdict)
        if verdict == "invalid":
            result.findings, result.baseline = {}, {}
        else:
            result.notes += tuple(g.text for g in grounds if g.verdict not in (verdict, "pass"))


def _unsuited(assay: Assay, sample: Sample) -> str | None:
    """Why the assay's bundle is not for this milk, if it is not."""
    manifest = assay.manifest
    if sample.milk and manifest.milk and sample.milk.casefold() != manifest.milk.casefold():
        return _(
            "This is {have} milk, but bundle {bundle} is for {want} milk. Use a bundle for it."
        ).format(have=sample.milk, want=manifest.milk, bundle=manifest.name)
    if sample.temperature_c is not None and manifest.temperature_c:
        low, high = manifest.temperature_c
        if not low <= sample.temperature_c <= high:
            return _(
                "The milk is at {have:g} °C. Bring it to between {low:g} and {high:g} °C."
            ).format(have=sample.temperature_c, low=low, high=high)
    return None


def _merge(findings: dict[str, Finding], more: Mapping[str, Finding]) -> list[Ground]:
    """Add `more` to `findings`, and return a ground for each disagreement.

    Of two estimates that agree, the sharper is kept. Two that do not are given an interval that
    spans both, so that a limit counts as broken only if both break it.
    """
    grounds = []
    for name, new in more.items():
        old = findings.setdefault(name, new)
        if old is new:
            continue
        if old.low is None or new.low is None:
            agree = old.value == new.value
            surer = max(old, new, key=lambda finding: finding.probability or 0)
            findings[name] = surer if agree else Finding(surer.value, probability=0.5)
        else:
            lows, highs = zip(old.bounds(), new.bounds(), strict=True)
            agree = max(lows) <= min(highs)
            sharper = old if highs[0] - lows[0] <= highs[1] - lows[1] else new
            findings[name] = sharper if agree else Finding(sharper.value, min(lows), max(highs))
        if not agree:
            text = _("Two assays disagree on {name}: {one} and {other}.").format(
                name=term(name), one=reading_of(name, old), other=reading_of(name, new)
            )
            grounds.append(Ground("refer", "disagree", text))
    return grounds


def _nothing_checked(rules: Rules) -> str:
    if rules.grades:
        return _("Rules {name} check a label, and this sample declares none.").format(
            name=rules.name
        )
    return _("Nothing that rules {name} check was measured.").format(name=rules.name)
