import csv
import io
import os
import resource
import subprocess

import numpy as np
import pytest
from PIL import Image

from edge.core.manifest import Quantity
from edge.sim.dish import dish_photo
from edge.sim.milk import Milk
from tests.support.command import COMMAND, lactoscreen, objects
from tests.support.toy import AXIS, toy_bundle


@pytest.fixture
def toy(tmp_path):
    toy_bundle(Quantity("fat_pct", 0.1), milk="cow").save(tmp_path / "toy.bundle")
    return tmp_path / "toy.bundle"


def table(path, header, *rows):
    """Each row is its leading cells, then its fat."""
    lines = [",".join([header, *map(str, AXIS)])] + [row + ",0,0,0,0,0,0,0.5" for row in rows]
    path.write_text("\n".join(lines))
    return path


def test_rows_of_a_sample_are_screened_together_in_input_order(tmp_path, toy):
    file = table(tmp_path / "t.csv", "sample", "b,4", "007,3", "b,5", "c,nan")

    together = objects("screen", file, "--model", toy)
    each = objects("screen", file, "--model", toy, "--each")

    assert [(r["sample"], r["verdict"]) for r in together] == [
        ("b", "measured"),
        ("007", "measured"),
        ("c", "invalid"),
    ]
    assert together[0]["findings"] == {"fat_pct": {"value": 4.5, "low": 4.4, "high": 4.6}}
    assert (together[0]["reasons"], together[2]["findings"]) == ([], {})
    assert [r["sample"] for r in each] == ["b", "007", "b", "c"]


def test_two_files_that_number_their_samples_alike_stay_apart(tmp_path, toy):
    days = [table(tmp_path / f"{fat}.csv", "sample", f"1,{fat}") for fat in (3, 5)]
    records = objects("screen", *days, "--model", toy)
    assert [r["findings"]["fat_pct"]["value"] for r in records] == [3, 5]


def test_several_bundles_follow_one_model_option(tmp_path, toy):
    toy_bundle(Quantity("protein_pct", 0.1), name="other").save(tmp_path / "other.bundle")
    file = table(tmp_path / "t.csv", "sample", "a,4")

    (record,) = objects("screen", file, "--model", toy, tmp_path / "other.bundle")

    assert list(record["findings"]) == ["fat_pct", "protein_pct"]


def test_labels_and_milk_come_from_columns_or_options(tmp_path, toy):
    rows = "a,,,3.6", "b,,1.5,3.6", "c,goat,,3.6"
    file = table(tmp_path / "t.csv", "sample,Milk,Declared fat_pct", *rows)
    options = "--rules", "eu-drinking", "--declared", "fat_class=whole"

    records = objects("screen", file, "--model", toy, *options)

    assert [r["verdict"] for r in records] == ["pass", "fail", "invalid"]


def test_a_name_stays_text_in_a_spreadsheet_and_a_terminal(tmp_path, toy):
    file = table(tmp_path / "t.csv", "sample", "=1+1,4", "a\x1b[2Jb,4")

    sheet = lactoscreen("screen", file, "--model", toy, "--format", "csv").stdout
    shown = lactoscreen("screen", file, "--model", toy, encoding="utf-8").stdout

    first = next(csv.DictReader(io.StringIO(sheet)))
    assert (first["sample"], first["fat_pct"], first["fat_pct_low"]) == ("'=1+1", "4.0", "3.9")
    assert "4.00 % (3.90 to 4.10)" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("file", "model", "rules", "why"),
    [
        ("absent.csv", "toy.bundle", "eu-raw", "absent.csv"),
        ("t.csv", "absent", "eu-raw", "raw-milk"),
        ("t.csv", "t.csv", "eu-raw", "not a usable bundle"),
        ("t.csv", "toy.bundle", "mars", "india-cow"),
    ],
)
def test_unreadable_input_is_one_message(tmp_path, toy, file, model, rules, why):
    table(tmp_path / "t.csv", "sample", "a,4")

    done = lactoscreen("screen", file, "--model", model, "--rules", rules, status=2, cwd=tmp_path)

    assert why in done.stderr and len(done.stderr.splitlines()) == 1 and not done.stdout


def test_spectra_of_other_things_are_never_taken_for_milk(data):
    files = [file for file in (data / "exports").iterdir() if file.name != "ISAS_MS1.DX"]
    files += sorted((data / "handhelds").glob("*.CSV"))

    records = objects("screen", *files, "--model", "raw-milk")

    assert len(records) > 360
    assert all(r["verdict"] == "invalid" and r["reasons"] for r in records)


def test_damaged_milk_spectra_are_never_measured(data, tmp_path):
    source = data / "raw-milk/weeks5-6.csv"
    axis = source.read_text().partition("\n")[0].split(",")[7:]
    milk = np.loadtxt(source, delimiter=",", skiprows=1, usecols=range(7, 263))
    damaged = [
        np.ones_like(milk),
        np.zeros_like(milk),
        np.where(np.arange(256) == 150, np.nan, milk),
        np.roll(milk, 2, axis=1),
        np.where(np.arange(256) > 200, 0, milk),
        -np.log10(np.maximum(milk, 1e-6)),
        milk[:, ::-1],
        milk / 20,
    ]
    np.savetxt(
        tmp_path / "d.csv", np.vstack(damaged), "%g", ",", header=",".join(axis), comments=""
    )

    records = objects("screen", tmp_path / "d.csv", "--model", "raw-milk")

    assert len(records) == 250 * len(damaged)
    assert all(r["verdict"] in ("invalid", "refer") and r["reasons"] for r in records)


def test_a_table_may_come_through_a_pipe(tmp_path, toy):
    text = table(tmp_path / "t.csv", "sample", "a,4").read_text()
    (record,) = objects("screen", "/dev/stdin", "--model", toy, stdin=None, input=text)
    assert (record["sample"], record["verdict"]) == ("a", "measured")


def test_any_row_of_a_sample_may_describe_it_and_a_dash_says_nothing(tmp_path, toy):
    rows = "a,-,n/a,3.6", "b,,,3.6", "b,,1.5,3.6", "c,,,3.6", "c,goat,,3.6"
    file = table(tmp_path / "t.csv", "sample,milk,declared_fat_pct", *rows)

    records = objects("screen", file, "--model", toy, "--rules", "eu-whole")

    assert [r["verdict"] for r in records] == ["pass", "fail", "invalid"]


def test_two_suppliers_milk_is_not_pooled_under_one_name(tmp_path, toy):
    file = table(tmp_path / "t.csv", "sample,supplier", "1,007,4", "1,008,3")
    done = lactoscreen("screen", file, "--model", toy, status=2)
    assert "t.csv, row 3: supplier is '008', but '007'" in done.stderr


def test_a_folder_gives_its_spectra_and_its_pictures_whatever_their_names(tmp_path, toy):
    (folder := tmp_path / "day").mkdir()
    table(folder / os.fsdecode(b"2 M\xfcller.csv"), "note", "x,4")
    Image.new("RGB", (64, 64)).save(folder / "10.png")
    (folder / "._10.png").write_bytes(b"left by macOS")

    records = objects("screen", folder, "--model", toy)

    assert [(r["sample"], r["verdict"]) for r in records] == [
        ("2 M?ller", "measured"),
        ("10", "invalid"),
    ]


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_does_not_fit_is_a_failure_and_a_closed_pipe_is_silent(
    tmp_path, toy, unbuffered
):
    file = table(tmp_path / "t.csv", "sample", *(f"{n},4" for n in range(50)))
    reader, writer = os.pipe()
    os.close(reader)

    def run(output):
        return subprocess.run(
            [*COMMAND, "screen", file, "--model", toy, "--format", "json"],
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
            check=False,
        )

    with (tmp_path / "out").open("wb") as disk, open(writer, "wb") as pipe:
        full, closed = run(disk), run(pipe)

    assert (full.returncode, full.stderr) == (1, b"lactoscreen: File too large\n")
    assert (closed.returncode, closed.stderr) == (1, b"")


def test_a_picture_and_a_spectrum_share_what_either_file_says(tmp_path, toy):
    Image.fromarray(dish_photo(Milk(), np.random.default_rng(0)).pixels[..., ::-1]).save(
        picture := tmp_path / "a.tif"
    )
    file = table(tmp_path / "t.csv", "sample,declared_fat_pct", "a,1.5,3.6")
    options = "--model", toy, "demo-photos", "--rules", "eu-drinking", "--simulated"

    (record,) = objects("screen", picture, file, *options)

    assert record["causes"] == ["mislabelled"]
    assert list(record["findings"]) == ["added_water_pct", "fat_pct"]
