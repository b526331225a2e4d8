import itertools
import shutil

import numpy as np
import pytest

from edge.core.bundle import Bundle, load_bundle
from edge.core.errors import DeviceError, InputError
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.sim.spectra import Spectrometer
from edge.store.installed import FOLDER, Correction, Installed
from edge.store.rules import rules_path
from tests.support.unit import kill_install_after, variant, when_prompted


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        yield rig


def fat(rig):
    """Of one scan, the same each time."""
    scan = Spectrometer().scan(Milk(), np.random.default_rng(0))
    return rig.deliver(lambda: scan).entry.findings["fat_pct"].value


def miscomputing():
    bundle = load_bundle("demo-spectra")
    inputs, answers = bundle.known()
    return Bundle.pack(bundle.manifest, bundle.files(), inputs, answers + 1).content


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (lambda: variant(instrument="nirscan").content, "for instrument nirscan"),
        (lambda: variant(serial="OTHER").content, "serial number OTHER"),
        (lambda: variant("raw-milk", instrument=None).content, "axis"),
        (lambda: load_bundle("demo-micrographs").content, "microscope"),
        (lambda: variant().content[:-200], "not a usable bundle"),
        (miscomputing, "known answers"),
    ],
)
def test_an_unsuitable_bundle_is_refused_and_changes_nothing(rig, content, why):
    before = rig.unit.installed.index()
    with pytest.raises((InputError, DeviceError), match=why):
        rig.unit.install_bundle(content())
    assert rig.unit.installed.index() == before


def test_a_real_unit_refuses_a_simulated_bundle(tmp_path):
    with pytest.raises(InputError, match="simulated milk"), Rig(tmp_path, simulated=False):
        pass


def test_a_new_bundle_takes_over_between_samples_and_can_be_rolled_back(rig):
    new = variant(name="new").content
    when_prompted(rig, "turn", lambda: rig.unit.install_bundle(new))
    assert [list(rig.deliver(Milk()).entry.bundles) for _ in range(2)] == [
        ["demo-spectra"],
        ["new"],
    ]
    rig.unit.install_bundle(new)
    rig.unit.roll_back()
    assert list(rig.deliver(Milk()).entry.bundles) == ["demo-spectra"]
    assert rig.unit.journal.count(name="installed") == 3
    rig.unit.roll_back()
    with pytest.raises(InputError, match="no earlier version"):
        rig.unit.roll_back()


def test_changed_rules_need_a_new_version(rig):
    old = rules_path("demo").read_bytes()
    changed = old.replace(b"min = 3.0", b"min = 5.0")
    with pytest.raises(InputError, match="new version"):
        rig.unit.install_rules(changed)
    rig.unit.install_rules(changed.replace(b'version = "1"', b'version = "2"'))
    assert rig.deliver(Milk()).entry.verdict == "fail"
    assert rig.unit.installed.rules_file("demo@1") == old


def test_a_correction_outlives_the_bundle_but_stays_with_its_spectrometer(tmp_path):
    with Rig(tmp_path) as rig:
        plain = fat(rig)
        for _ in range(2):
            rig.unit.correct(rig.optics.serial, "fat_pct", slope=1.1, offset=-0.2)
        rig.unit.install_bundle(variant(name="new").content)
        assert fat(rig) == pytest.approx(1.1 * plain - 0.2, abs=0.002)
        assert rig.unit.status().result.entry.corrections == {"fat_pct": (1.1, -0.2)}
        for serial, target in (("OTHER", "fat_pct"), (rig.optics.serial, "fatt")):
            with pytest.raises(InputError):
                rig.unit.correct(serial, target, offset=1)
    with Rig(tmp_path, bundles=[], optics=Spectrometer(5)) as rig:
        assert fat(rig) == pytest.approx(plain, abs=0.01)


def test_corrections_that_come_with_a_bundle_go_back_with_it(rig):
    plain, serial = fat(rig), rig.optics.serial
    rig.unit.correct(serial, "fat_pct", offset=0.1)
    refitted = [Correction(serial, "fat_pct", offset=0.3)]
    rig.unit.install_bundle(variant(name="new").content, corrections=refitted)
    assert fat(rig) == pytest.approx(plain + 0.3, abs=0.002)
    rig.unit.roll_back()
    assert fat(rig) == pytest.approx(plain + 0.1, abs=0.002)
    rig.unit.install_bundle(variant(serial=serial).content)
    assert fat(rig) == pytest.approx(plain, abs=0.002)


def test_a_damaged_bundle_is_a_named_fault_until_it_is_installed_again(tmp_path):
    bundle = load_bundle("demo-spectra")
    Installed(tmp_path / FOLDER).add_bundle(bundle)
    next((tmp_path / FOLDER).glob("*.bundle")).write_bytes(variant(name="other").content)
    with Rig(tmp_path, bundles=[]) as rig:
        assert rig.unit.status().fault.code == "bundle"
        assert rig.deliver(Milk()).entry.causes == ("untested",)
        rig.unit.install_bundle(bundle.content)
        rig.wait_for(lambda status: status.state == "ready" or rig.clock.skip(5))
        assert rig.deliver(Milk()).entry.verdict == "measured"


def test_killed_at_every_step_of_an_install_a_unit_restarts_with_a_whole_bundle(tmp_path):
    Installed(tmp_path / "before").add_bundle(load_bundle("demo-spectra"))
    new, tried, used = variant(name="new"), set(), []
    for lines in itertools.count():
        folder = shutil.copytree(tmp_path / "before", tmp_path / str(lines) / FOLDER)
        killed = kill_install_after(folder, new, lines)
        if (left := tuple(sorted(path.read_bytes() for path in folder.iterdir()))) not in tried:
            tried.add(left)
            with Rig(folder.parent, bundles=[]) as rig:
                used += rig.deliver(Milk()).entry.bundles
                rig.unit.install_bundle(new.content)
            assert not list(folder.glob(".*.part"))
        if not killed:
            break
    assert len(used) == len(tried) > 4
    assert [name for name, _ in itertools.groupby(used)] == ["demo-spectra", "new"]
