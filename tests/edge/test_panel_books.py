"""The books that farmers are paid by, through the panel's pages."""

import re
from datetime import datetime

import pytest

from edge.core.finding import Finding
from edge.core.record import Override, Record, ShiftEnd
from edge.instruments.config import PinsConfig
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import Journal
from tests.support.panel import SUPPLIERS, client_of, exported, submit, this_shift, upload, words_of

PINS = PinsConfig(button=11)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, rules="demo", pins=PINS) as rig:
        rig.dish = Milk()
        yield rig


@pytest.fixture
def client(rig):
    return client_of(rig)


def test_totals_are_weighted_by_quantity_and_count_a_delivery_once(tmp_path):
    def test(delivery, kg, fat, verdict="pass", action="accept", milk="cow"):
        findings = {"fat_pct": Finding(fat)} if fat else {}
        fields = {"delivery": delivery, "quantity_kg": kg, "milk": milk}
        journal.append(Record(delivery, verdict, [], findings, action, **fields))

    with Journal(tmp_path / "journal") as journal:
        shift = this_shift(journal)
        test("a", 10, 9.0)
        assert shift.summary().totals[0].means == {"fat_pct": 9.0}
        test("a", 10, 3.0)
        test("a", 10, None, "invalid", "measure again")
        test("b", 30, 5.0)
        test("unweighed", None, 8.0)
        test("untested", 60, None, "invalid", None)
        journal.append(Override("untested", "accept", "known herd", "Ann"))
        test("buffalo", 5, 7.0, milk="buffalo")
        test("overruled", 2, 2.0, "refer", "hold")
        journal.append(Override("overruled", "accept", "looks fine", "Ann"))
        test("overruled", 2, 2.0, "fail", "reject")
        journal.append(ShiftEnd())
        test("tomorrow", 1, 1.0)
        totals = shift.summary().totals
        assert [delivery.id for delivery in shift.newest(2, skip=1)] == ["buffalo", "untested"]
    assert [(t.standing, t.milk, t.count, t.unweighed, t.quantity_kg, t.means) for t in totals] == [
        ("accept", "buffalo", 1, 0, 5, {"fat_pct": 7.0}),
        ("accept", "cow", 4, 1, 100, {"fat_pct": 4.5}),
        ("reject", "cow", 1, 0, 2, {"fat_pct": 2.0}),
    ]


def test_a_shift_with_its_operator_and_suppliers_survives_a_reboot(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        client = client_of(rig)
        upload(client, "/suppliers/import", SUPPLIERS)
        client.post("/shift/operator", data={"operator": "Ann"})
        rig.dish = Milk()
        first = submit(client, rig, "/deliveries", supplier="amina yusuf", quantity_kg="10").entry
    with Rig(tmp_path, rules="demo", attentive=False) as rig:
        client = client_of(rig)
        rig.wait_for(lambda status: status.prompt)
        submit(client, rig, "/deliveries", supplier="031", quantity_kg="7")
        assert [
            (r["supplier"], r["milk"], r["outcome"], r["operator"]) for r in exported(client)
        ] == [
            ("007", "cow", "accept", "Ann"),
            ("031", "buffalo", "untested", "Ann"),
        ]
        ended = client.post("/shift/end", follow_redirects=True)
        assert "Untested Buffalo 1 7.00 kg" in words_of(ended)
        assert exported(client) == []
        assert "shift has ended" in client.post(f"/deliveries/{first.delivery}/retest").text


def test_a_pay_period_holds_its_days_deliveries_with_their_later_corrections(rig, client):
    def deliver_on(day, hour, supplier):
        rig.clock.jump(datetime(2030, 1, day, hour).timestamp() - rig.clock.time())
        return submit(client, rig, "/deliveries", supplier=supplier).entry.delivery

    early = deliver_on(9, 23, "early")
    deliver_on(10, 1, "first")
    submit(client, rig, f"/deliveries/{early}/retest")
    client.post("/shift/end")
    last = deliver_on(11, 23, "last")
    deliver_on(12, 1, "late")
    decision = {"action": "reject", "reason": "sour", "operator": "Ann"}
    client.post(f"/deliveries/{last}/override", data=decision)
    deliver_on(10, 5, "clock set back")
    rows = exported(client, "/shift/period.csv?first=2030-01-10&last=2030-01-11")
    assert [(r["supplier"], r["outcome"]) for r in rows] == [
        ("first", "accept"),
        ("last", "reject"),
        ("clock set back", "accept"),
    ]
    assert exported(client, "/shift/period.csv?first=2029-01-01&last=2029-01-01") == []
    assert client.get("/shift/period.csv?first=9999-12-31&last=soon").status_code == 400


def test_typing_finds_the_supplier_and_warns_of_a_second_delivery(rig, client):
    def shown(typed):
        return words_of(client.post("/deliveries/arm", data={"supplier": typed}))

    upload(client, "/suppliers/import", SUPPLIERS + "120,Zoë,\n")
    assert shown("12") == "120 Zoë 012 सीता देवी"
    assert shown("yusuf am") == "007 Amina Yusuf"
    assert shown("٠٣١") == "محمد علي · Buffalo"
    assert shown("zoe\u0308") == "Zoë · Cow"
    assert shown("7x") == "No suppliers found."
    submit(client, rig, "/deliveries", supplier="007")
    assert re.search(r"Already delivered at \d\d:\d\d: Accepted", shown("007"))


def test_a_delivery_goes_to_the_supplier_in_the_form_whoever_was_picked_before(rig, client):
    assert submit(client, rig, "/deliveries?supplier=007", supplier="012").entry.supplier == "012"


def test_a_stopped_test_does_not_show_the_verdict_before_it(rig, client):
    submit(client, rig, "/deliveries", supplier="1")
    rig.attentive = False
    client.post("/unit/reference")
    rig.wait_for(lambda status: status.prompt)
    client.post("/deliveries", data={"supplier": "1"})
    submit(client, rig, "/unit/cancel")
    said = words_of(client.get("/deliveries"))
    assert "Not recorded The test was stopped." in said and "Pass" not in said
    here = {"Referer": "http://localhost/deliveries?supplier=1"}
    again = client.post("/unit/acknowledge", headers=here, follow_redirects=True)
    assert "Pass Accepted" in words_of(again) and again.request.args["supplier"] == "1"


def test_an_unusable_retest_takes_no_verdict_away_and_a_cancelled_delivery_counts_nowhere(
    rig, client
):
    rig.dish = Milk().watered(30)
    path = f"/deliveries/{submit(client, rig, '/deliveries', supplier='1').entry.delivery}"
    rig.dish = None
    submit(client, rig, f"{path}/retest")
    assert "Fail Rejected" in words_of(client.get("/deliveries"))
    assert "The retest did not count" in client.get("/deliveries").text
    decision = {"action": "cancel", "reason": "wrong supplier", "operator": "Ann"}
    for field in decision:
        assert client.post(f"{path}/override", data=decision | {field: ""}).status_code == 400
    client.post(f"{path}/override", data=decision)
    assert this_shift(rig.unit.journal).summary().totals == []
    assert exported(client)[0]["outcome"] == "cancelled"


def test_held_milk_is_settled_once_after_its_shift_and_paid_in_its_own(rig, client):
    def decide(record, action):
        fields = {"action": action, "reason": "laboratory", "operator": "Ann"}
        return client.post(f"/deliveries/{record.delivery}/override", data=fields).status_code

    rig.clock.jump(datetime(2030, 1, 10, 8).timestamp() - rig.clock.time())
    held, accepted = (
        submit(client, rig, "/deliveries", supplier=name, quantity_kg="10").entry for name in "ab"
    )
    decide(held, "hold")
    ended = client.post("/shift/end").location
    assert "Held Cow 1 10.00 kg" in words_of(client.get(ended))
    assert "Another device may have ended" in client.post("/shift/end").text
    rig.clock.jump(3 * 86400)
    submit(client, rig, "/deliveries", supplier="c", quantity_kg="1")

    found = client.get(f"/deliveries/find?sample={held.sample.upper()}", follow_redirects=True)
    assert "Record the decision" in found.text and "Retest" not in found.text
    assert [decide(held, action) for action in ("cancel", "accept", "reject")] == [400, 302, 400]
    assert decide(accepted, "reject") == 400

    assert "Accepted Cow 2 20.00 kg" in words_of(client.get(ended))
    period = "/shift/period.csv?first=2030-01-10&last=2030-01-10"
    for path in (period, ended.replace("?", "/deliveries.csv?")):
        assert [row["outcome"] for row in exported(client, path)] == ["accept", "accept"]
    assert [row["supplier"] for row in exported(client)] == ["c"]


def test_an_operators_decision_is_what_is_seen_at_a_glance(rig, client):
    path = f"/deliveries/{submit(client, rig, '/deliveries', supplier='1').entry.delivery}"
    client.post(f"{path}/override", data={"action": "reject", "reason": "sour", "operator": "A"})
    shown = client.get("/deliveries")
    assert 'class="verdict fail"' in shown.text and "Rejected Verdict: Pass" in words_of(shown)
    assert '<p class="large"><bdi>Rejected' in client.get(path).text


def test_the_button_starts_what_the_units_screen_shows_whatever_a_phone_does(rig, client):
    def pressed():
        before = rig.unit.status().result
        rig.gpio.press(PINS.button)
        return rig.wait_for(lambda now: now.result != before and not now.job).result.entry.supplier

    phone = client.application.test_client()
    phone.environ_base["REMOTE_ADDR"] = "192.0.2.7"  # Flask's test client opens no socket
    code = client.post("/pair/code", headers={"Accept": "text/plain"}).text
    phone.post("/pair", data={"code": code})
    for on_screen, on_phone, meant in [("007", "012", "007"), ("8", "", "8"), ("", "012", "012")]:
        client.post("/deliveries/arm", data={"supplier": on_screen})
        phone.post("/deliveries/arm", data={"supplier": on_phone})
        assert pressed() == meant


def test_the_button_starts_no_nameless_delivery_while_a_page_is_open(rig, client):
    client.get("/deliveries", headers={"X-Shown-Status": "-1"})
    shown = client.post("/deliveries/arm", data={"supplier": "007", "quantity_kg": "1,250"})
    assert "Quantity, kg: give a number" in shown.text
    rig.gpio.press(PINS.button)
    rig.unit.self_test().result(60)  # it waits its turn, behind whatever the press began
    assert rig.unit.journal.count(kind="result") == 0
