"""The panel in Chromium, on a simulated unit, from the first press to the last."""

# ruff: noqa: F401, F811 (fixtures are imported)

import csv
import hashlib
import re
import time
import zipfile

import numpy as np
import pytest
from flask import Flask

from edge.instruments.config import PinsConfig
from edge.panel.web import serving
from edge.sim.milk import Milk, milking, random_cow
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
from tests.support.command import lactoscreen, objects
from tests.support.panel import SUPPLIERS, served, this_shift


def deliver(page, rig, milk, supplier, kg):
    rig.dish = milk
    page.get_by_label("Supplier").fill(supplier)
    page.get_by_label("Quantity").fill(kg)
    press(page, "Test")
    expect(page.locator(".verdict")).to_contain_text(supplier)
    return page.locator(".verdict h1")


def scan_barcode(page, code):
    """Keys 5 ms apart by their own clock, however busy this machine is."""
    session, began = page.context.new_cdp_session(page), time.time()
    for number, text in enumerate(code + "\r"):
        key = {"key": "Enter" if text == "\r" else text, "timestamp": began + number / 200}
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": text, **key})
        session.send("Input.dispatchKeyEvent", {"type": "keyUp", **key})


def tap_keys(page, label, *keys):
    if label:
        page.get_by_label(label).tap()
    for key in keys:
        page.locator("#keys kbd:visible").get_by_text(key, exact=True).tap()


def test_a_shift_from_supplier_to_slip_to_totals(page, tmp_path):
    with served(tmp_path / "unit", rules="demo") as (rig, url):
        page.add_init_script("window.print = () => (document.title = 'printed')")
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        follow(page, "Suppliers")
        send_file(page, "A table", "suppliers.csv", SUPPLIERS.encode(), "Import")
        expect(page.get_by_role("status")).to_have_text("Suppliers imported: 3")

        follow(page, "007 Amina Yusuf")
        expect(page.locator("#supplier-name")).to_have_text("Amina Yusuf · Cow")
        expect(page.locator(".preparation:visible")).to_contain_text("Fill the dish")
        expect(deliver(page, rig, Milk(), "007", "10,0")).to_have_text("Pass Accepted")

        follow(page, "Suppliers")
        follow(page, "007 Amina Yusuf")  # the wrong one
        page.get_by_label("Supplier").clear()
        rig.dish = Milk(fat_pct=5)
        tap_keys(page, "Supplier", "1", "2")
        page.get_by_role("button", name="012 सीता देवी").tap()
        tap_keys(page, None, "3", "1", "⌫", "0")
        page.get_by_role("button", name="Test", exact=True).tap()
        expect(page.locator(".verdict")).to_contain_text("012 सीता देवी · 30.00 kg")

        page.get_by_label("Supplier").fill("7")
        press(page, "Test")
        expect(page.locator("#refusal")).to_contain_text("There is no supplier 7")
        expect(page.get_by_label("Supplier")).to_have_value("7")

        expect(deliver(page, rig, Milk().watered(30), "007", "5")).to_have_text("Fail Rejected")
        expect(page.locator(".reason").first).to_contain_text("added water")
        assert page.locator("html").evaluate("root => root.scrollHeight") <= 480
        with page.expect_navigation():
            press(page, "Retest")
        follow(page, "Override")
        expect(page.locator(".slip")).to_contain_text("Tests 2")
        page.get_by_label("Decision").select_option("Hold")
        tap_keys(page, "Operator", "j", "o", "OK")
        page.get_by_label("Reason").fill("<b>Disputed</b>")
        press(page, "Record the decision")
        expect(page.locator(".slip")).to_contain_text("Decided by Jo: <b>Disputed</b>")
        follow(page, "Next delivery")
        expect(page.locator(".verdict h1")).to_have_text("Held Verdict: Fail")
        expect(page.locator(".reason .nowrap")).to_have_text(rig.unit.status().result.entry.sample)
        follow(page, "Slip")
        expect(page).to_have_title("printed")
        page.emulate_media(media="print")
        assert page.locator("body").inner_text() == page.locator(".slip").inner_text()
        page.emulate_media(media="screen")

        follow(page, "Shift")
        press(page, "End shift")
        expect(page.get_by_role("heading")).to_contain_text("Shift ended")
        rows = list(csv.DictReader(download(page, "CSV", tmp_path).open(encoding="utf-8-sig")))
        assert [(r["name"], r["outcome"], r["tests"], r["decided_by"]) for r in rows] == [
            ("Amina Yusuf", "accept", "1", ""),
            ("सीता देवी", "accept", "1", ""),
            ("Amina Yusuf", "hold", "2", "Jo"),
        ]
        fat = (10 * float(rows[0]["fat_pct"]) + 30 * float(rows[1]["fat_pct"])) / 40
        totals = page.locator("#totals tbody tr")
        expect(totals.first).to_contain_text(f"Accepted Cow 2 40.00 kg {fat:.2f} %")
        expect(totals.last).to_contain_text("Held Cow 1 5.00 kg")

        page.set_viewport_size(PHONE)
        for tab in ("Deliver", "Suppliers", "Inspect", "Calibrate", "Unit", "Shift"):
            follow(page, tab)
            page.wait_for_load_state()
            assert not overflows_sideways(page), tab
        expect(page.get_by_text("No deliveries yet.")).to_be_visible()


def test_prompts_a_barcode_and_the_units_own_button(page, tmp_path):
    with served(tmp_path, rules="demo", attentive=False, pins=PinsConfig(button=11)) as (rig, url):
        page.goto(url)
        expect(page.locator(".asking")).to_contain_text("white")
        expect(deliver(page, rig, Milk(), "1", "4")).to_have_text("Untested")
        press(page, "Done")
        expect(page.locator("#state b")).to_have_text("Ready")

        rig.attentive = True
        page.get_by_label("Supplier").focus()
        scan_barcode(page, "21")
        expect(page.get_by_label("Quantity")).to_be_focused()
        scan_barcode(page, "22")  # the right card this time: not 22 kg, and no test
        page.keyboard.type("9")
        rig.wait_for(lambda _status: rig.unit._armed and rig.unit._armed.quantity_kg == 9)
        rig.gpio.press(11)
        expect(page.locator(".verdict")).to_contain_text("22 · 9.00 kg")
        expect(page.get_by_label("Supplier")).to_have_value("")
        assert [d.standing for d in this_shift(rig.unit.journal).newest(9)] == [
            "accept",
            "untested",
        ]
    expect(page.locator("#no-contact")).to_be_visible()
    expect(page.locator(".verdict")).to_be_hidden()


def test_a_form_on_another_site_ends_no_shift(page, tmp_path):
    other = Flask(__name__)
    with served(tmp_path) as (rig, url), serving(other, "127.0.0.1", 0) as other_url:
        form = f'<form method="post" action="{url}shift/end"><button>Win</button></form>'
        other.add_url_rule("/", "form", lambda: form)
        page.goto(other_url)
        press(page, "Win")
        expect(page.get_by_role("alert")).to_contain_text("another site")
        assert rig.unit.journal.count(kind="shift") == 0


def test_an_inspection_ends_in_evidence_that_one_changed_byte_spoils(page, tmp_path):
    with served(tmp_path / "unit", battery=True) as (rig, url):
        for _dish in range(4):
            rig.deliver(Milk(), purpose="check", lot="UHT 1")
        page.set_viewport_size(PHONE)
        page.goto(url)
        key = download(page, "Public key", tmp_path)
        page.get_by_label("Inspector").fill("R. Okafor")
        page.get_by_label("Place").fill("Market Road")
        page.get_by_label("Date and time").fill("2031-05-06T07:08:09")
        page.get_by_label("I have checked this time").check()
        press(page, "Open a case")
        for seal, milk, verdict in [("S-1", Milk(), "Pass"), ("S-2", Milk().skimmed(50), "Fail")]:
            rig.dish = milk
            page.get_by_label("Seal number").fill(seal)
            page.get_by_label("Declared product").select_option("india-cow")
            page.get_by_label("Label fat").fill("4,0")
            press(page, "Test")
            expect(page.locator(".verdict")).to_have_text(f"{verdict} Seal {seal}")
        evidence = download(page, "Evidence file", tmp_path)
        follow(page, "Report")
        expect(page.locator(".report")).to_contain_text(re.compile(r"Last check\s*Pass"))
        expect(page.locator("#sha256")).to_have_text(
            hashlib.sha256(evidence.read_bytes()).hexdigest()
        )

    (verified,) = objects("verify", evidence, "--key", key)
    samples = verified["inspection"]["samples"]
    assert [(s["record"]["seal"], s["record"]["verdict"], s["time"][:13]) for s in samples] == [
        ("S-1", "pass", "2031-05-06T07"),
        ("S-2", "fail", "2031-05-06T07"),
    ]
    assert samples[1]["check"]["entry"]["verdict"] == "pass"

    inside = tmp_path / "inside"
    zipfile.ZipFile(evidence).extractall(inside)
    (bundle,), (rules,) = inside.glob("bundles/*"), inside.glob("rules/*")
    table = inside / "simulated-spectra.csv"
    again = objects("screen", table, "--model", bundle, "--rules", rules, "--simulated")
    for found, sample in zip(again, samples, strict=True):
        assert found["reasons"] == sample["record"]["reasons"]
        assert found["findings"]["fat_pct"] == pytest.approx(
            sample["record"]["findings"]["fat_pct"], abs=1e-3
        )

    changed = bytearray(evidence.read_bytes())
    changed[len(changed) // 2] ^= 1
    evidence.write_bytes(changed)
    assert "NOT verified" in lactoscreen("verify", evidence, "--key", key, status=1).stderr


def test_a_blank_unit_goes_through_collect_train_and_install_to_a_verdict(page, tmp_path):
    rng = np.random.default_rng(5)
    with served(tmp_path / "unit", bundles=()) as (rig, url):
        page.goto(url)
        expect(page.locator("#stage")).to_contain_text("no calibration yet")
        milks = {}

        def collect(sample, milk):
            expect(page.locator("#step h1")).to_have_text(f"Sample {sample}")
            rig.dish = milk
            press(page, "Test")
            expect(page.locator(".verdict")).to_have_text(f"Measured Sample {sample}")

        milks["L1"] = Milk(fat_pct=4.6)
        collect("L1", milks["L1"])
        follow(page, "Added water")
        milks["W1-00"] = Milk()
        for water in (0, 5, 10):
            collect(f"W1-{water:02d}", Milk().watered(water))
        expect(page.locator("#step")).to_contain_text("Weigh 85 g of the same milk, add 15 g")
        for number in range(2, 40):  # the rest without the browser, for speed
            milks[f"L{number}"] = milk = milking(random_cow(rng), rng)
            rig.deliver(milk, purpose="calibration", sample=f"L{number}")

        follow(page, "Train and install")
        rows = "".join(f"{sample};{milk.fat_pct:.2f}\n" for sample, milk in milks.items())
        results = f"Sample;Fat (%)\n{rows}".replace(".", ",")
        send_file(page, "A table", "laboratory.csv", results.encode(), "Import")
        expect(page.locator("#known")).to_contain_text("Samples: 42 · Fat 42 · Added water 3")
        zipfile.ZipFile(download(page, "Download the readings", tmp_path)).extractall(tmp_path)
        command = page.locator("code").first.inner_text().split()[1:]
        lactoscreen(*command, "--method", "pls", cwd=tmp_path)

        send_file(
            page, "The bundle", "x", (tmp_path / "cow.bundle").read_bytes(), "Install the bundle"
        )
        expect(page.get_by_role("status")).to_have_text("Installed: cow")
        limit = b'name = "ours"\nversion = "1"\ntitle = "Ours"\n[limits.fat_pct]\nmin = 3.0\n'
        send_file(page, re.compile("^From a file$"), "ours.toml", limit, "Install the rules")
        expect(page.get_by_role("status")).to_have_text("Installed: Ours")
        follow(page, "Deliver")
        expect(page.locator(".preparation:visible")).to_contain_text("Mix the milk")
        expect(deliver(page, rig, Milk(fat_pct=4.3), "007", "10")).to_have_text("Pass Accepted")
        fat = rig.unit.status().result.entry.findings["fat_pct"]
        assert fat.low < 4.3 < fat.high
