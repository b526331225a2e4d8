"""Delivery and installs under SIGKILL, against a real Mosquitto. It takes some minutes.

Run: python -m benchmarks.fleet_faults [delivery] [delivery-postgresql] [installs]
"""

import itertools
import sys
import tempfile
from pathlib import Path

from tests.support.chaos import kill_at_random, kill_installs
from tests.support.fleet import Fleet
from tests.support.postgres import Postgres


def delivery(folder, database=None):
    tally = kill_at_random(folder, database or folder / "hub.sqlite", 10_000, 100, seed=2027)
    print(f"killed: {dict(tally.kills)}; the broker's queue overflowed {tally.overflows} times")
    print(f"  the hub has {tally.results} of 10000 results, and its totals count {tally.totalled}")
    print(f"  missing, doubled or altered: {tally.wrong} (target 0)")


def delivery_postgresql(folder):
    with Postgres() as server:
        delivery(folder, server.new_database())


def installs(folder):
    with Fleet(folder, "a") as fleet:
        outcomes = kill_installs(fleet, itertools.count())
    print(f"killed at each of an install's {outcomes.total()} steps, the unit restarted with")
    print(f"  the old bundle {outcomes['old']} times and the new one {outcomes['new']} times,")
    print("  screened with it, and then finished the install")


RUNS = {"delivery": delivery, "delivery-postgresql": delivery_postgresql, "installs": installs}

if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            RUNS[name](Path(scratch))
