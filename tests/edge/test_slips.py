"""ESC/POS slips, as a printer on a socket or a pseudo-terminal receives them."""

import os
import socket
import tty
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge.core.errors import DeviceError
from edge.core.finding import Finding
from edge.core.record import Record
from edge.panel import escpos
from edge.panel.slip import Line, delivery_slip
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.deliveries import Delivery
from tests.support.needs import need_program
from tests.support.panel import SUPPLIERS, client_of, submit, upload

CUT = b"\x1bd\x04\x1dV\x01"


@pytest.fixture(autouse=True)
def fonts():
    need_program("fc-match")


def printed_dots(job, width):
    """The job must be a reset, pictures and a cut, and nothing else."""
    assert job.startswith(b"\x1b@") and job.endswith(CUT)
    job, dots = job[2 : -len(CUT)], b""
    while job:
        assert job[:6] == b"\x1dv0\x00" + (width // 8).to_bytes(2, "little")
        end = 8 + width // 8 * int.from_bytes(job[6:8], "little")
        dots, job = dots + job[8:end], job[end:]
    return dots


def test_each_delivery_is_printed_and_a_dead_printer_loses_none(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as printer, Rig(tmp_path, rules="demo") as rig:
        printer.settimeout(60)
        address = f"tcp://127.0.0.1:{printer.getsockname()[1]}"
        client = client_of(rig, printer=address, print_every_slip=True)
        upload(client, "/suppliers/import", SUPPLIERS)
        rig.dish = Milk()

        def received():
            with printer.accept()[0] as link:
                return printed_dots(link.makefile("rb").read(), 384)

        record = submit(client, rig, "/deliveries", supplier="012", quantity_kg="8").entry
        slip = received()
        client.post(f"/deliveries/{record.delivery}/slip")
        assert any(slip) and received() == slip
        client.post("/shift/slip")
        assert received() != slip

        printer.close()
        assert submit(client, rig, "/deliveries", supplier="007").entry.verdict == "pass"
        rig.wait_for(lambda status: "printer" in status.alerts)
        assert client.post("/shift/slip").status_code == 503


def test_a_slip_names_no_adulterant_that_was_not_detected():
    def lines(water):
        findings = {"fat_pct": Finding(0.1, 0.0, 0.2), "added_water_pct": water}
        delivery = Delivery("d", 0, Record("d", "pass", [], findings, "accept"), 1)
        return {line.text: line.value for line in delivery_slip("Dairy", delivery, None)}

    honest = lines(Finding(2, 0, 9))
    assert honest["Fat"] == "0.10 %" and "Added water" not in honest
    assert lines(Finding(20, 13, 27))["Added water"] == "20 %"


def test_a_name_is_drawn_and_never_sent_as_commands():
    lines = [Line("\x1bp\x00 सीता देवी", "محمد"), Line("牛" * 80), Line("x", "y" * 80)]
    printer, port = os.openpty()
    tty.setraw(port)
    with ThreadPoolExecutor() as pool:
        printing = pool.submit(escpos.print_slip, lines, os.ttyname(port), 576)
        job = b""
        while not job.endswith(CUT):
            job += os.read(printer, 4096)
        printing.result()
    os.close(printer)
    os.close(port)
    assert printed_dots(job, 576) == escpos.draw(lines, 576).tobytes()
    assert escpos.draw([Line("सीता")], 384) != escpos.draw([Line("गीता")], 384)


def test_a_printer_that_takes_nothing_is_reported(monkeypatch):
    monkeypatch.setattr(escpos, "TIMEOUT_S", 0.05)
    printer, port = os.openpty()
    with pytest.raises(DeviceError, match="paper and cable"):
        escpos.print_slip([Line("x")] * 200, os.ttyname(port), 576)
    os.close(printer)
    os.close(port)
