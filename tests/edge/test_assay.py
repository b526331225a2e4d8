from dataclasses import replace

import numpy as np
import pytest

from edge.core.errors import UnusableReading
from edge.core.manifest import Classes, Quantity
from edge.core.reading import Spectra, Spectrum
from edge.screening.axis import onto_axis
from tests.support.toy import AXIS, toy_assay, toy_scan

FAT = Quantity("fat_pct", half_width=0.2, repeat_sd=0.08, calibrated=(2.0, 6.0))


def test_repeats_are_averaged_and_narrow_only_their_own_share_of_the_interval():
    assay = toy_assay(FAT)

    one = assay.measure([toy_scan(3.5)]).findings["fat_pct"]
    many = assay.measure([toy_scan(3.4), toy_scan(3.6)] * 50).findings["fat_pct"]

    assert (one.low, one.value, one.high) == (3.3, 3.5, 3.7)
    assert many.value == 3.5
    assert many.high - many.value == pytest.approx(0.125, abs=0.001)


def test_an_adjustment_is_applied():
    assay = toy_assay(Quantity("fat_pct", 0.1, slope=1.1, offset=-0.2))
    assert assay.measure([toy_scan(4.0)]).findings["fat_pct"].value == 4.2


def test_logits_are_summed_over_readings():
    assay = toy_assay(Classes("frozen", ("no", "yes"), sharpness=(1, 2, 3)))

    found = assay.measure([toy_scan(0, 1), toy_scan(0, 2), toy_scan(1, 0)]).findings["frozen"]

    assert found.value == "yes"
    assert found.probability == pytest.approx(1 / (1 + np.exp(-2)), abs=1e-4)


def test_a_class_no_better_than_chance_is_not_reported():
    chance = Classes("mastitis", ("no", "yes"), reported=False)
    assert list(toy_assay(FAT, chance).measure([toy_scan(4, 0, 9)]).findings) == ["fat_pct"]
    assert "chance" in toy_assay(chance).measure([toy_scan(0, 9)]).unusable


def test_a_bad_repeat_is_left_out_but_half_is_too_many():
    assay, bad = toy_assay(FAT), toy_scan(9, distance=50)

    outcome = assay.measure([toy_scan(4), bad, toy_scan(4)])

    assert outcome.findings["fat_pct"].value == 4
    assert "left out: 1" in outcome.notes[0]
    assert "does not look like milk" in assay.measure([toy_scan(4), bad]).unusable


@pytest.mark.parametrize("scan", [toy_scan(4, distance=2), toy_scan(9)])
def test_unfamiliar_milk_keeps_its_findings(scan):
    outcome = toy_assay(FAT).measure([scan])
    assert outcome.unfamiliar and outcome.findings and not outcome.unusable


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"values": np.zeros(8)}, "all zero"),
        ({"values": np.ones(8)}, "flat"),
        ({"values": np.array([4, 1, 1, np.nan, 1, 1, 1, 0])}, "NaN"),
        ({"values": np.array([4, 1, 1, np.inf, 1, 1, 1, 0])}, "infinite"),
        ({"wavelength_nm": AXIS + 30}, "axis"),
        ({"signal": "transmittance"}, "transmittance"),
        ({"instrument": "nirscan"}, "nirscan"),
        ({"serial": "B"}, "instrument B"),
        ({"settings": {"quantity": "Kubelka-Munk"}}, "Kubelka-Munk"),
    ],
)
def test_an_unusable_scan_is_refused_by_name(change, why):
    assay = toy_assay(FAT, instrument="neospectra", serial="A")
    with pytest.raises(UnusableReading, match=why):
        assay.rows(replace(toy_scan(4), **change))


def test_a_simulated_bundle_judges_only_simulated_readings():
    assay = toy_assay(FAT, data="simulated")
    assert "simulated" in assay.measure([toy_scan(4)]).unusable
    assert assay.measure([toy_scan(4, simulated=True)]).findings


def test_absorbance_is_converted():
    scan = Spectrum(AXIS, -np.log10([4, 1, 1, 1, 1, 1, 1, 0.5]), "absorbance")
    assert toy_assay(FAT).measure([scan]).findings["fat_pct"].value == 4


def test_a_table_gives_what_its_samples_give_one_by_one():
    assay = toy_assay(FAT)
    scans = [toy_scan(3 + n / 300, distance=n % 13) for n in range(700)]
    table = Spectra(AXIS, np.array([scan.values for scan in scans]), None, ["x"] * 700)
    groups = [range(n, 700, 233) for n in range(233)]

    assert assay.measure_scans(table, groups) == [
        assay.measure([scans[row] for row in group]) for group in groups
    ]


def test_only_a_known_instrument_is_resampled():
    own, wanted = np.linspace(1000, 1500, 120), np.linspace(1001, 1499, 101)

    values = onto_axis(own, wanted, resample=True)(np.sin(own / 30)[None])

    assert values[0] == pytest.approx(np.sin(wanted / 30), abs=1e-4)
    with pytest.raises(UnusableReading, match="axis"):
        onto_axis(own, wanted, resample=False)
    with pytest.raises(UnusableReading, match="axis"):
        onto_axis(own[:100], wanted, resample=True)
