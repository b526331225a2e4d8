"""Simulated units with spectrometers that differ, taken through the steps of docs/fleet.md."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from edge.sim.calibration import TARGETS
from edge.sim.milk import milking, random_cow
from edge.sim.spectra import Spectrometer
from edge.unit.config import Routine
from fleet.control.accuracy import SAMPLES
from fleet.store import schema
from tests.support.broker import wait_until
from tests.support.fleet import rows, wait_confirmed

LABORATORY_SD = 0.02


class Sites:
    """The fleet's units at work, and their laboratory. Every delivery is drawn for audit."""

    def __init__(self, fleet, seed):
        self.fleet, self.rigs = fleet, {}
        self.shift_nm = dict.fromkeys(fleet.names, 0.0)  # of each spectrometer's wavelength scale
        self._rng, self._rounds = np.random.default_rng(seed), 0

    def __enter__(self):
        with ExitStack() as held:
            for number, name in enumerate(self.fleet.names, 1):
                seed = 0 if name == "master" else number
                settings = {"routine": Routine(audit_pct=100, stop_early=False), "seed": seed}
                unit = self.fleet.unit(name, optics=Spectrometer(seed), **settings)
                self.rigs[name] = held.enter_context(unit)
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception):
        self._held.close()

    def milk(self):
        return milking(random_cow(self._rng), self._rng)

    def measure(self, name, milk, **job):
        rig = self.rigs[name]

        def scan():
            seen = rig.optics.scan(milk, self._rng)
            axis = seen.wavelength_nm
            return replace(seen, values=np.interp(axis + self.shift_nm[name], axis, seen.values))

        return rig.deliver(scan, **job).entry

    def send_round(self, names):
        """The same ten milks are measured on each of these units, and by the laboratory."""
        self._rounds += 1
        milks = {f"R{self._rounds}-{number}": self.milk() for number in range(SAMPLES)}
        for name in names:
            for sample, milk in milks.items():
                self.measure(name, milk, purpose="calibration", sample=sample)
        self._report([("all", sample, milk) for sample, milk in milks.items()])

    def audit(self, names):
        """Ten deliveries at each of these units go to the laboratory."""
        milks = [(name, self.milk()) for name in names for _ in range(SAMPLES)]
        self._report([(name, self.measure(name, milk).sample, milk) for name, milk in milks])

    def adjust(self, *args):
        """The commands, once they are carried out and the hub has the health that follows."""
        commands = self.fleet.carry_out("adjust", *args)
        self.wait_reviewed()
        return commands

    def accept(self, names):
        """Those that fail each round of acceptance. After a failure, the manual has one more."""
        self.send_round(names)
        if not (failed := self.not_accepted(*names)):
            return [failed]
        self.adjust(*failed, "--last", 2 * SAMPLES)
        self.send_round(failed)
        return [failed, self.not_accepted(*failed)]

    def not_accepted(self, *names):
        found = self.fleet.objects("accept", *names, status=None)
        return sorted({row["unit"] for row in found if row["outcome"] != "accepted"})

    def wait_reviewed(self):
        for name, rig in self.rigs.items():
            wait_until(lambda: self._is_known(name, rig))  # noqa: B023
        c = schema.units.c
        due = c.reviewed.is_(None) | (c.reviewed < c.seen)
        wait_until(lambda: not rows(self.fleet.engine, schema.units, due))

    def _is_known(self, name, rig):
        wait_confirmed(rig)
        index, health = rig.unit.installed.index(), self.fleet.health(name)
        set_there = {c.target: (c.slope, c.offset) for c in index.corrections}
        in_use = {slot.name: slot.sha256 for slot in index.current.bundles}
        current = (health.corrections, health.bundles) == (set_there, in_use)
        with self.fleet.engine.connect() as db:
            scans = db.scalar(sa.select(sa.func.count()).where(schema.readings.c.unit == name))
        return current and scans == rig.unit.journal.count(kind="result")

    def _report(self, samples):
        lines = [",".join(["unit", "sample", *TARGETS])]
        for unit, sample, milk in samples:
            values = (getattr(milk, name) + self._rng.normal(0, LABORATORY_SD) for name in TARGETS)
            lines.append(",".join([unit, sample, *(f"{value:.2f}" for value in values)]))
        table = self.fleet.folder / "laboratory.csv"
        table.write_text("\n".join(lines))
        self.wait_reviewed()
        self.fleet.manage("lab", table)
        self.wait_reviewed()
