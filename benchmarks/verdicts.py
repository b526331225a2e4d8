"""How often honest milk is held, and how soon watered milk is caught.

Run: LACTOSCREEN_DATA=... python -m benchmarks.verdicts
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.core.bundle import load_bundle
from edge.sim.calibration import write_table
from edge.sim.milk import Milk, herd, milking, random_cow
from edge.sim.spectra import Spectrometer
from tests.support.command import lactoscreen, objects
from tests.support.supplier import Supplier

STOPPED = ("refer", "fail")


def show(what, hits, target):
    print(f"  {what:<66} {np.mean(hits):7.1%} of {len(hits):<5} {target}")


def real_milk(data, folder):
    print("Measured: raw milk of weeks 5-6, rules eu-raw, calibrated on weeks 1-4")
    bundle = folder / "real.bundle"
    options = ["--signal", "transmittance", "--group", "cow", "--time", "time", "--out", bundle]
    targets = "fat_pct,protein_pct,lactose_pct"
    lactoscreen("train", "spectra", data / "raw-milk/weeks1-4.csv", "--target", targets, *options)
    later = data / "raw-milk/weeks5-6.csv"
    by_cow = folder / "by-cow.csv"
    by_cow.write_text(later.read_text().replace(",cow,", ",supplier,", 1))
    for what, table in ("with no history", later), ("each cow a supplier", by_cow):
        records = objects("screen", table, "--model", bundle, "--rules", "eu-raw")
        show(f"held or accused, {what}", [r["verdict"] != "pass" for r in records], "under 5 %")


def shop_packs(folder, rng):
    print("Simulated: shop packs")
    cows = [random_cow(rng) for _ in range(150)]
    packs = [
        (f"dairy-{n}", milking(c, rng).packed(rng.uniform(0.05, 4.2))) for n, c in enumerate(cows)
    ]
    write_table(folder / "packs.csv", packs, Spectrometer(), rng, scans=2)
    bundle = folder / "packs.bundle"
    options = ["--signal", "reflectance", "--simulated", "--out", bundle]
    lactoscreen("train", "spectra", folder / "packs.csv", "--target", "fat_pct", *options)

    def verdicts(rules, fat_pct):
        shop = Supplier(rng, bundle=load_bundle(bundle), rules=rules)
        milks = [herd(rng, 20)().packed(fat_pct + abs(rng.normal(0, 0.04))) for _ in range(200)]
        return np.array([shop.deliver(milk).verdict for milk in milks])

    lawful = [("eu-whole", 3.5), ("eu-semi-skimmed", 1.5), ("eu-skimmed", 0.1)]
    show("lawful packs that pass", np.hstack([verdicts(*x) for x in lawful]) == "pass", "95 %")
    show("packs of 3.1 % sold as whole that fail", verdicts("eu-whole", 3.1) == "fail", "")


def raw_milk(rng, cows):
    print(f"Simulated: raw milk from suppliers with {cows} cow(s), rules demo")

    def first(change):
        return [Supplier(rng).deliver(change(herd(rng, cows)())) for _ in range(1000)]

    def career(water_by_day, milk=None):
        supplier, milk = Supplier(rng), milk or herd(rng, cows)
        return [supplier.deliver(milk().watered(water)) for water in water_by_day]

    def accused(screening):
        return bool({"adulterated", "unfamiliar"} & set(screening.causes))

    def caught(screening):
        return screening.verdict in STOPPED and "adulterated" in screening.causes

    honest = [accused(s) for _ in range(40) for s in career([0] * 100)]
    show("honest deliveries held or accused", honest, "under 5 %")
    gross = first(lambda milk: milk.watered(rng.uniform(20, 50)))
    show("20-50 % water that fails", [s.verdict == "fail" for s in gross], "100 %")
    for what, water in {
        "15 % from the first day: caught within 10 deliveries": [15] * 10,
        "honest, then 15 %: caught at the first": [0] * 20 + [15],
        "honest, then 0.1 % more each delivery: caught by 15 %": [0] * 20
        + [*np.arange(0, 15, 0.1)],
    }.items():
        start = 20 if water[0] == 0 else 0
        show(what, [any(map(caught, career(water)[start:])) for _ in range(100)], "100 %")
    poor = replace(Milk(), protein_pct=3.0, lactose_pct=4.56)
    days = career([0] * 1000, herd(rng, cows, like=poor))
    show("honest milk of 8.28 % solids-not-fat held or accused", list(map(accused, days)), "0 %")
    show(
        "half the fat removed that fails",
        [s.verdict == "fail" for s in first(lambda m: m.skimmed(50))],
        "",
    )


def main():
    rng = np.random.default_rng(2027)
    with tempfile.TemporaryDirectory() as folder:
        real_milk(Path(os.environ["LACTOSCREEN_DATA"]), Path(folder))
        shop_packs(Path(folder), rng)
    raw_milk(rng, cows=5)
    raw_milk(rng, cows=1)


if __name__ == "__main__":
    main()
