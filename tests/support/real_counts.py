"""Measured detector counts, through the NIRscan's emulator and driver and the loop."""

import numpy as np

from edge.core.reading import Spectrum
from edge.files.spectra import read_spectra
from edge.sim.rig import Rig
from tests.support.command import objects
from tests.support.unit import variant

_SCALE = 200  # makes one measured count 1,000 of the emulator's whole ones
_MEAN_OF = 64


def loop_and_screen(data, folder, week, most=None):
    """The loop's records for a week's milkings, and `screen`'s for their published spectra."""
    published = data / "raw-milk/weeks5-6.csv"
    table = read_spectra(published, "transmittance")
    rows = np.flatnonzero(np.array(table.columns["week"]) == str(week))[:most]
    with np.load(data / "raw-milk/counts.npz") as file:
        sample, white, dark = (
            file[name][rows - len(table.values)].astype(float)
            for name in ("sample", "white", "dark")
        )

    def view(counts):
        return lambda: Spectrum(table.wavelength_nm, counts / _SCALE, None)

    records, driver = [], {"signal": "transmittance"}
    with Rig(folder, bundles=[], instrument="nirscan", driver=driver, attentive=False) as rig:
        rig.unit.install_bundle(variant("raw-milk", instrument=None).content)
        rig.tile, rig.attentive = view(white[0] - dark[0]), True
        rig.wait_for(lambda status: status.state == "ready")
        for row in range(len(rows)):
            if row:
                rig.tile = view(white[row] - dark[row])
                rig.unit.renew_reference()
            mean_dark = dark[: row + 1][-_MEAN_OF:].mean(axis=0)
            records.append(rig.deliver(view(sample[row] - mean_dark)).entry)

    header, *lines = published.read_text().splitlines()
    same = [lines[row] for row, r in zip(rows, records, strict=True) for _ in range(r.scans)]
    (folder / "same.csv").write_text("\n".join([header, *same]))
    return records, objects("screen", folder / "same.csv", "--model", "raw-milk")


def largest_difference(records, screened):
    return max(
        abs(getattr(record.findings[name], part) - value)
        for record, expected in zip(records, screened, strict=True)
        for name, finding in expected["findings"].items()
        for part, value in finding.items()
    )
