"""Each page and export of the panel, on a journal of 100,000 deliveries from 5,000 suppliers.

Run: python -m benchmarks.panel_speed
It prints CPU time, for the first request and for the best of those after it.
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge.core.record import Override, ShiftEnd
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import FILE
from edge.store.schema import KEYS
from tests.support.panel import client_of, submit, upload

DELIVERIES, SUPPLIERS, IN_A_SHIFT = 100_000, 5_000, 250


def entries(record):
    """Each with its delivery's number. One delivery in fifty is retested and overridden."""
    for number in range(DELIVERIES):
        if number % IN_A_SHIFT == 0:
            yield number, ShiftEnd()
        name = f"d{number}"
        test = replace(record, sample=name, delivery=name, supplier=f"{number % SUPPLIERS:04d}")
        yield number, test
        if number % 50 == 0:
            yield number, test
            yield number, Override(name, "hold", "Disputed", "Operator 1")


def fill(folder, record):
    """Two shifts a day up to now, in one transaction: the journal would sync 100,000 times."""
    now, step_s = time.time(), 43200 / IN_A_SHIFT
    rows = (
        (
            now - (DELIVERIES - number) * step_s,
            msgspec.json.encode(entry),
            entry.__struct_config__.tag,
            *(getattr(entry, key, None) for key in KEYS[1:]),
        )
        for number, entry in entries(record)
    )
    insert = f"INSERT INTO entries VALUES (NULL, '', ?, '', 0, 1, ?{', ?' * len(KEYS)})"
    with closing(sqlite3.connect(folder / FILE)) as db, db:
        db.executemany(insert, rows)


def show(title, request):
    taken = []
    while len(taken) < 2 or (len(taken) < 5 and sum(taken) < 1):
        began = time.process_time()
        response = request()
        size = len(response.data)
        taken.append(time.process_time() - began)
        assert response.status_code < 400, title
    first, again = 1000 * taken[0], 1000 * min(taken[1:])
    print(f"{title:38}{first:8.1f} ms{again:8.1f} ms{size / 1000:10.1f} kB", flush=True)


def main(folder):
    with Rig(folder, rules="demo") as rig:
        client, rig.dish = client_of(rig), Milk()
        case = {"inspector": "I", "place": "P", "confirmed": "on", "time": "2030-01-01T10:00"}
        client.post("/cases", data=case)
        for number in range(5):
            submit(client, rig, "/unit/check", lot="UHT")
            submit(client, rig, "/cases/C1/samples", seal=f"S{number}")
            submit(client, rig, "/calibration", sample=f"L{number + 1}")
        record = rig.deliver(Milk(), supplier="0001", quantity_kg=9.5).entry
    fill(folder, record)

    today = time.strftime("%Y-%m-%d")
    fortnight = time.strftime("%Y-%m-%d", time.localtime(time.time() - 13 * 86400))
    table = "supplier,name,milk\n" + "".join(f"{n:04d},Farm {n},cow\n" for n in range(SUPPLIERS))
    print(f"{'':38}{'first':>11}{'again':>11}")
    with Rig(folder, rules="demo") as rig:
        client = client_of(rig)
        show("import the suppliers", lambda: upload(client, "/suppliers/import", table))
        for typed in ("0042", "farm 4"):
            form = {"supplier": typed}
            show(f"type {typed}", lambda form=form: client.post("/deliveries/arm", data=form))
        for path in (
            *("/deliveries", "/deliveries/d50", "/shift", "/shift/deliveries.csv"),
            *("/suppliers", "/suppliers?find=4999", "/suppliers/suppliers.csv"),
            *("/cases", "/cases/C1", "/cases/C1/report", "/cases/C1/evidence"),
            *("/calibration", "/calibration/train", "/calibration/readings.zip", "/unit"),
        ):
            show(path, lambda path=path: client.get(path))
        for title, first in (("14 days as CSV", fortnight), ("all as CSV", "2000-01-01")):
            path = f"/shift/period.csv?first={first}&last={today}"
            show(title, lambda path=path: client.get(path))

    with closing(sqlite3.connect(folder / FILE)) as db, db:
        db.execute("DELETE FROM entries WHERE kind = 'shift'")
    with Rig(folder, rules="demo") as rig:
        client = client_of(rig)
        show("/shift, if no shift was ever ended", lambda: client.get("/shift"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
