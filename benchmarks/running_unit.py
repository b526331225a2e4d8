"""`lactoscreen run` with all three assays, worked through its panel: start, speed, memory, rest.

Run: python -m benchmarks.running_unit [--samples 10000] [--pictures-every N] [--field-px PX]

The drivers are the real ones, on an emulated NeoSpectra and two stand-in Picamera2 cameras, and
results go to Mosquitto. The milk is simulated. The journal is in the temporary folder.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.sim.dish import dish_photo
from edge.sim.micrograph import micrograph
from edge.sim.milk import Milk, milking
from edge.sim.neospectra import NeoSpectraEmulator
from edge.sim.spectra import Spectrometer
from tests.support.broker import Broker
from tests.support.command import COMMAND, lactoscreen
from tests.support.instruments import STANDINS

CONFIG = """
unit = "bench"
data_dir = "data"
simulated = true
spectrometer.url = "{spectrometer}"
uplink.broker = "{broker}"
panel.port = 0
routine = {{ warm_up_interval_s = 0, move_s = {move_s}, disk_reserve_mb = {reserve_mb} }}
"""
CAMERA = """
[{part}]
driver = "picamera2"
device = 0
width = {width}
height = {height}
exposure_us = 8000
gain = 1
colour_gains = [1.8, 1.6]
"""
JOURNAL_MB = 1000  # beyond which the unit must prune its raw readings
IDLE_S, STARTS, TIMED = 10, 3, 15


class Bench:
    """A unit's folder, its instruments and its operator."""

    def __init__(self, folder, broker, field_px):
        self.folder, self.broker = folder, broker
        self.rng, self.optics, self.tile = np.random.default_rng(0), Spectrometer(), True
        self.spectrometer = NeoSpectraEmulator(self.window, serial=self.optics.serial)
        photo, field = dish_photo(Milk(), self.rng), micrograph(Milk(), self.rng, side_px=field_px)
        self.cameras = ""
        for part, picture in ("dish_camera", photo), ("microscope", field):
            height, width = picture.pixels.shape[:2]
            np.save(folder / f"{width}x{height}.npy", picture.pixels)
            self.cameras += CAMERA.format(part=part, width=width, height=height)
        self.cameras += f"pixel_um = {field.pixel_um}"
        for name in ("picamera2.py", "scene.py"):
            shutil.copy(STANDINS / "camera" / name, folder)
        self.config = folder / "unit.toml"
        self.configure(0)
        install = ["install", "--config", self.config]
        lactoscreen(*install, "demo-spectra", "--rules", "demo")
        lactoscreen(*install, "demo-photos", "demo-micrographs", "--milk", "cow")

    def window(self):
        if self.tile:
            return self.optics.white(self.rng)
        return self.optics.scan(milking(Milk(), np.random.default_rng(self.number)), self.rng)

    def configure(self, move_s):
        reserve_mb = max(0, (shutil.disk_usage(self.folder).free >> 20) - JOURNAL_MB)
        addresses = {"spectrometer": self.spectrometer.url, "broker": self.broker}
        text = CONFIG.format(**addresses, move_s=move_s, reserve_mb=reserve_mb)
        self.config.write_text(text + self.cameras)

    @contextmanager
    def running(self, move_s):
        """Gives the seconds until the unit, with everything loaded, asked for the white tile."""
        self.configure(move_s)
        scene = {"PYTHONPATH": str(self.folder), "SCENE": str(self.folder)}
        command, start = [*COMMAND, "run", "--config", self.config], time.monotonic()
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | scene
        ) as self.unit:
            try:
                self.panel = self.until("panel: ").split()[1]
                self.until("warm-up: ")
                ready_s = time.monotonic() - start
                self.tile = True
                self.page("unit/proceed", {})
                self.until("ready")
                self.tile = False
                yield ready_s
            finally:
                self.unit.terminate()

    def until(self, start):
        """Do as the unit's log asks, up to the line that starts so."""
        while not (line := self.unit.stderr.readline()).startswith(start):
            if not line or line.startswith("fault"):
                raise SystemExit(f"the unit has failed: {line}")
            if ": Put " in line:
                self.tile = "tile" in line
                self.page("unit/proceed", {})
        return line

    def page(self, path, form=None):
        body = None if form is None else urllib.parse.urlencode(form).encode()
        request = urllib.request.Request(self.panel + path, body, {"X-Posted-By-Script": "1"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()

    def deliver(self, number, *, pictures=True):
        """Milliseconds from the last picture until the verdict was stored, and until its page."""
        self.number = number
        milk = "cow" if pictures else "mixed"
        self.page("deliveries", {"supplier": number % 200, "milk": milk, "quantity_kg": 10})
        self.invalid = "invalid" in self.until("record ")
        stored = time.monotonic()
        while b"/unit/cancel" in self.page("deliveries"):  # the page of a test under way
            time.sleep(0.001)
        return 1000 * (np.array([stored, time.monotonic()]) - self.last_reading())

    def last_reading(self):
        return float((self.folder / "exposed").read_text())

    def processes(self):
        tasks = Path(f"/proc/{self.unit.pid}/task").glob("*/children")
        return [self.unit.pid, *(pid for task in tasks for pid in task.read_text().split())]

    def memory_mb(self, field="VmRSS"):
        """The unit's process, and the memory that its cameras' processes do not share with it."""

        def status(pid, key):
            text = Path(f"/proc/{pid}/status").read_text()
            return int(text.split(f"{key}:")[1].split()[0]) / 1024

        unit, *cameras = self.processes()
        return status(unit, field), sum(status(pid, "RssAnon") for pid in cameras)

    def cpu_s(self):
        threads = (t for pid in self.processes() for t in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def speed(bench):
    starts = []
    for _ in range(STARTS - 1):
        with bench.running(0) as ready_s:
            starts.append(ready_s)
    with bench.running(0.1) as ready_s:
        print(f"ready in {np.median([*starts, ready_s]):.2f} s (target 1.5), before the warm-up")
        stored, shown = np.transpose([bench.deliver(number) for number in range(TIMED + 1)][1:])
        print(
            f"last reading to verdict stored {np.median(stored):.1f} ms, to its page "
            f"{np.median(shown):.1f} ms; worst of {TIMED} {shown.max():.1f} ms (target 50)"
        )
        time.sleep(1)
        before = bench.cpu_s()
        time.sleep(IDLE_S)
        print(f"idle: {(bench.cpu_s() - before) / IDLE_S:.2%} of one core (target under 1 %)")


def growth(bench, samples, pictures_every):
    with bench.running(0):
        invalid = 0
        for number in range(samples):
            bench.deliver(number, pictures=number % pictures_every == 0)
            invalid += bench.invalid
            if (number + 1) % max(1, samples // 5) == 0:
                unit, cameras = bench.memory_mb()
                print(f"after {number + 1} samples: {unit:.1f} MB, and cameras {cameras:.1f} MB")
        peak = sum(bench.memory_mb("VmHWM"))
        print(f"peak, with the cameras: {peak:.0f} MB (target under 200); {invalid} were invalid")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--pictures-every", type=int, default=1, help="the rest get only scans")
    parser.add_argument("--field-px", type=int, default=608, help="the side of a micrograph")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        bench = Bench(Path(folder), broker.url, options.field_px)
        with bench.spectrometer:
            speed(bench)
            growth(bench, options.samples, options.pictures_every)


if __name__ == "__main__":
    main()
