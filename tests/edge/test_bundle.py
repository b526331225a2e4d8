import contextlib
import io
import tracemalloc
import zipfile

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core import bundle as module
from edge.core.bundle import Bundle, load_bundle, shipped_bundles
from edge.core.errors import DeviceError, InputError
from edge.core.finding import Finding
from edge.core.manifest import FORMAT, Quantity
from edge.screening.assay import Assay
from tests.support.toy import toy_bundle, toy_scan

FAT = Quantity("fat_pct", 0.1)


def test_the_same_parts_give_the_same_file(tmp_path):
    toy_bundle(FAT).save(tmp_path / "a.bundle")
    assert load_bundle(tmp_path / "a.bundle").sha256 == toy_bundle(FAT).sha256


def test_a_cut_file_is_refused():
    with pytest.raises(InputError, match="not a usable bundle"):
        Bundle.parse(toy_bundle(FAT).content[:-40])


def test_a_newer_format_asks_for_an_upgrade():
    bundle = toy_bundle(FAT)
    with pytest.raises(InputError, match="newer lactoscreen"):
        newer = msgspec.structs.replace(bundle.manifest, format=FORMAT + 1)
        Bundle.pack(newer, bundle.files(), *bundle.known())


def test_a_bundle_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 2**20)
    content = io.BytesIO(toy_bundle(FAT).content)
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2**21))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        Bundle.parse(content.getvalue())


def test_a_graph_that_misses_the_known_answers_is_not_run():
    bundle = toy_bundle(FAT)
    inputs, answers = bundle.known()
    with pytest.raises(DeviceError, match="known answers"):
        Assay(Bundle.pack(bundle.manifest, bundle.files(), inputs, answers + 0.1))


def test_shipped_bundles_run_and_have_cards_and_stay_small():
    shipped = shipped_bundles()

    assert {"raw-milk", "demo-spectra"} <= set(shipped)
    assert sum(path.stat().st_size for path in shipped.values()) < 15e6
    for name, path in shipped.items():
        assert Assay(load_bundle(name)).manifest.name == name
        assert "Rebuild" in path.with_suffix(".md").read_text(encoding="utf-8")


def repacked(member, change):
    """The toy bundle with one member changed, as bytes."""
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(toy_bundle(FAT).content)) as old,
        zipfile.ZipFile(content, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return content.getvalue()


@pytest.mark.parametrize(
    ("member", "old", "new", "why"),
    [
        ("manifest.json", b'"half_width": 0.1', b'"half_width": -0.1', "fat_pct are impossible"),
        ("manifest.json", b'"half_width": 0.1', b'"half_width": 1e300', "fat_pct are impossible"),
        ("manifest.json", b'"refer_above": 1.0', b'"refer_above": 0', "Q are impossible"),
        ("manifest.json", b"1020.0", b"900.0", "do not ascend"),
        ("manifest.json", b"1020.0,", b"", "do not fit"),
        (
            "manifest.json",
            b'"distances": [',
            b'"distances": [{"name": "T", "refer_above": 1, "invalid_above": 2},',
            "do not fit",
        ),
        ("known/answers.npy", b"NUMPY", b"DUMPY", "cannot be read"),
        ("known/inputs.npy", b"(2, 8), }" + b" " * 12, b"(2000000000000, 8), }", "cannot be read"),
        ("known/inputs.npy", b"'<f4'", b"'|O' ", "cannot be read"),
    ],
)
def test_a_bundle_at_odds_with_itself_is_refused(member, old, new, why):
    with pytest.raises(InputError, match=why):
        Assay(Bundle.parse(repacked(member, lambda content: content.replace(old, new))))


@given(st.data())
def test_a_damaged_bundle_is_refused_or_gives_the_same_answer(data):
    content = bytearray(toy_bundle(FAT).content)
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))

    with contextlib.suppress(InputError):
        found = Assay(Bundle.parse(bytes(content))).measure([toy_scan(4)]).findings
        assert found == {"fat_pct": Finding(4, 3.9, 4.1)}


def test_a_member_that_hides_its_size_is_not_unpacked():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", bytes(2**25))
        archive.filelist[0].file_size = 100

    tracemalloc.start()
    with pytest.raises(InputError, match="not a usable bundle"):
        Bundle.parse(content.getvalue())
    _now, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 2**22
