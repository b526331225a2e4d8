"""A result's size on the wire; and a month's backlog sent over TLS while the unit screens.

Run: python -m benchmarks.backlog
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from edge.core.messages import entry_message
from edge.sim.milk import Milk, milking, random_cow
from edge.sim.rig import Rig
from edge.uplink.service import Uplink
from tests.support.broker import wait_until
from tests.support.chaos import Process, stored
from tests.support.fleet import Fleet
from tests.support.traffic import record

BACKLOG = 10_000
_FRAMING = 8  # bytes of an MQTT 5 PUBLISH besides its topic and payload


def wire_size(folder):
    """With every assay and every optional field of a delivery, on a corrected spectrometer."""
    rng, sizes = np.random.default_rng(1), []
    bundles = ("demo-spectra", "demo-photos", "demo-micrographs")
    with Rig(folder, unit="kisumu-12", bundles=bundles, rules="demo", cameras=True) as rig:
        rig.unit.correct(rig.optics.serial, "fat_pct", offset=0.012)
        job = {"supplier": "0142", "quantity_kg": 23.4, "temperature_c": 20.5, "operator": "A. O."}
        while len(sizes) < 8:
            stamped = rig.deliver(milking(random_cow(rng), rng), **job)
            if stamped.entry.action == "accept" and not stamped.entry.audit:
                where, payload = entry_message(rig.config.unit, stamped)
                sizes.append(len(where) + len(payload) + _FRAMING)
    print(f"an accepted delivery's packet: {min(sizes)} to {max(sizes)} bytes (target under 1,000)")


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def screening_ms(rig):
    began = time.perf_counter()
    rig.deliver(Milk(), supplier="1")
    return (time.perf_counter() - began) * 1e3


def send_backlog(folder, config):
    with Rig(folder, unit="a", rules="demo") as rig:
        journal = rig.unit.journal
        with Uplink(rig.unit, config) as uplink:
            calm = [screening_ms(rig) for _ in range(50)]
            uplink.wait_sent(60)
        journal._db.execute("PRAGMA synchronous = OFF")
        for number in range(BACKLOG):
            last = journal.append(record(number)).seq
        journal._db.execute("PRAGMA synchronous = FULL")

        busy, memory, began = [], [resident_mb()], time.perf_counter()
        with Uplink(rig.unit, config) as uplink:
            while uplink.confirmed < last:
                busy.append(screening_ms(rig))
                memory.append(resident_mb())
                time.sleep(0.05)
    print(
        f"{BACKLOG} entries sent and confirmed in {time.perf_counter() - began:.1f} s (target 30)"
    )
    middle = memory[len(memory) // 2]
    print(f"  memory: {memory[0]:.0f} MB before, {middle:.0f} half way, {max(memory):.0f} at most")
    print(
        f"  {len(busy)} screenings meanwhile: median {statistics.median(busy):.0f} ms, "
        f"slowest {max(busy):.0f} ms; with no backlog {statistics.median(calm):.0f} ms",
        flush=True,
    )


def main(folder):
    wire_size(folder / "cameras")
    with Fleet(folder, "a") as fleet:
        with Process(send_backlog, folder / "a", fleet.uplink_config("a", settle_s=1)) as unit:
            wait_until(lambda: unit.status is not None, 300)
        assert unit.status == 0 and stored(fleet.engine) > BACKLOG


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
