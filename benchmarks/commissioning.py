"""Twenty simulated units commissioned as docs/fleet.md says; then one drifts and is mended.

Run: python -m benchmarks.commissioning
"""

import tempfile
from pathlib import Path

import numpy as np

from edge.core.bundle import load_bundle
from edge.screening.assay import Assay
from edge.sim.calibration import TARGETS
from edge.sim.spectra import Spectrometer
from tests.support.commissioning import Sites
from tests.support.fleet import Fleet

NAMES = [f"unit-{number:02d}" for number in range(1, 21)]
DRIFTING = "unit-07"


def accuracy(title, findings_of, names, milks):
    """Against the simulator's truth, on milks that no correction was fitted to."""
    truth = np.array([[getattr(milk, target) for target in TARGETS] for milk in milks])
    rmsep, covered = [], []
    for name in names:
        found = [findings_of(name, milk) for milk in milks]
        value, low, high = np.array(
            [[(one[t].value, *one[t].bounds()) for t in TARGETS] for one in found]
        ).transpose(2, 0, 1)
        rmsep.append(np.sqrt(np.mean((value - truth) ** 2, axis=0)))
        covered.append(np.mean((low <= truth) & (truth <= high)))
    print(
        f"{title:<28} RMSEP of fat, protein, lactose: median {np.median(rmsep, 0).round(3)}, "
        f"worst {np.max(rmsep, 0).round(3)}; intervals cover {np.mean(covered):.1%}, "
        f"at worst {min(covered):.1%}",
        flush=True,
    )


def main(sites):
    master, optics, rng = (
        Assay(load_bundle("demo-spectra")),
        Spectrometer(),
        np.random.default_rng(1),
    )
    milks = [sites.milk() for _ in range(60)]
    watered = [milk.watered(25) for milk in milks[:20]]

    def on_master(_name, milk):
        return master.measure([optics.scan(milk, rng) for _ in range(5)]).findings

    def on_unit(name, milk):
        return sites.measure(name, milk).findings

    accuracy("the master", on_master, ["master"], milks)
    accuracy("out of the box", on_unit, NAMES, milks[:20])
    sites.send_round(NAMES)
    print(f"10 transfer samples: {len(sites.adjust('all'))} corrections")
    print(f"10 acceptance samples; not accepted, round by round: {sites.accept(NAMES)}")
    accuracy("commissioned", on_unit, NAMES, milks)
    accuracy("the master, 25 % water", on_master, ["master"], watered)
    accuracy("commissioned, 25 % water", on_unit, NAMES, watered)

    sites.shift_nm[DRIFTING] = 1.0
    accuracy(f"{DRIFTING}, shifted 1 nm", on_unit, [DRIFTING], milks)
    sites.audit(NAMES)
    print(f"10 audit samples from each unit: alerts {sorted(sites.fleet.alerts())}")
    sites.adjust(DRIFTING)
    failed = sites.accept([DRIFTING])
    print(f"adjusted: not accepted {failed}; alerts {sorted(sites.fleet.alerts())}")
    accuracy(f"{DRIFTING}, mended", on_unit, [DRIFTING], milks)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Fleet(Path(scratch), *NAMES) as fleet,
        Sites(fleet, seed=2027) as running,
    ):
        main(running)
