"""The dashboard's pages over HTTP, on both kinds of database."""

import io
import time
import zipfile

import numpy as np
import pytest

from edge.core.commands import SelfTest
from edge.core.finding import Finding
from edge.core.messages import Report, Status
from edge.core.reading import Photo, Spectrum
from edge.core.record import Alert
from edge.files.spectra import read_spectra
from edge.sim.milk import Milk
from edge.store.raw import to_png
from fleet.store import schema, search
from fleet.store.database import open_database, writing
from fleet.store.schema import DAY_S
from tests.support import dashboard as story
from tests.support.dashboard import (
    NOON,
    client_of,
    delivery,
    hear,
    order,
    raw_readings,
    said,
    scans,
)
from tests.support.fleet import rows
from tests.support.pages import exported, page, table, texts, tiles
from tests.support.panel import upload, words_of
from tests.support.traffic import heartbeat, message, record


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def month(request, tmp_path_factory):
    """A client of the fleet in tests.support.dashboard, for tests that change nothing."""
    if request.param == "sqlite":
        database = tmp_path_factory.mktemp("hub") / "hub.sqlite"
    else:
        database = request.getfixturevalue("postgres").new_database()
    with open_database(database) as engine:
        story.fill_month(engine)
        yield client_of(engine)


def test_an_empty_hub_has_every_page(engine):
    client = client_of(engine)
    links = page(client, "/").select("nav a")
    assert [texts(page(client, link["href"]), "[aria-current]") for link in links] == [
        [name] for name in ("Units", "Milk", "Drift", "Records", "Laboratory", "Commands")
    ]
    assert "No unit has reported yet" in words_of(client.get("/"))
    assert exported(client) == []
    assert "no raw readings" in words_of(client.get("/laboratory/readings.zip"))


def test_the_units_that_need_attention_come_first_with_the_reason(month):
    soup = page(month, "/")

    why = {row[0].split()[0]: row[-1] for row in table(soup, "units")}
    assert list(why)[:3] == [story.DRIFTING, story.REFUSING, story.LOST]
    assert "check sample reads" in why[story.DRIFTING]
    assert "against the laboratory" in why[story.DRIFTING]
    assert f"was refused: {story.REFUSAL}" in why[story.REFUSING]
    assert "connection was lost" in why[story.LOST]
    assert list(why.values())[3:] == ["–"] * 3
    assert tiles(soup)["Need attention"] == "3 1 urgent"
    assert len(table(page(month, "/", find="HILL"), "units")) == 2


def test_each_kind_of_trouble_is_named(engine):
    def retained(unit, age_s):
        return *heartbeat(unit, 0, time=time.time() - age_s)[:2], True

    states = {"silent": "online", "off": "stopped", "night": "stopped", "revoked": "lost"}
    hear(
        engine,
        *(said(unit, "status", Status(state, "boot", 1)) for unit, state in states.items()),
        retained("silent", 5 * 3600),
        retained("off", 5 * DAY_S),
        retained("night", 8 * 3600),
        heartbeat("faulty", 0, fault="no lamp", alerts={"instrument": "no lamp"}),
        heartbeat("behind", 0, backlog=40, backlog_age_s=3 * DAY_S),
        heartbeat("hot", 0, temperature_c=84.0),
        heartbeat("gap", 7),
        message("carried", 1, Alert("disk-low", "The storage is nearly full.")),
    )
    with writing(engine) as db:
        db.execute(schema.units.update().filter_by(name="revoked").values(revoked=True))

    found = table(page(client_of(engine), "/"), "units")

    assert {row[0]: row[-1] for row in found} == {
        "faulty": "Urgent Fault: no lamp",
        "behind": "Warning 40 entries are unsent, the oldest for 3 days.",
        "carried": "Warning The storage is nearly full.",
        "gap": "Warning 7 entries have not arrived yet.",
        "hot": "Warning Its processor is at 84 °C. Give it shade and air.",
        "off": "Warning It has been switched off for 5 days.",
        "silent": "Warning It has stopped reporting. Last report: 5 h ago.",
        "night": "–",
        "revoked": "–",
    }


def test_a_failed_command_needs_attention_until_one_like_it_works(engine):
    client = client_of(engine)
    hear(engine, heartbeat("a", 0))
    for name, state, concerns in ("first", "failed", 1), ("second", "done", 0):
        time.sleep(0.01)  # so that the second is issued later
        sent = order(engine, name, ["a"], SelfTest())
        hear(engine, said("a", "report", Report(*sent["a"], state, "the camera is missing")))
        assert len(page(client, "/").select(".concerns li")) == concerns
    assert table(page(client, "/commands"), "refused")[0][3:] == ["Failed", "the camera is missing"]


def test_a_stopped_rollout_shows_who_refused_and_why(month):
    soup = page(month, "/commands")

    (refused,) = table(soup, "refused")
    assert [refused[1], *refused[3:]] == [story.REFUSING, "Refused", story.REFUSAL]
    assert table(soup, "rollouts")[0][2:4] == ["Halted", "3 cancelled , 2 done , 1 refused"]
    assert story.REFUSAL in texts(page(month, f"/units/{story.REFUSING}"), ".commands td")


def test_totals_agree_with_the_records_at_every_level(month):
    levels = [{}, {"site": "Valley"}, {"site": "Valley", "supplier": "007"}]
    for level in levels:
        records = exported(month, purpose="delivery", **level)
        fat = np.mean([float(row["fat_pct"]) for row in records if row["fat_pct"]])
        failed = np.mean([row["verdict"] == "fail" for row in records])

        soup = page(month, "/milk", days=90, **level)

        shown = tiles(soup)
        assert shown["Deliveries"] == f"{len(records):,}"
        assert (shown["Fat"], shown["Failed"]) == (f"{fat:.2f} % mean", f"{100 * failed:.1f} %")
        assert sum(int(bar.rpartition(" ")[2]) for bar in texts(soup, ".bar")) == len(records)
    sites = table(page(month, "/milk"), "ranking")
    unaccepted = [sum(float(cell.split()[0]) for cell in row[3:5]) for row in sites]
    assert {row[0] for row in sites} == set(story.SITES.values())
    assert unaccepted == sorted(unaccepted, reverse=True)
    assert table(page(month, "/milk", site="Valley"), "ranking")[0][0] == story.WATERING[1]


def test_one_supplier_number_at_two_sites_is_two_people(engine):
    sites = [heartbeat("a", 0, site="North"), heartbeat("b", 0, site="South")]
    both = [delivery("a", 1, 3.0, supplier="007"), delivery("b", 1, 5.0, supplier="007")]
    hear(engine, *sites, *both, delivery("b", 2, 6.0, supplier="7"))
    client = client_of(engine)

    assert texts(page(client, "/milk", supplier="007"), "section .button") == ["North", "South"]
    assert tiles(page(client, "/milk", supplier="007", site="South"))["Fat"] == "5.00 % mean"
    assert tiles(page(client, "/milk", supplier="7"))["Fat"] == "6.00 % mean"


def test_simulated_records_are_marked_and_never_added_to_measured_ones(engine):
    hear(
        engine,
        delivery("a", 1, 3.0, supplier="1"),
        delivery("a", 2, 5.0, supplier="1", simulated=True),
    )
    client = client_of(engine)

    for level in {}, {"site": "a"}, {"site": "a", "supplier": "1"}:
        measured = page(client, "/milk", **level)
        simulated = page(
            client, measured.find("a", string=lambda text: "instead" in (text or ""))["href"]
        )
        assert (tiles(measured)["Fat"], texts(measured, ".simulated")) == ("3.00 % mean", [])
        assert (tiles(simulated)["Fat"], texts(simulated, ".simulated")) == (
            "5.00 % mean",
            ["Simulated"],
        )
    assert [row[4] for row in table(page(client, "/records"), "records")] == [
        "Pass Simulated",
        "Pass",
    ]
    assert [texts(page(client, f"/records/{n}"), ".simulated") for n in (1, 2)] == [
        [],
        ["Simulated"],
    ]
    assert [row["simulated"] for row in exported(client)] == ["yes", "no"]


def test_a_new_cards_checks_follow_the_old_cards(engine):
    hear(engine, *(delivery("a", seq, purpose="check", lot="old") for seq in (90, 91, 92)))
    check = record(1, purpose="check", lot="new", delivery=None)
    hear(engine, *(message("a", seq, check, journal="0f0f0f0f") for seq in (1, 2)))

    chart = page(client_of(engine), "/units/a").select_one("#control .chart")

    assert len(chart.select("circle")) == 2


def test_a_shift_leaves_out_the_season_and_needs_enough_deliveries(engine):
    for unit, now_pct, count in ("a", 4.2, 30), ("b", 4.2, 30), ("c", 3.7, 30), ("few", 9.0, 29):
        earlier = [delivery(unit, seq, 4.0, at=NOON - 10 * DAY_S) for seq in range(1, 31)]
        hear(engine, *earlier, *(delivery(unit, 31 + n, now_pct) for n in range(count)))

    found = table(page(client_of(engine), "/drift"), "shifts")

    assert found[0][0] == "c"
    assert {row[0]: row[3] for row in found} == {
        "c": "-0.50",
        "a": "+0.00",
        "b": "+0.00",
        "few": "–",
    }


def test_a_drifting_unit_leads_the_ranking_and_leaves_its_limits(month):
    first, *others = table(page(month, "/drift"), "shifts")
    assert first[0] == story.DRIFTING
    assert first[-2:] == ["Failed", "Fat is biased"]
    assert {row[-1] for row in others} == {"–"}

    for part in "control", "drift":
        drifting, steady = (
            len(page(month, f"/units/{unit}").select_one(f"#{part} .chart").select(".outside"))
            for unit in (story.DRIFTING, "hillside-1")
        )
        assert drifting >= 5 and steady <= 2


@pytest.mark.parametrize(
    "wanted",
    [
        {"site": "Valley", "verdict": "fail"},
        {"site": "Hillside", "purpose": "check"},
        {"unit": "ridge-1", "supplier": "003"},
        {"supplier": "007", "verdict": "pass"},
        {"purpose": "check", "verdict": "fail"},
        {"verdict": "refer", "purpose": "delivery"},
        {"sample": "check-3"},
    ],
    ids=str,
)
def test_a_search_misses_nothing_however_few_rows_a_page_examines(month, monkeypatch, wanted):
    expected = [row for row in exported(month) if wanted.items() <= row.items()]
    monkeypatch.setattr(search, "EXAMINED", 70)

    soup = page(month, "/records", **wanted)
    listed = table(soup, "records")
    while older := soup.find("a", string="Older"):
        soup = page(month, older["href"])
        listed += table(soup, "records")

    assert expected and exported(month, **wanted) == expected
    assert [row[1:3] for row in listed] == [[row["unit"], row["sample"]] for row in expected]


def test_records_of_one_instant_are_each_listed_once_and_dates_bound_whole_days(engine):
    hear(engine, *(delivery("a", seq, at=1_800_000_000.25) for seq in range(1, 121)))
    client = client_of(engine)

    soup, listed = page(client, "/records", until="2027-01-15", **{"from": "2027-01-15"}), []
    for _ in range(2):
        listed += table(soup, "records")
        soup = page(client, soup.find("a", string="Older")["href"])

    assert [row[2] for row in listed + table(soup, "records")] == [
        f"a-{n}" for n in range(120, 0, -1)
    ]
    assert exported(client, until="2027-01-14") == exported(client, **{"from": "2027-01-16"}) == []
    assert exported(client)[0]["time"] == "2027-01-15T08:00:00Z"


def test_a_record_shows_its_spectrum_and_pictures_or_how_to_ask_for_them(engine):
    pixels = np.full((8, 8, 3), 200, np.uint8)
    holed = Spectrum(
        np.array([1000.0, 1100, 1200, 1300]), np.array([0.1, np.nan, np.inf, 0.2]), None
    )
    hear(
        engine,
        *(delivery("a", seq) for seq in (1, 2, 3, 4)),
        raw_readings("a", 1, [*scans(Milk(), np.random.default_rng(0), 3), Photo(pixels)]),
        raw_readings("a", 3, [holed]),
        raw_readings("a", 4, b"not readings"),
    )
    client = client_of(engine)

    whole = page(client, "/records/1")
    assert texts(whole, ".verdict dd") == ["4.00 % 3.90 to 4.10"]
    assert len(whole.select("#readings polyline")) == 3
    assert client.get(whole.select_one(".pictures img")["src"]).data == to_png(pixels)
    assert client.get("/records/1/1.png").status_code == 404
    assert "fleet request-readings a 2" in words_of(client.get("/records/2"))
    assert len(page(client, "/records/3").select_one("polyline")["points"].split()) == 2
    assert "damaged" in texts(page(client, "/records/4"), "#readings")[0]


def test_wild_values_from_a_unit_break_no_page(engine):
    wild = [
        Finding(1.7e308, -1.7e308, 1.7e308),
        Finding("high"),
        Finding(4.0),
        Finding(4.0, 4.0, 4.0),
    ]
    for seq, finding in enumerate(wild, 1):
        fields = {"findings": {"fat_pct": finding}, "audit": True}
        hear(
            engine,
            delivery("a", seq, purpose="check", at=9e10, **fields),
            delivery("a", 10 + seq, at=0, **fields),
            heartbeat("a", 0, backlog=1, backlog_age_s=1e300, reference_age_s=-5.0),
        )
    client = client_of(engine)
    upload(client, "/laboratory", "sample,fat\n" + "".join(f"a-1{n},4\n" for n in (1, 2, 3, 4)))

    paths = ["/", "/units/a", "/drift", "/records", "/records.csv", "/laboratory"]
    paths += [f"/records/{row.id}" for row in rows(engine, schema.entries)]
    assert {client.get(path).status_code for path in paths} == {200}


def test_laboratory_results_are_matched_and_come_back_as_a_table_for_train(engine, tmp_path):
    spectra = scans(Milk(), np.random.default_rng(0))
    hear(engine, delivery("a", 1, sample="007"), delivery("a", 2), raw_readings("a", 1, spectra))
    client = client_of(engine)
    report = "March report\n\nSample;Unit;Fat (%)\n007;;3,85\na-2;;4,10\nlate;a;5,00\n"

    told = words_of(upload(client, "/laboratory", report))

    assert "matched to records: 2" in told and "records arrive (1): late" in told
    assert [row[2:] for row in table(page(client, "/laboratory"), "results")] == [
        ["007", "Fat 3.85 % unit 4.00 %"],
        ["a-2", "Fat 4.10 % unit 4.00 %"],
        ["late no sound test has arrived", "Fat 5.00 %"],
    ]
    assert "Laboratory Fat 3.85 %" in words_of(client.get("/records/1"))
    zipfile.ZipFile(io.BytesIO(client.get("/laboratory/readings.zip?unit=a").data)).extractall(
        tmp_path
    )
    read = read_spectra(tmp_path / "simulated-spectra.csv")
    assert (list(read.samples), read.columns["fat_pct"]) == (["007"] * 2, ["3.85"] * 2)
    np.testing.assert_allclose(read.values, [scan.values for scan in spectra], rtol=1e-6)


def test_a_faulty_table_is_refused_whole_with_its_row(engine):
    hear(engine, delivery("a", 1))
    client = client_of(engine)

    for last, named in ("nobody,4.1", "row 3"), ("a-1,much", "row 3"), ("x" * 30 + "\0,4", ""):
        response = upload(client, "/laboratory", f"sample,fat\na-1,4.0\n{last}\n")
        assert response.status_code == 400 and named in words_of(response)
    assert "Choose a file" in words_of(client.post("/laboratory"))
    assert not rows(engine, schema.laboratory)


def test_a_message_that_was_set_aside_is_listed_with_its_reason(engine):
    hear(engine, ("lactoscreen/v1/a/result", b"{}", False))
    client = client_of(engine)

    listed = page(client, page(client, "/").select_one(".notice a")["href"])

    assert "missing required field" in texts(listed, "td")[2]


def test_an_address_with_nonsense_gets_a_message(month):
    statuses = {
        "/milk?days=0": 400,
        "/milk?until=yesterday": 400,
        "/milk?until=0001-01-01": 400,
        "/?data=both": 400,
        "/records?verdict=good": 400,
        "/records?sample=%00": 400,
        "/records?time=nan": 400,
        f"/records?time=1&id={10**30}": 400,
        "/records?from=9999-12-31&site=Atlantis": 200,
        "/milk?site=Atlantis&supplier=1": 200,
        "/milk?page=-4&endpoint=x&_method=x&_anchor=x": 200,
        "/commands?before=inf": 200,
        f"/records/{2**40}": 404,
        f"/records/{10**30}": 404,
        "/units/nobody": 404,
        "/units/%00": 400,
    }
    assert {path: month.get(path).status_code for path in statuses} == statuses
