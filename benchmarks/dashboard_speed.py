"""How long each dashboard page takes over HTTP, with a year of 1,000 simulated units stored.

Run: python -m benchmarks.dashboard_speed [--results N] [--database FILE|URL | --postgresql]

Filling 5 million results takes a few minutes and 5 GB. A --database is filled only if it is
empty, and is kept. The exit status is 1 if any answer took longer than the limit.
"""

import argparse
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import sqlalchemy as sa

from benchmarks.dashboard_fill import fill, unit_name
from fleet.dashboard import wording
from fleet.dashboard.app import serve_dashboard
from fleet.store.database import open_database
from fleet.store.schema import DAY_S, entries
from tests.support.postgres import Postgres

LIMIT_MS = 300
REPEATS = 5


def pages(newest_s):
    unit, site = unit_name(3), "Site+1"
    today = int(newest_s // DAY_S)
    until, long_ago = wording.day(today), wording.day(today - 300)
    return [
        f"?until={until}",
        f"?until={until}&page=9",
        f"units/{unit_name(0)}?until={until}",
        f"units/{unit}?days=365&until={until}",
        f"milk?until={until}",
        f"milk?days=365&until={until}",
        f"milk?site={site}&days=365&until={until}",
        f"milk?site={site}&supplier=007&days=365&until={until}",
        "milk?supplier=007",
        f"drift?until={until}",
        "records",
        f"records?until={long_ago}",
        f"records?site={site}",
        f"records?site={site}&supplier=007&verdict=fail",
        f"records?unit={unit}&purpose=check",
        "records?supplier=007",
        "records?verdict=fail",
        "records?purpose=check&verdict=refer",
        "records?sample=s1234",
        # Nothing fits these, so they look as far as a page ever does.
        f"records?site={site}&verdict=measured",
        f"records?site={site}&purpose=check&verdict=measured",
        f"records?site={site}&verdict=measured&from={long_ago}&until={until}",
        f"records?unit={unit}&purpose=check&verdict=measured&from={long_ago}&until={until}",
        f"records?supplier=007&verdict=measured&from={long_ago}&until={until}",
        "records?purpose=inspection",
        "records/1",
        f"records.csv?unit={unit}&from={wording.day(today - 30)}",
        "laboratory",
        "commands",
        "set-aside",
    ]


def answer_ms(url):
    """Wall-clock time, and this process's CPU time, which leaves out a PostgreSQL server's."""
    start = time.perf_counter(), time.process_time()
    with urllib.request.urlopen(url) as response:
        response.read()
    return 1e3 * (time.perf_counter() - start[0]), 1e3 * (time.process_time() - start[1])


def measure(engine):
    with engine.connect() as db:
        count, newest_s = (db.scalar(sa.select(sa.func.max(entries.c[c]))) for c in ("id", "time"))
    print(f"{count:,} simulated results in {engine.dialect.name}. Milliseconds:")
    print(f"{'first':>7} {'median':>7} {'CPU':>7}  page")
    slowest = 0
    with serve_dashboard(engine, "127.0.0.1", 0) as url:
        for page in pages(newest_s):
            wall, cpu = zip(*(answer_ms(url + page) for _ in range(REPEATS)), strict=True)
            print(f"{wall[0]:7.0f} {median(wall):7.0f} {median(cpu):7.0f}  /{page}")
            slowest = max(slowest, *wall)
    print(f"slowest answer {slowest:.0f} ms, limit {LIMIT_MS} ms: {slowest / LIMIT_MS:.2f} of it")
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=5_000_000)
    parser.add_argument("--units", type=int, default=1000)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--database", metavar="FILE|URL", help="fill it once, and use it again")
    where.add_argument("--postgresql", action="store_true", help="start a server for this run")
    options = parser.parse_args()
    with ExitStack() as held:
        if options.postgresql:
            database = held.enter_context(Postgres()).new_database()
        else:
            database = options.database or Path(
                held.enter_context(tempfile.TemporaryDirectory()), "hub"
            )
        with open_database(database) as engine:
            with engine.connect() as db:
                empty = db.scalar(sa.select(entries.c.id).limit(1)) is None
            if empty:
                fill(engine, options.results, options.units)
        with open_database(database) as engine:
            raise SystemExit(measure(engine) > LIMIT_MS)


if __name__ == "__main__":
    main()
