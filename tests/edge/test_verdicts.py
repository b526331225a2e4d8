import functools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.core.manifest import Classes, Quantity
from edge.core.reading import Sample, Spectrum
from edge.files.settings import parse_toml
from edge.screening.assay import Assay, Outcome
from edge.screening.pooling import interval
from edge.screening.rules import Rules
from edge.screening.screener import Screener
from edge.screening.terms import reading_of
from edge.screening.trial import Trial
from edge.sim.dish import dish_photo
from edge.sim.milk import Milk
from edge.store.rules import load_rules, shipped_rules
from tests.support.toy import toy_assay, toy_scan

FAT = Quantity("fat_pct", 0.1, repeat_sd=0.04)
SOLIDS = FAT, Quantity("protein_pct", 0.1), Quantity("lactose_pct", 0.1)
SPUN = 'forbidden.centrifuged.classes = ["yes"]'
SEVERITY = {"accept": 0, "hold": 1, "reject": 2}


def rules_of(text):
    return parse_toml(f'name = "t"\nversion = "1"\n{text}'.encode(), Path("t.toml"), Rules)


@functools.cache
def composition(rules):
    return Screener([toy_assay(*SOLIDS)], rules and load_rules(rules))


def screen(rules, *columns, distance=0.5, **sample):
    return composition(rules).screen(Sample("s", [toy_scan(*columns, distance=distance)], **sample))


@pytest.mark.parametrize(
    ("rules", "scan", "verdict", "action", "words"),
    [
        (None, (4.0, 3.4, 4.7), "measured", None, ""),
        ("india-cow", (4.0, 3.4, 4.7), "pass", "accept", "not detected above"),
        ("india-cow", (3.15, 3.4, 4.7), "borderline", "accept", "at least 3.20 %"),
        ("india-cow", (3.0, 3.4, 4.7), "fail", "reject", "below standard"),
        ("india-skimmed", (0.7, 3.6, 4.9), "fail", "reject", "not as labelled"),
        ("eu-raw", (3.0, 2.6, 3.6), "fail", "reject", "Suspected adulteration: added water"),
        ("eu-raw", (1.2, 3.5, 4.8), "fail", "reject", "Suspected adulteration: fat removed"),
        ("eu-whole", (3.45, 3.4, 4.7), "pass", "accept", "Consistent"),
        ("eu-whole", (3.35, 3.4, 4.7), "fail", "reject", "not as labelled"),
        ("eu-semi-skimmed", (1.95, 3.4, 4.7), "fail", "reject", "not as labelled"),
        ("eu-drinking", (3.6, 3.4, 4.7), "invalid", "measure again", "declares none"),
        ("lactose-free", (3.6, 3.4, 4.7), "invalid", "measure again", "regular milk"),
    ],
)
def test_each_verdict_has_its_action_and_reason(rules, scan, verdict, action, words):
    result = screen(rules, *scan)

    assert (result.verdict, result.action) == (verdict, action)
    assert words in " ".join(result.reasons)
    assert bool(result.findings) == (verdict != "invalid")


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [
        ({"fat_pct": 2.5}, "pass"),
        ({"fat_pct": 2.8}, "fail"),
        ({"fat_class": "Semi Skimmed"}, "fail"),
        ({"fat_class": "creamy"}, "invalid"),
        ({"fat": "2.5"}, "invalid"),
    ],
)
def test_milk_between_the_classes_is_lawful_if_labelled_with_its_fat(declared, verdict):
    assert screen("eu-drinking", 2.4, 3.4, 4.7, declared=declared).verdict == verdict


@pytest.mark.parametrize("rules", [None, "india-cow"])
def test_unfamiliar_milk_is_referred_not_accused(rules):
    result = screen(rules, 1.0, 2.0, 3.0, distance=3)
    assert (result.verdict, result.causes) == ("refer", ("unfamiliar",))


def test_a_bundle_for_other_milk_or_temperature_gives_invalid():
    screener = Screener([toy_assay(FAT, milk="cow", temperature_c=(15, 25))])
    sample = Sample("s", [toy_scan(4)], milk="Cow", temperature_c=20)

    assert screener.screen(sample).verdict == "measured"
    assert "buffalo" in screener.screen(replace(sample, milk="buffalo")).reasons[0]
    assert "°C" in screener.screen(replace(sample, temperature_c=4)).reasons[0]


@pytest.mark.parametrize(
    ("data", "false_accusation", "logit", "verdict"),
    [
        ("measured", 0.005, 5, "fail"),
        ("measured", 0.03, 5, "refer"),
        ("simulated", 0.0, 5, "refer"),
        ("measured", 0.005, 1, "borderline"),
        ("measured", 0.005, -3, "pass"),
    ],
)
def test_a_class_fails_milk_only_when_proven_on_measured_data(
    data, false_accusation, logit, verdict
):
    target = Classes("centrifuged", ("no", "yes"), false_accusation={"yes": false_accusation})
    screener = Screener([toy_assay(target, data=data)], rules_of(SPUN))

    assert screener.screen(Sample("s", [toy_scan(0, logit, simulated=True)])).verdict == verdict


@pytest.mark.parametrize(
    ("first", "second", "unfamiliar", "verdict"),
    [
        (4.0, 4.1, None, "pass"),
        (4.0, 2.0, None, "refer"),
        (1.0, 2.0, None, "fail"),
        (2.0, 4.0, "odd", "fail"),
        (4.0, 2.0, "odd", "refer"),
    ],
)
def test_two_assays_of_one_quantity(first, second, unfamiliar, verdict):
    one, other = toy_assay(FAT), toy_assay(FAT, name="other")
    outcomes = {
        one: Outcome({"fat_pct": interval(first, 0.1)}),
        other: Outcome({"fat_pct": interval(second, 0.2)}, unfamiliar=unfamiliar),
    }
    screener = Screener([one, other], rules_of("limits.fat_pct.min = 3"))

    assert screener.judge(Sample("s", []), outcomes, simulated=False).verdict == verdict


@pytest.mark.parametrize(
    ("forbidden", "logits", "verdict"),
    [
        ('"Spun"', (0, 9, 0), "refer"),
        ('"spun", "frozen"', (0, 9, 9), "refer"),
        ('"spun", "frozen"', (0.2, 0, 0), "borderline"),
        ('"spun", "frozen"', (3, 0, 0), "pass"),
        ('"yes"', (0, 9, 0), "invalid"),
    ],
)
def test_forbidden_classes_count_together_and_must_be_the_bundles(forbidden, logits, verdict):
    assay = toy_assay(Classes("state", ("fresh", "spun", "frozen")))
    screener = Screener([assay], rules_of(f"forbidden.state.classes = [{forbidden}]"))

    assert screener.screen(Sample("s", [toy_scan(*logits)])).verdict == verdict


@pytest.mark.parametrize(
    ("label", "logits", "verdict"),
    [
        ("Whole", (3, 0, 0), "pass"),
        ("whole", (0, 1, -9), "borderline"),
        ("whole", (0, 9, 9), "refer"),
        ("whole", (0, 0, 9), "fail"),
        ("creamy", (9, 0, 0), "invalid"),
    ],
)
def test_a_declared_class_is_checked_against_all_the_others(label, logits, verdict):
    target = Classes("kind", ("whole", "semi", "skimmed"), false_accusation={"skimmed": 0.001})
    screener = Screener([toy_assay(target)], rules_of(f'declared.kind = "{label}"'))

    assert screener.screen(Sample("s", [toy_scan(*logits)])).verdict == verdict


@pytest.mark.parametrize(
    ("fat", "required", "verdict"),
    [(2, "false", "fail"), (4, "false", "invalid"), (2, "true", "invalid")],
)
def test_an_unusable_reading_that_the_rules_can_do_without_excuses_nothing(fat, required, verdict):
    spectra, fields = toy_assay(FAT), toy_assay(Classes("centrifuged", ("no", "yes")), name="f")
    rules = rules_of(f"limits.fat_pct.min = 3\n{SPUN}\nforbidden.centrifuged.required = {required}")
    outcomes = {spectra: spectra.measure([toy_scan(fat)]), fields: Outcome({}, "No globules.")}

    result = Screener([spectra, fields], rules).judge(Sample("s", []), outcomes, simulated=False)

    assert result.verdict == verdict
    assert "No globules." in (*result.reasons, *result.notes)


def test_rules_that_accept_a_referral_still_hold_gross_fraud():
    screener = Screener([toy_assay(FAT)], rules_of('limits.fat_pct.min=3\nactions.refer="accept"'))
    odd = [screener.screen(Sample("s", [toy_scan(fat, distance=3)])) for fat in (4, 1)]

    assert [(one.verdict, one.action) for one in odd] == [("refer", "accept"), ("refer", "hold")]


def test_two_milks_under_one_name_do_not_pass_on_their_mean():
    sample = Sample("s", [toy_scan(fat, 3.4, 4.7) for fat in (2.5, 5.0)])

    assert composition("india-cow").screen(sample).causes == ("disagree",)
    assert "disagree on fat" in composition(None).screen(sample).notes[0]


@given(
    rules=st.sampled_from(["eu-raw", "eu-whole", "india-cow", "india-buffalo", "demo"]),
    milk=st.tuples(st.floats(2, 8), st.floats(2.5, 4.8), st.floats(4, 5.2)),
    water=st.tuples(st.floats(0, 0.6), st.floats(0, 0.4)),
    skimming=st.tuples(st.floats(0, 0.95), st.floats(0, 0.95)),
)
@example("eu-raw", (4, 3.4, 4.7), (0.59, 0.4), (0, 0))
def test_more_fraud_never_leads_to_a_milder_action(rules, milk, water, skimming):
    def severity(water, skimming):
        fat, protein, lactose = (solid * (1 - water) for solid in milk)
        return SEVERITY[screen(rules, fat * (1 - skimming), protein, lactose).action]

    assert severity(sum(water), skimming[0]) >= severity(water[0], skimming[0])
    assert severity(water[0], max(skimming)) >= severity(water[0], min(skimming))


def test_next_to_nothing_is_not_shown_as_minus_zero():
    assert reading_of("regular_milk_pct", interval(-0.3, 7)) == "0 % (-7 to 7)"


def test_scanning_stops_early_only_away_from_the_limit():
    def settled(*fats):
        trial = Trial(composition("india-toned"), Sample("s", [toy_scan(f, 3.5, 5) for f in fats]))
        return trial.settled(Spectrum, 20)

    assert settled(4.0, 4.02) and settled(2.0, 2.02)
    assert not settled(4.0)
    assert not settled(3.1, 3.08)
    assert not settled(5.0, 5.5)  # they disagree, but more scans could outweigh a stray one


def test_a_photo_of_the_same_quantity_is_not_taken_for_the_scans_repeats():
    photo = dish_photo(Milk(), np.random.default_rng(0))
    assays = [Assay(load_bundle("demo-photos")), toy_assay(Quantity("added_water_pct", 2))]
    screener = Screener(assays, rules_of("adulterants.added_water_pct.max = 3"))

    trial = Trial(screener, Sample("s", [photo, toy_scan(1), toy_scan(2)]))

    assert trial.settled(Spectrum, 20)
    assert trial.repeats("added_water_pct") == ([1, 2], 0)


def test_shipped_rules_are_named_for_their_file_and_cite_a_source():
    for name in shipped_rules():
        rules = load_rules(name)
        assert rules.name == name and rules.source


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("limits.fat_pct.minimum = 3", "minimum"),
        ("limits.fat_pct = { min = 4, max = 3 }", "no greater"),
        ("limits.fat_pct.min = nan", "no greater"),
        ("", "check nothing"),
        (f'{SPUN}\nactions.invalid = "accept"', "cannot be accepted"),
        (f'{SPUN}\nactions.fail = "accept"', "worse milk would fare better"),
        ("declared.fat_pct = nan", "finite"),
        ("forbidden.frozen.classes = []", "length"),
    ],
)
def test_faulty_rules_are_refused(text, why):
    with pytest.raises(InputError, match=why):
        rules_of(text)
