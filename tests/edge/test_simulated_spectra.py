import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from edge.sim.milk import Milk, milking, random_cow
from edge.sim.spectra import Spectrometer
from edge.sim.water import water_absorption_per_mm


def test_a_seed_fixes_the_scan_and_instruments_differ():
    def scan(instrument):
        return Spectrometer(instrument).scan(Milk(), np.random.default_rng(0)).values

    assert (scan(1) == scan(1)).all()
    assert 0.001 < np.abs(scan(1) - scan(2)).max() < 0.05


def test_watering_and_skimming_keep_the_mass_balance():
    milk = Milk()
    assert milk.watered(20).watered(25).added_water_pct == pytest.approx(40)
    assert milk.watered(20).snf_pct == pytest.approx(0.8 * milk.snf_pct)
    assert milk.skimmed(100).snf_pct == pytest.approx(milk.snf_pct / 0.96)


def test_water_follows_the_measured_absorption(data):
    lines = (data / "optics/H2O-Segelstein.yml").read_text().splitlines()
    um, _, k = np.array([row.split() for row in lines if row.strip()[:1].isdigit()], float).T
    used = (um > 0.9) & (um < 2.56)

    ratio = water_absorption_per_mm(um[used] * 1e3) / (4e3 * np.pi * k / um)[used]

    assert np.sqrt(np.mean(np.log(ratio) ** 2)) < 0.06


def test_a_pls_errs_about_as_much_as_on_real_milk():
    rng = np.random.default_rng(0)
    cows = [random_cow(rng) for _ in range(40)]
    milks = [milking(cows[n % 40], rng) for n in range(900)]
    spectrometer = Spectrometer()
    x = -np.log10([spectrometer.scan(milk, rng).values for milk in milks])
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)

    for name in "fat_pct", "protein_pct", "lactose_pct":
        y = np.array([getattr(milk, name) for milk in milks])
        predicted = PLSRegression(10, scale=False).fit(x[:650], y[:650]).predict(x[650:])
        assert 0.06 < np.sqrt(np.mean((predicted - y[650:]) ** 2)) < 0.2
