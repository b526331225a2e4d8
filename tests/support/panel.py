"""A simulated unit with its panel, for a browser or for Flask's test client."""

import csv
import io
import re
from contextlib import contextmanager
from html import unescape

from edge.panel.app import create_app, serve_panel
from edge.sim.rig import Rig
from edge.store.shifts import Shift, shift_start
from edge.unit.panel_config import PanelConfig

SUPPLIERS = "supplier,name,milk\n007,Amina Yusuf,cow\n012,सीता देवी,cow\n031,محمد علي,buffalo\n"


@contextmanager
def served(folder, **settings):
    """The rig, and the address of its panel."""
    with Rig(folder, **settings) as rig, serve_panel(rig.unit, PanelConfig(port=0)) as url:
        yield rig, url


def client_of(rig, **settings):
    return create_app(rig.unit, PanelConfig(**settings)).test_client()


def upload(client, path, text, name="table.csv"):
    file = (io.BytesIO(text.encode()), name)
    return client.post(path, data={"file": file}, follow_redirects=True)


def submit(client, rig, path, **fields):
    """Post a form that starts a test, and wait until the unit has finished it."""
    response = client.post(path, data=fields)
    assert response.status_code == 302, words_of(response)
    return rig.wait_for(lambda status: status.job is None).result


def exported(client, path="/shift/deliveries.csv"):
    text = client.get(path).data.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def this_shift(journal):
    return Shift(journal, shift_start(journal))


def words_of(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())
