"""The panel's pages through HTTP: bad input, suppliers, inspections and calibration."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from edge.core.errors import InputError
from edge.files.labels import read_labels
from edge.files.tables import read_table
from edge.sim.milk import Milk
from edge.sim.rig import Rig, SimulatedClock
from edge.store.calibration import known_samples
from edge.store.cases import read_inspection
from edge.store.laboratory import merged_results
from edge.store.supplier_table import HEADINGS, suppliers_in
from edge.store.suppliers import MILKS, Supplier, Suppliers
from tests.support.panel import client_of, exported, submit, upload, words_of

CASE = {"inspector": "R", "place": "Here", "confirmed": "on", "offset_min": "330"}


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        rig.dish = Milk()
        yield rig


@pytest.fixture
def client(rig):
    return client_of(rig)


def test_bad_input_is_refused_by_name_and_records_nothing(rig, client):
    before = rig.unit.journal.last_seq
    for fields, cause in [
        ({"supplier": " "}, "Supplier: fill this in"),
        ({"supplier": "x" * 101}, "up to 100 letters"),
        ({"milk": "yak"}, "Milk: choose"),
        ({"temperature_c": "300"}, "Milk °C"),
        *(({"quantity_kg": kg}, "Quantity") for kg in ("nan", "-1", "0", "1,250", "ten", "1e99")),
    ]:
        response = client.post("/deliveries", data={"supplier": "1"} | fields)
        assert response.status_code == 400 and cause in words_of(response)
    assert "not a usable bundle" in upload(client, "/calibration/bundle", "text").text
    assert client.post("/calibration/rules").status_code == 400
    assert client.post("/cases", data=CASE | {"time": "soon"}).status_code == 400
    for path in ("/deliveries/x", "/cases/x", "/shift?end=1", f"/shift?end={10**30}"):
        assert client.get(path).status_code == 404
    assert rig.unit.journal.last_seq == before


def test_a_suppliers_text_stays_text(rig, client):
    client.post("/suppliers", data={"supplier": "=1+1", "name": '<img src="x">', "new": "on"})
    record = submit(client, rig, "/deliveries", supplier="=1+1").entry
    for path in ("/deliveries", "/shift", "/suppliers", f"/deliveries/{record.delivery}"):
        assert "&lt;img" in client.get(path).text and "<img" not in client.get(path).text
    assert "&lt;img" in client.post("/deliveries/arm", data={"supplier": "img"}).text
    assert exported(client)[0]["supplier"] == "'=1+1"


def test_an_inspectors_text_stays_text_and_finds_the_case(rig, client):
    text = '<img src="x">\x1b[2J'
    client.post("/cases", data=CASE | {"time": "2030-01-01T10:00", "place": text})
    client.post("/cases", data=CASE | {"time": "2030-01-02T10:00"})
    submit(client, rig, "/cases/C1/samples", seal="<img>", brand=text, product="india-cow")
    for path in ("/cases", "/cases/C1", "/cases/C1/report"):
        page = client.get(path).text
        assert "&lt;img" in page and "<img" not in page and "\x1b" not in page
    assert "India, cow milk; &lt;img" in page
    for sought, case in (("<img>", "C1"), ("2030-01-02", "C2")):
        found = words_of(client.get("/cases", query_string={"find": sought}))
        assert re.findall(r"C\d", found) == [case]


def test_suppliers_are_imported_whole_or_not_at_all(rig, client):
    def stored():
        return list(Suppliers(rig.config.data_dir).all())

    upload(
        client, "/suppliers/import", "Our members\n\nCode ; Farmer name ; Milk type\n007;Zoë;COW\n"
    )
    assert stored() == [Supplier("007", "Zoë", "cow")]
    for table, cause in [
        ("supplier,milk\n1,cow\n2,yak\n", "row 3: the milk must be"),
        ("supplier,name\n1,A\n1,B\n", "row 3: supplier 1 is listed twice"),
        ("supplier,name\n,A\n", "row 2: the supplier's number is empty"),
        ("name,village\nA,B\n", "needs a column headed supplier"),
    ]:
        assert cause in words_of(upload(client, "/suppliers/import", table))
    assert client.post("/suppliers", data={"supplier": "007", "new": "on"}).status_code == 400
    upload(client, "/suppliers/import", "supplier,name\n007,Zoe\n8,Zoe\n")
    assert stored() == [Supplier("007", "Zoe", "cow"), Supplier("8", "Zoe")]
    assert "Several suppliers" in client.post("/deliveries", data={"supplier": "zoe"}).text
    client.post("/suppliers", data={"supplier": "8", "remove": "on"})
    assert client.get("/suppliers/suppliers.csv").text.split()[1:] == ["007,Zoe,cow"]


@pytest.mark.parametrize(
    "table",
    [
        "No.,Member No.,Farmer's name,Animal\n1,007,Zoë,Buff.\n",
        "Code,Supplier,Milk\n007,Zoë,B\n",
        "No,Supplier,Type\n007,Zoë,Buffalo milk\n",
        "No,Supplier,Name,Type,Milk type\n1,007,Zoë,member,buffalo\n",
    ],
)
def test_a_register_is_read_under_its_own_headings(table, tmp_path):
    read = read_table(Path("register.csv"), table.encode(), expect=HEADINGS)
    assert suppliers_in(read, MILKS, Suppliers(tmp_path)) == [Supplier("007", "Zoë", "buffalo")]


def test_a_laboratorys_headings_and_repeats():
    def read(table):
        return merged_results(read_table(Path("lab.csv"), table.encode()))

    (result,) = read("Sample,Butterfat (g/100 g),% Protein\nL1,4.1,\nl1,4.1,3.2\nL2,,\n")
    assert (result.sample, result.values) == ("L1", {"fat_pct": 4.1, "protein_pct": 3.2})
    with pytest.raises(InputError, match="row 3: sample L1 is listed twice"):
        read("sample,fat\nL1,4.1\nL1,3.1\n")


def test_each_milk_is_exported_and_trained_apart(rig, client):
    submit(client, rig, "/calibration", sample="L1", milk="cow")
    submit(client, rig, "/calibration", sample="L2", milk="buffalo", temperature_c="20.5")
    upload(client, "/calibration/laboratory", "sample,fat,SNF\nL1,4,8.5\nL2,7,9.4\n")
    said = words_of(client.get("/calibration/train?milk=buffalo"))
    assert "--target fat_pct,snf_pct" in said
    assert "--milk buffalo" in said and "--temperature 18 23" in said
    archive = zipfile.ZipFile(io.BytesIO(client.get("/calibration/readings.zip?milk=buffalo").data))
    rows = csv.DictReader(archive.read("simulated-spectra.csv").decode("utf-8-sig").splitlines())
    assert {(row["sample"], row["fat_pct"]) for row in rows} == {("L2", "7.0")}


def test_an_install_can_be_rolled_back(rig, client):
    before = rig.unit.installed.selection()
    assert (
        "Choose the milk" in client.post("/calibration/rules", data={"product": "india-cow"}).text
    )
    client.post("/calibration/rules", data={"product": "india-cow", "milk": "cow"})
    assert rig.unit.installed.selection() != before
    client.post("/calibration/roll-back")
    assert rig.unit.installed.selection() == before


def test_a_samples_time_follows_the_confirmed_one_whatever_the_clock_does(tmp_path):
    with Rig(tmp_path) as rig:
        client, rig.dish = client_of(rig), Milk()
        client.post("/cases", data=CASE | {"time": "2030-01-01T10:00"})
        rig.clock.skip(1200)
        rig.clock.jump(-(10**7))
        submit(client, rig, "/cases/C1/samples", seal="A")
        assert "already has a result" in client.post("/cases/C1/samples", data={"seal": "A"}).text
    clock = SimulatedClock()
    clock.boot = "another"
    with Rig(tmp_path, clock=clock) as rig:
        client, rig.dish = client_of(rig), Milk()
        assert "Confirm the time" in client.post("/cases/C1/samples", data={"seal": "B"}).text
        client.post("/cases/C1/time", data=CASE | {"time": "2030-01-01T15:00"})
        record = submit(
            client, rig, "/cases/C1/samples", seal="B", product="eu-drinking", fat_pct="1.5"
        )
        assert "mislabelled" in record.entry.causes
        times = [sample.time for sample in read_inspection(rig.unit.journal, "C1").samples]
    assert [(time[:15], time[-6:]) for time in times] == [
        ("2030-01-01T10:2", "+05:30"),
        ("2030-01-01T15:0", "+05:30"),
    ]


def test_the_check_sample_is_charted_and_its_failure_is_explained(rig, client):
    for _dish in range(4):
        submit(client, rig, "/unit/check", lot="UHT")
    assert "Check sample : passed" in words_of(client.get("/unit"))
    rig.dish = Milk(fat_pct=5)
    submit(client, rig, "/unit/check", lot="UHT")
    assert 'class="outside"' in client.get("/unit").text
    assert "No verdicts until it passes" in client.get("/deliveries").text
    submit(client, rig, "/unit/check", lot="another")
    assert "Not recorded The last check failed" in words_of(client.get("/unit"))
    submit(client, rig, "/unit/check", lot="another", operator="Ann")
    assert "dishes still wanted for the target: 2" in client.get("/unit").text


def test_a_dilution_series_is_labelled_and_takes_its_solids_from_one_result(rig, client):
    path = "/calibration?plan=water"
    submit(client, rig, path, sample="W1-00")
    assert client.post(path, data={"sample": "W1-00"}).status_code == 400
    rig.dish = None
    submit(client, rig, path, sample="W1-05")
    rig.dish = Milk().watered(5)
    submit(client, rig, path, sample="W1-05")
    redone = submit(client, rig, f"{path}&again=1", sample="W1-05")
    assert "Sample W2-00" in client.get(f"{path}&afresh=1").text
    results = "Sample ID,Fat %,Date\nw1-00,4.2,2030-01-01\nL9,3,\n"
    for _again in range(2):
        said = words_of(upload(client, "/calibration/laboratory", results))
        assert "Results imported: 1" in said and "no such sample (1): L9" in said
    assert rig.unit.journal.count(kind="lab") == 1
    assert "row 2: fat" in upload(client, "/calibration/laboratory", "sample,fat\nW1-00,420\n").text
    _source, diluted = known_samples(rig.unit.journal)
    assert (diluted.seq, diluted.values) == (redone.seq, {"added_water_pct": 5, "fat_pct": 3.99})


def test_the_microscope_runs_when_asked_and_pairs_export_as_labels(tmp_path):
    with Rig(tmp_path / "unit", cameras=True, bundles=["demo-spectra", "demo-micrographs"]) as rig:
        client, rig.dish = client_of(rig), Milk()
        record = submit(client, rig, "/deliveries", supplier="1").entry
        assert "centrifuged" not in record.findings
        retest = submit(client, rig, f"/deliveries/{record.delivery}/retest", microscope="on")
        assert "centrifuged" in retest.entry.findings
        submit(client, rig, "/calibration?plan=centrifuged", sample="P1-no")
        rig.dish = replace(Milk(), centrifuged=True)
        submit(client, rig, "/calibration?plan=centrifuged", sample="P1-yes")
        zipfile.ZipFile(io.BytesIO(client.get("/calibration/readings.zip").data)).extractall(
            tmp_path
        )
    for kind in ("photos", "micrographs"):
        labels = read_labels(tmp_path / f"simulated-{kind}" / "labels.csv")
        known = zip(
            labels.samples, labels.groups("group"), labels.table["centrifuged"], strict=True
        )
        assert set(known) == {("P1-no", "P1", "no"), ("P1-yes", "P1", "yes")}
