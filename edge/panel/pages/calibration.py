"""Round the calibration loop: collect, import the laboratory's results, export, install."""

import shlex
from typing import NamedTuple

from flask import Blueprint, Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import InputError
from edge.core.record import Record
from edge.core.wording import _
from edge.panel import forms, words
from edge.panel.plans import Plan, Step, plans
from edge.panel.station import products, station
from edge.panel.training import training_commands
from edge.panel.web import download
from edge.store.calibration import known_samples, labelled_readings
from edge.store.labelled import labelled_files, zipped
from edge.store.laboratory import SAMPLE_COLUMNS, merged_results
from edge.store.rules import shipped_rules
from edge.store.suppliers import MILKS
from edge.unit.job import Job

pages = Blueprint("calibration", __name__, url_prefix="/calibration")


class Next(NamedTuple):
    """The sample that is due. `before` is the plan's last sound one."""

    series: str
    step: Step
    before: Record | None

    @property
    def sample(self) -> str:
        return self.series + self.step.suffix


@pages.get("")
def collect() -> str:
    name, plan = _asked_plan()
    tests = station().unit.journal.find(purpose="calibration", newest_first=True, limit=1)
    return render_template(
        "collect.html",
        plans=plans(),
        name=name,
        plan=plan,
        due=_next(plan),
        last=next((test.entry for test in tests), None),
    )


@pages.post("")
def test() -> ResponseReturnValue:
    name, plan = _asked_plan()
    due = _next(plan)
    if request.form.get("sample") != due.sample:
        raise InputError(_("That sample has been tested. Follow the step now shown."))
    continued = due.before if due.step != plan.steps[0] else None
    herd = forms.optional_text("herd", _("Cow or herd"))
    job = Job(
        purpose="calibration",
        sample=due.sample,
        group=due.series if len(plan.steps) > 1 else herd,
        labels=due.step.labels,
        milk=continued.milk if continued else station().chosen_milk(),
        temperature_c=forms.temperature(),
        operator=station().operator(),
        microscope=plan.microscope,
    )
    station().start(job)
    return redirect(url_for(".collect", plan=name))


@pages.get("/train")
def train() -> str:
    unit = station().unit
    every = known_samples(unit.journal)
    milks = list(dict.fromkeys(sample.record.milk or "" for sample in every))
    milk = forms.choice("milk", _("Milk"), milks) or (milks or [unit.config.milk])[0]
    samples = [sample for sample in every if sample.record.milk == milk]
    columns = dict.fromkeys(name for sample in samples for name in sample.values)
    commands = training_commands(samples, milk, unit.config, unit.health().instrument)
    return render_template(
        "train.html",
        milks=milks,
        milk=milk,
        commands=[list(map(shlex.quote, command)) for command in commands],
        can_roll_back=bool(unit.installed.index().earlier),
        plans=plans(),
        count=len(samples),
        known={name: sum(name in sample.values for sample in samples) for name in columns},
        awaited=[sample.record.sample for sample in every if not sample.values],
        products=products(),
    )


@pages.post("/laboratory")
def import_results() -> ResponseReturnValue:
    journal = station().unit.journal
    results = merged_results(forms.uploaded_table(SAMPLE_COLUMNS))
    unknown, imported = [], 0
    for result in results:
        spellings = (result.sample, result.sample.upper(), result.sample.lower())
        sample = next((s for s in spellings if journal.count(sample=s, kind="result")), None)
        if sample is None:
            unknown.append(result.sample)
            continue
        result.sample, imported = sample, imported + 1
        newest = journal.find(sample=sample, kind="lab", newest_first=True, limit=1)
        if all(stamped.entry != result for stamped in newest):
            station().record(result)
    names = dict.fromkeys(words.quantity(name) for result in results for name in result.values)
    text = _("Results imported: {count} ({names})")
    flash(text.format(count=imported, names=", ".join(names)[:300]))
    if unknown:
        flash(
            _("Left out, because this unit has no such sample ({count}): {samples}").format(
                count=len(unknown), samples=", ".join(unknown[:10])[:300]
            )
        )
    return redirect(url_for(".train"))


@pages.get("/readings.zip")
def export() -> Response:
    unit = station().unit
    milk = forms.optional_text("milk", _("Milk")) or unit.config.milk
    files = labelled_files(labelled_readings(unit.journal, milk))
    return download(zipped(files), f"{unit.config.unit}-{milk}-readings.zip")


@pages.post("/bundle")
def install_bundle() -> ResponseReturnValue:
    bundle = station().unit.install_bundle(forms.upload()[1])
    flash(_("Installed: {name}").format(name=bundle.manifest.name))
    return redirect(url_for(".train"))


@pages.post("/rules")
def install_rules() -> ResponseReturnValue:
    name = forms.choice("product", _("Rules"), products())
    content = shipped_rules()[name].read_bytes() if name else forms.upload()[1]
    milk, meant = station().chosen_milk(), (name or "").rpartition("-")[2]
    if milk is None and meant in MILKS:  # or the buffaloes' limits would reject every cow's milk
        raise InputError(_("These limits are for one type of milk. Choose the milk."))
    rules = station().unit.install_rules(content, milk)
    flash(_("Installed: {name}").format(name=rules.title))
    return redirect(url_for(".train"))


@pages.post("/roll-back")
def roll_back() -> ResponseReturnValue:
    station().unit.roll_back()
    flash(_("The last install is undone."))
    return redirect(url_for(".train"))


def _asked_plan() -> tuple[str, Plan]:
    name = forms.choice("plan", _("Series"), plans()) or "laboratory"
    return name, plans()[name]


def _next(plan: Plan) -> Next:
    """Where the plan has got to is read from the journal, so it survives a reboot."""
    for stamped in station().unit.journal.find(purpose="calibration", newest_first=True):
        record = stamped.entry
        if not isinstance(record, Record) or record.verdict == "invalid":
            continue
        series = record.sample.partition("-")[0]
        number = series.removeprefix(plan.prefix)
        samples = [series + step.suffix for step in plan.steps]
        if series.startswith(plan.prefix) and number.isdecimal() and record.sample in samples:
            done = samples.index(record.sample)
            if "again" in request.values:
                return Next(series, plan.steps[done], record)
            if done + 1 < len(samples) and "afresh" not in request.values:
                return Next(series, plan.steps[done + 1], record)
            return Next(f"{plan.prefix}{int(number) + 1}", plan.steps[0], record)
    return Next(f"{plan.prefix}1", plan.steps[0], None)
