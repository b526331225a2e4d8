"""Keep a simulated unit of this version in tests/fixtures, for every later version to open.

Run `python -m scripts.build_unit_fixture` once for each release.
The folder of an earlier release is never changed.
"""

import shutil
from importlib.metadata import version
from pathlib import Path

import cv2
import msgspec
import numpy as np

from edge.core.bundle import load_bundle
from edge.core.reading import Micrograph, Photo
from edge.core.record import Cancellation, Case, LabResult, Override, Record, ShiftEnd
from edge.sim.dish import dish_photo
from edge.sim.micrograph import micrograph
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.sim.spectra import Spectrometer
from edge.store.raw import pack_readings
from edge.store.suppliers import Supplier, Suppliers
from edge.unit.config import Routine
from tests.support.command import objects

OUT = Path(__file__).parents[1] / "tests/fixtures" / f"unit-{version('lactoscreen')}"


def work_a_day(data: Path) -> object:
    """An entry of every kind, and readings of every kind."""
    with Rig(data, rules="demo", routine=Routine(positions=2, audit_pct=0)) as rig:
        unit = rig.unit
        Suppliers(data).save([Supplier("007", "आशा", "cow")])
        unit.correct(Spectrometer().serial, "fat_pct", offset=0.05)
        for _ in range(4):
            rig.deliver(Milk().packed(3.5), purpose="check", lot="A")
        for milk in (Milk(), Milk(), Milk().watered(30)):
            record = rig.deliver(milk, supplier="007", quantity_kg=12.5, temperature_c=20).entry
        assert isinstance(record, Record) and record.delivery
        rig.deliver(Milk().watered(30), delivery=record.delivery)
        unit.alert("printer", "Out of paper.")
        for entry in (
            Override(record.delivery, "hold", "Sent to the laboratory", "operator 1"),
            LabResult(record.sample, {"added_water_pct": 29.0}),
            Cancellation(record.delivery, "Entered in error", "operator 1"),
            ShiftEnd("operator 1"),
            Case("C1", "inspector 1", "Market", "Stall 4", "2027-01-04T09:00:00+00:00"),
        ):
            unit.append(entry).result()
        rig.deliver(Milk(), purpose="inspection", case="C1", seal="0012")
        rig.deliver(Milk(), purpose="calibration", labels={"fat_pct": 4.0}, group="tank")
    with rig.unit.journal as journal:
        journal.mend()
        pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
        pictures = pack_readings([Photo(pixels), Micrograph(pixels[..., 0], 0.27)])
        journal.append(Record("pictures", "measured", [], {}, purpose="calibration"), pictures)
        entries = list(journal.find())
    shutil.rmtree(data / "cache")
    return entries


def keep_picture(file: str, picture: Photo | Micrograph, bundle: str) -> object:
    """A bundle for pictures rests on code too, which must go on preparing them as it did."""
    path = OUT / file
    cv2.imwrite(str(path), picture.pixels)
    load_bundle(bundle).save(kept := path.with_suffix(".bundle"))
    return objects("screen", path, "--model", kept, "--simulated")[0]["findings"]


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    rng = np.random.default_rng(0)
    expected = {
        "entries": work_a_day(OUT / "data"),
        "dish.jpg": keep_picture("dish.jpg", dish_photo(Milk().watered(20), rng), "demo-photos"),
        "field.jpg": keep_picture("field.jpg", micrograph(Milk(), rng), "demo-micrographs"),
    }
    (OUT / "expected.json").write_bytes(msgspec.json.encode(expected))


if __name__ == "__main__":
    main()
