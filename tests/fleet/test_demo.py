import itertools
import json
import re
import signal
import subprocess
import urllib.request

import pytest

from fleet.demo.deliveries import deliveries
from tests.support.broker import Broker, free_port, wait_until
from tests.support.command import COMMAND, lactoscreen, objects
from tests.support.needs import need_program


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def subscribe(broker):
    """A function that gives the results that mosquitto_sub has had since this call."""
    command = [need_program("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1"]
    command += ["-c", "-i", "watcher", "-t", "lactoscreen/v1/+/result"]
    subprocess.run([*command, "-E"], check=True, timeout=30)

    def received():
        done = subprocess.run([*command, "-W", "2"], capture_output=True, timeout=30, check=False)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return received


def test_the_first_eight_deliveries_show_each_fraud():
    shown = lactoscreen("demo", "--samples", 8).stdout

    told = dict(re.findall(r"brings (.*)\n((?:  .*\n)+)", shown))
    assert "PASS" in told["honest milk"]
    assert "Suspected adulteration: added water" in told["25 % added water"]
    assert "Suspected adulteration: fat removed" in told["two thirds of the fat skimmed off"]
    assert "REFER" in told["centrifuged milk"] and "centrifuged is yes" in told["centrifuged milk"]
    assert "INVALID" in told["an empty dish"]
    assert shown.count("Received from the broker") == 8


def test_a_real_broker_gets_each_record_once(broker, tmp_path):
    received = subscribe(broker)

    records = objects("demo", "--samples", 20, "--broker", broker.url, "--data-dir", tmp_path / "d")

    messages = received()
    assert len(records) == 20 and all(record["simulated"] for record in records)
    assert [(m["sample"], m["verdict"], m["findings"]) for m in messages] == [
        (r["sample"], r["verdict"], r["findings"]) for r in records
    ]
    truths = [delivery.truth for delivery in itertools.islice(deliveries(0), 20)]
    honest = [r for r, truth in zip(records, truths, strict=True) if truth == "honest milk"]
    assert {record["action"] for record in honest} == {"accept"}
    assert len({(m["unit"], m["journal"], m["seq"]) for m in messages}) == 20


def test_records_wait_for_a_broker_that_is_down(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    records = objects("demo", "--samples", 20, "--broker", f"mqtt://127.0.0.1:{free_port()}")
    received = subscribe(broker)

    for _ in range(2):
        assert objects("demo", "--samples", 0, "--broker", broker.url) == []

    assert [message["sample"] for message in received()] == [record["sample"] for record in records]


def test_without_a_count_it_serves_the_panel_and_a_fleet():
    def page(url):
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.read().decode()

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "demo"], text=True, **pipes) as demo:
        try:
            urls = (found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            panel, dashboard = next(urls), next(urls)
            assert "imulated" in page(panel)
            wait_until(lambda: all(f"demo-{number}" in page(dashboard) for number in (1, 2, 3)))
        finally:
            demo.send_signal(signal.SIGINT)
            _shown, warnings = demo.communicate(timeout=60)
    assert demo.returncode == 0 and "ignored" not in warnings
