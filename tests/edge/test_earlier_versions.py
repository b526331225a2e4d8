"""What a released version wrote must open, and mean the same, in every later one."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import FILE, Journal
from edge.store.suppliers import Suppliers
from tests.support.command import objects

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("unit-*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def expected(release, part):
    return json.loads((release / "expected.json").read_bytes())[part]


def holds(new, old):
    """A later version may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return new == old


def test_the_journal_reads_as_it_was_written(release):
    with Journal(release / "data" / FILE) as journal:
        entries = json.loads(msgspec.json.encode(list(journal.find())))
        photo, field = journal.readings(journal.last_seq)
    for new, old in zip(entries, expected(release, "entries"), strict=True):
        assert holds(new, old), old
    assert (photo.pixels.ravel() == np.arange(48)).all() and field.pixel_um == 0.27


def test_the_unit_goes_on_with_its_bundle_corrections_chart_and_suppliers(release):
    with Rig(release / "data", bundles=[]) as rig:
        old = next(rig.unit.journal.find(purpose="delivery"))
        scans = iter(rig.unit.journal.readings(old.seq))
        again = rig.deliver(scans.__next__, supplier="007")
        assert again.seq > len(expected(release, "entries"))
        assert (again.entry.verdict, again.entry.rules) == ("pass", old.entry.rules)
        assert again.entry.corrections == old.entry.corrections != {}
        fat_pct = old.entry.findings["fat_pct"]
        assert again.entry.findings["fat_pct"].bounds() == pytest.approx(fat_pct.bounds(), abs=0.05)
        assert rig.deliver(Milk().packed(3.5), purpose="check").entry.verdict == "pass"
    assert Suppliers(release / "data").get("007").name == "आशा"


@pytest.mark.parametrize("name", ["dish.jpg", "field.jpg"])
def test_a_bundle_finds_the_same_in_the_same_picture(release, name):
    options = ["--model", (release / name).with_suffix(".bundle"), "--simulated"]
    (screened,) = objects("screen", release / name, *options)
    assert expected(release, name)
    for target, finding in expected(release, name).items():
        # Another processor or OpenCV rounds a little differently.
        slack = 0.05 * (finding.get("high", 1) - finding.get("low", 0))
        for part, old in finding.items():
            close = old if isinstance(old, str) else pytest.approx(old, abs=slack)
            assert screened["findings"][target][part] == close
