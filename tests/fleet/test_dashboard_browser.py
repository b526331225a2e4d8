"""The dashboard in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import csv
import time
import zipfile
from urllib.parse import quote

import pytest
from flask import Flask

from edge.core.bundle import load_bundle
from edge.core.commands import Command, RollBack, SignedCommand
from edge.core.finding import Finding
from edge.core.messages import Report, topic
from edge.core.record import LabResult, Override
from edge.panel.web import serving
from edge.sim.milk import Milk
from edge.uplink.link import Link
from fleet.control.keyring import Keyring
from fleet.control.plans import sign
from fleet.dashboard.app import serve_dashboard
from fleet.store import logins, schema
from fleet.store.database import open_database, writing
from fleet.store.units import raise_alert
from tests.support import dashboard as story
from tests.support.broker import wait_until
from tests.support.browser import (
    PHONE,
    chromium,
    download,
    expect,
    follow,
    overflows_sideways,
    page,
    press,
    send_file,
)
from tests.support.dashboard import hear, said
from tests.support.fleet import Fleet, bundle_variant, rows, wait_confirmed
from tests.support.traffic import heartbeat, message, record

MARKUP = """=1+1"'><img src=x onerror=alert(1)>{{7*7}}%_;--"""


@pytest.fixture
def hub(tmp_path):
    """The database, and the address of its dashboard."""
    with (
        open_database(tmp_path / "hub.sqlite") as engine,
        serve_dashboard(engine, "127.0.0.1", 0) as url,
    ):
        yield engine, url


def test_a_managers_morning_on_a_phone(page, hub, tmp_path):
    engine, url = hub
    story.fill_month(engine)
    with writing(engine) as db:
        logins.set_password(db, "manager", "correct horse")
    page.set_viewport_size(PHONE)

    def arrive(heading):
        expect(page.locator("h1")).to_contain_text(heading)
        page.wait_for_load_state()
        assert not overflows_sideways(page), heading

    page.goto(url)
    page.get_by_label("Name").fill("manager")
    page.get_by_label("Password").fill("correct horse")
    press(page, "Log in")
    arrive("The fleet")
    follow(page, story.DRIFTING)
    arrive(story.DRIFTING)
    expect(page.get_by_role("img", name="Fat of the check sample", exact=True)).to_be_visible()
    press(page, "Dismiss")
    expect(page.locator("#concerns li")).to_have_count(1)

    follow(page, "Valley")
    arrive("Valley")
    follow(page, "007")
    arrive("Supplier 007 at Valley")
    follow(page, "Their records")
    page.get_by_label("Verdict").select_option("fail")
    press(page, "Search")
    expect(page.locator("#records tbody tr")).to_have_count(10)
    arrive("Records")
    with download(page, "Export as CSV", tmp_path).open(encoding="utf-8-sig") as file:
        failed = list(csv.DictReader(file))
    assert [(row["unit"], row["supplier"]) for row in failed] == [story.WATERING] * 10
    sample = failed[0]["sample"]
    follow(page, sample)
    arrive(sample)
    expect(page.get_by_role("img", name="Reflectance by wavelength")).to_be_visible()

    follow(page, "Laboratory")
    results = f"sample,added water\n{sample},21\n".encode()
    send_file(page, "Table of results", "lab.csv", results, "Upload")
    expect(page.get_by_role("status")).to_have_text("Results matched to records: 1.")
    arrive("Laboratory")
    with page.expect_download() as started:
        press(page, "Download")
    assert sample in zipfile.ZipFile(started.value.path()).read("simulated-spectra.csv").decode()
    for name in "Drift", "Commands":
        follow(page, name)
        arrive(name)
    press(page, "Log out")
    page.goto(url)
    expect(page.get_by_label("Password")).to_be_visible()


def test_what_a_real_unit_refuses_is_shown_with_the_reason(page, tmp_path):
    with (
        Fleet(tmp_path, "a") as fleet,
        fleet.unit("a", {"readings": "all"}) as rig,
        Link(fleet.access("hubs/spare"), "") as link,
        serve_dashboard(fleet.engine, "127.0.0.1", 0) as url,
    ):
        sample = rig.deliver(Milk()).entry.sample
        wait_confirmed(rig)
        (carried_out,) = fleet.carry_out("self-test", "a")
        fleet.carry_out(
            "install", bundle_variant(tmp_path, "x", instrument="nirscan"), "--unit", "a"
        )
        key, now = Keyring(fleet.keys).signing_key(), time.time()
        genuine, late = (
            sign(key, Command("c", "a", now - 99, now + s, RollBack())) for s in (999, -1)
        )
        altered = SignedCommand(
            genuine.command.replace("roll-back", "self-test"), genuine.signature
        )
        for command in SignedCommand(genuine.command), altered, late, carried_out.signed:
            link.publish(topic("a", "to/command"), command)
        wait_until(lambda: len(rows(fleet.engine, schema.refusals)) == 4)
        wait_until(lambda: rows(fleet.engine, schema.readings))

        page.goto(f"{url}commands")
        for reason in "unsigned", "altered", "expired", "replayed", "nirscan":
            expect(page.locator("#refused tr", has_text=reason)).to_contain_text("Refused")
        follow(page, "Units")
        expect(page.locator("#units")).to_contain_text("It refused a command")
        follow(page, "Records")
        follow(page, sample)
        expect(page.locator(".heading")).to_contain_text("Simulated")
        expect(page.locator("#readings polyline").first).to_be_visible()
        expect(page.locator(".facts")).to_contain_text(load_bundle("demo-spectra").manifest.name)


def test_users_text_stays_text(page, hub, tmp_path):
    engine, url = hub
    fields = dict.fromkeys(["sample", "delivery", "supplier", "operator", "milk", "rules"], MARKUP)
    entry = record(1, reasons=[MARKUP], findings={MARKUP: Finding(MARKUP)}, **fields)
    entries = [entry, LabResult(MARKUP, {MARKUP: MARKUP}), Override(MARKUP, "hold", MARKUP, MARKUP)]
    hear(
        engine,
        *(message("a", seq, each, at=time.time()) for seq, each in enumerate(entries, 1)),
        heartbeat("a", 3, site=MARKUP, fault=MARKUP, bundles={MARKUP: MARKUP}),
        said("a", "report", Report(MARKUP, "digest", "refused", MARKUP)),
        (f"lactoscreen/v1/{MARKUP}/result", b"{}", False),
    )
    typed = quote(MARKUP, safe="")
    paths = ["", "units/a", "milk", f"milk?site={typed}", f"milk?supplier={typed}", "drift"]
    paths += [f"records?sample={typed}", "records/1", "laboratory", "commands", "set-aside"]

    for path in paths:
        page.goto(url + path)
        assert MARKUP in page.locator("main").inner_text(), path
        assert page.locator("main img").count() == 0, path
    page.goto(f"{url}records?supplier={typed}")
    expect(page.get_by_label("Supplier")).to_have_value(MARKUP)
    with download(page, "Export as CSV", tmp_path).open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert row["supplier"] == f"'{MARKUP}"
    assert not [cell for cell in row.values() if cell.startswith("=")]


def test_a_page_of_another_site_cannot_operate_it(page, hub):
    engine, url = hub
    hear(engine, heartbeat("a", 0))
    with writing(engine) as db:
        raise_alert(db, "a", "hub", "cloned", "Two entries came as one.")
    other = Flask("other")
    form = (
        f'<form method="post" action="{url}units/a/dismiss"><button name="code" value="cloned">Go'
    )
    other.add_url_rule("/", view_func=lambda: form)

    with serving(other, "127.0.0.1", 0) as other_url:
        page.goto(other_url)
        read = page.evaluate(
            "url => fetch(url).then(r => r.text(), () => null)", f"{url}records.csv"
        )
        press(page, "Go")
        expect(page.get_by_role("alert")).to_contain_text("another site")

    assert read is None and rows(engine, schema.alerts)
