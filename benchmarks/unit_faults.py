"""A simulated unit killed 200 times, then on a real file system that is full or read-only.

Run: python -m benchmarks.unit_faults
The second part mounts a small tmpfs in a mount namespace of its own, which needs no root.
"""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.schema import StorageError
from edge.unit.config import Routine
from tests.support.unit import alerts, kill_at_random


def deliver_until_refused(rig, most):
    shown = []
    try:
        while len(shown) < most:
            shown.append(rig.deliver(Milk()))
    except StorageError as error:
        return shown, error.code
    return shown, "none"


def recover(rig):
    rig.wait_for(lambda status: status.state in ("ready", "result") or rig.clock.skip(5))
    verdict = rig.deliver(Milk()).entry.verdict
    raised = sorted({code for code, _cleared in alerts(rig.unit.journal)})
    print(f"    mended, with no restart: next verdict {verdict}; alerts journalled {raised}")


def small_card(card):
    def mount(options):
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", card], check=True)

    mount("size=12m")
    settings = {"rules": "demo", "routine": Routine(audit_pct=0, disk_reserve_mb=2)}
    with Rig(card / "data", **settings) as rig:
        shown, fault = deliver_until_refused(rig, 2000)
        with_readings = sum(bool(rig.unit.journal.raw(stamped.seq)) for stamped in shown)
        print(f"  12 MB card: {len(shown)} records, {with_readings} with readings; fault {fault}")
        with suppress(OSError), open(card / "filler", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        more, fault = deliver_until_refused(rig, 20_000)
        lost = sum(rig.unit.journal.get(s.seq).entry.sample != s.entry.sample for s in shown + more)
        print(f"  filled by another file: {len(more)} more records, {lost} lost; fault {fault}")
        mount("remount,size=24m")
        recover(rig)

    mount("remount,ro")
    with Rig(card / "data", bundles=[]) as rig:
        shown, fault = deliver_until_refused(rig, 1)
        said = list(rig.unit.health().alerts)
        print(f"  started read-only: {len(shown)} verdicts; fault {fault}; alerts in health {said}")
        mount("remount,rw")
        recover(rig)


def main():
    with tempfile.TemporaryDirectory() as folder:
        shown, lost = kill_at_random(Path(folder), kills=200, seed=2027)
        print(
            f"200 SIGKILLs: {len(lost)} of {len(shown)} shown verdicts lost (target 0)", flush=True
        )
    with tempfile.TemporaryDirectory() as folder:
        inside = [sys.executable, "-m", __spec__.name, folder]
        subprocess.run(["unshare", "--map-root-user", "--mount", *inside], check=True)


if __name__ == "__main__":
    small_card(Path(sys.argv[1])) if sys.argv[1:] else main()
