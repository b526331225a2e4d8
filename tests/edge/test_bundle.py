import io
import zipfile

import msgspec
import pytest

from edge.core import bundle as module
from edge.core.bundle import Bundle, load_bundle, shipped_bundles
from edge.core.errors import DeviceError, InputError
from edge.core.manifest import FORMAT, Quantity
from edge.screening.assay import Assay
from tests.support.toy import toy_bundle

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
