"""The automatic calibration, on simulated milk."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

from edge.core.errors import InputError
from edge.screening.assay import Assay
from quantize.data.calibration_set import calibration_set
from quantize.data.metrics import rmse
from quantize.report.spectra import cautions
from quantize.spectra.calibration import calibrate
from quantize.spectra.pls import pls_paths
from tests.support.spectra_sets import bundle_of, milks, outcomes, scanned

COARSE = np.linspace(1350, 2550, 100)
UNEVEN = np.sort(np.random.default_rng(0).uniform(1350, 2550, 100))


def fitted(scans, count, method="auto"):
    """A calibration for fat on the first `count` scans."""
    data = calibration_set(scans, ["fat_pct"])
    return calibrate(data.without(data.rows >= count), method)


def errors_after(count, fit, scans):
    found = outcomes(Assay(bundle_of(fit)), scans)[count:]
    assert np.mean([bool(one.unusable or one.unfamiliar) for one in found]) <= 0.05
    results = np.array([one.findings["fat_pct"].value for one in found])
    return results - scans.columns.numbers("fat_pct")[count:]


def test_pls_on_a_covariance_is_scikit_learns_on_filtered_spectra():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 25)).cumsum(axis=1)
    rows, truth = rows - rows.mean(axis=0), rng.normal(size=40)
    matrix = savgol_filter(np.eye(25), 7, 2, 1)
    paths = pls_paths((rows.T @ rows)[None], (truth @ rows)[None], (matrix @ matrix.T)[None], 6)
    for components in (1, 6):
        theirs = matrix @ PLSRegression(components, scale=False).fit(rows @ matrix, truth).coef_[0]
        np.testing.assert_allclose(paths[0, 0, components - 1], theirs, atol=1e-8)


@pytest.mark.parametrize(
    ("axis", "count"),
    [(UNEVEN, 30), (np.linspace(1350, 2550, 2200), 30), (COARSE, 20_000)],
    ids=["100 uneven channels", "2200 channels", "20000 rows"],
)
def test_any_shape_of_table_calibrates_unaided(axis, count):
    scans = scanned(milks(count + 100), axis)
    fit = fitted(scans, count)
    errors, width = errors_after(count, fit, scans), fit.quantities[0].target.half_width
    assert rmse(errors) < 0.09
    assert np.mean(abs(errors) <= width) >= 0.9
    assert width < 3 * rmse(errors)


@pytest.mark.parametrize("signal", ["reflectance", "absorbance"])
def test_dead_and_noisy_bands_do_no_harm(signal):
    scans = scanned(milks(160), COARSE)
    values = scans.values.copy()
    values[:, 45:50] = 1e-3
    values[:, -8:] *= np.random.default_rng(0).lognormal(0, 1, (160, 8))
    values = values if signal == "reflectance" else -np.log10(values)
    scans = replace(scans, values=values, signal=signal)
    assert rmse(errors_after(60, fitted(scans, 60), scans)) < 0.08


def test_wrong_laboratory_values_are_named_and_resisted():
    made = milks(180)
    fat = np.array([milk.fat_pct for milk in made])
    fat[[3, 20, 41, 60]] += [1.2, -1.0, 0.9, 36]
    scans = scanned(made, COARSE, fat_pct=fat)
    fit = fitted(scans, 80)
    assert [each.sample for each in fit.quantities[0].suspects] == ["s3", "s20", "s41", "s60"]
    assert rmse(errors_after(80, fit, scans)) < 0.07


def test_watered_milk_with_a_true_value_is_not_taken_for_a_blunder():
    made = milks(80)
    made[:3] = [milk.watered(40) for milk in made[:3]]
    assert fitted(scanned(made, COARSE), 80).quantities[0].suspects == []


def test_a_target_that_spectra_cannot_tell_gets_an_interval_as_wide_as_its_spread():
    noise = np.random.default_rng(0).normal(4, 1, 60)
    fit = fitted(scanned(milks(60), COARSE, fat_pct=noise), 60)
    assert fit.quantities[0].held_out.figures()["r2"] < 0.1
    assert fit.quantities[0].target.half_width > 1.8
    assert "little better than a guess" in " ".join(cautions(fit))


def test_repeats_under_names_of_their_own_are_not_split_by_validation():
    repeats = [milk for milk in milks(12) for _ in range(3)]
    assert calibration_set(scanned(repeats, COARSE), ["fat_pct"]).groups.tolist() == [
        number // 3 for number in range(36)
    ]
    packs = scanned(milks(36), COARSE, fat_pct=np.repeat([0.1, 1.5, 3.5], 12))
    assert len(set(calibration_set(packs, ["fat_pct"]).groups)) == 36


def test_wavelengths_that_often_have_no_number_cost_no_scan():
    scans = scanned(milks(80), COARSE)
    scans.values[:, 20], scans.values[::3, 50:53], scans.values[4] = np.nan, np.inf, np.nan
    fit = fitted(scans, 50)
    assert fit.data.values.shape == (49, 96)
    assert "Wavelengths left out for gaps: 4" in " ".join(cautions(fit))
    assert rmse(errors_after(50, fit, scans)) < 0.15


def test_spectra_without_noise_still_export():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(1, 5, (40, 2))
    bands = np.exp(-(((COARSE - np.array([[1700], [1750]])) / 90) ** 2))
    scans = scanned(milks(40), COARSE, fat_pct=amounts[:, 0])
    scans = replace(scans, values=0.5 + 0.05 * amounts @ bands, signal="absorbance")
    assert rmse(errors_after(30, fitted(scans, 30), scans)) < 0.01


def test_empty_dishes_and_gaps_are_left_out_and_named():
    scans = scanned(milks(40), COARSE)
    scans.values[5] = np.random.default_rng(0).normal(0.04, 0.001, 100)
    scans.values[7, 30], scans.values[9] = np.nan, 0
    assert sorted(fitted(scans, 40).data.unusable) == ["s5", "s7", "s9"]


@pytest.mark.parametrize(
    ("column", "why"),
    [
        ([3.5] * 12, "nothing to learn"),
        ([3.1, 3.2, 3.3, 3.4, *[""] * 8], "has 4 samples"),
        ([*np.arange(3, 4.05, 0.1).round(1), "n.d."], "row 12: x 'n.d.' is not a number"),
        (["whole"] * 11 + ["skimmed"], 'only one sample has x "skimmed"'),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(column, why):
    with pytest.raises(InputError, match=why):
        calibration_set(scanned(milks(12), COARSE, x=column), ["x"])


@pytest.mark.parametrize("times", [["9", "10", "11"], ["30.01.2026", "01.02.2026", "02.02.2026"]])
def test_dates_and_week_numbers_both_order_the_samples(times):
    scans = scanned(milks(90), COARSE, when=np.repeat(times, 30))
    data = calibration_set(scans, ["fat_pct"], time="when")
    assert [(train.max(), test.min()) for train, test in data.forward_folds(data.rows)] == [
        (29, 30),
        (59, 60),
    ]
