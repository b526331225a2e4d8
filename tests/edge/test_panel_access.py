"""Who may use the panel, in what language, and whether its evidence can be trusted."""

import subprocess
import sys
from pathlib import Path

import pytest
from babel.messages.pofile import read_po, write_po

from edge.core.errors import DeviceError, InputError, LactoscreenError
from edge.core.signing import create_key, public_hex
from edge.panel.app import serve_panel
from edge.panel.language import choose_language
from edge.panel.pairing import ATTEMPTS, CODE_LIFE_S, Pairing
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.evidence import verify_evidence
from edge.unit.panel_config import PanelConfig
from tests.support.command import lactoscreen
from tests.support.panel import client_of, submit, words_of

ROOT = Path(__file__).parents[2]
TEMPLATE = ROOT / "edge/locale/lactoscreen.pot"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("unit"), rules="demo") as rig:
        rig.dish = Milk()
        yield rig


def phone_of(rig):
    phone = client_of(rig)
    phone.environ_base["REMOTE_ADDR"] = "192.0.2.7"  # Flask's test client opens no socket
    return phone


def catalogue(path):
    with path.open("rb") as file:
        return read_po(file)


def test_no_other_site_can_read_or_operate_the_panel(rig):
    client, before = client_of(rig, names=("unit.local",)), rig.unit.journal.last_seq
    assert client.get("/shift", headers={"Host": "elsewhere.example"}).status_code == 421
    assert client.get("/shift", headers={"Host": "a b["}).status_code in (400, 421)
    assert client.get("/pair", headers={"Host": "unit.local:8080"}).status_code == 200
    for headers in (
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/shift/end", headers=headers).status_code == 403
    assert rig.unit.journal.last_seq == before
    assert "frame-ancestors 'none'" in client.get("/shift").headers["Content-Security-Policy"]


def test_another_device_gets_nothing_until_it_is_paired(rig):
    phone = phone_of(rig)
    screen = phone.application.test_client()
    for rule in phone.application.url_map.iter_rules():
        if rule.endpoint not in ("pair.enter", "static", "shared.static"):
            method = "GET" if "GET" in rule.methods else "POST"
            response = phone.open(rule.rule.replace("<", "").replace(">", ""), method=method)
            assert response.status_code == 403 or response.location == "/pair", rule
    assert screen.get("/shift", headers={"X-Forwarded-For": "192.0.2.7"}).location == "/pair"

    code = screen.post("/pair/code", headers={"Accept": "text/plain"}).text
    assert phone.post("/pair", data={"code": "x"}).status_code == 403
    phone.post("/pair", data={"code": code})
    assert phone.get("/shift").status_code == 200
    assert phone.post("/pair/code").status_code == 403

    after_reboot = phone_of(rig)
    after_reboot.set_cookie("paired", phone.get_cookie("paired").value)
    assert after_reboot.get("/shift").status_code == 200
    screen.post("/pair/forget")
    assert phone.get("/shift").location == "/pair"


def test_a_code_serves_once_and_lapses(tmp_path):
    now = [0.0]
    pairing = Pairing(tmp_path, lambda: now[0])
    assert pairing.redeem("") is None
    code = pairing.offer()
    assert pairing.redeem(code) and not pairing.redeem(code)
    code = pairing.offer()
    assert not any(pairing.redeem(guess) for guess in ["é"] * ATTEMPTS + [code])
    code = pairing.offer()
    now[0] += CODE_LIFE_S + 1
    assert pairing.redeem(code) is None


def test_the_panel_is_on_loopback_and_gives_a_code_to_the_command(rig, tmp_path):
    with serve_panel(rig.unit, PanelConfig(port=0)) as url:
        assert url.startswith("http://127.0.0.1:")
        port = int(url.rstrip("/").rpartition(":")[2])
        config = tmp_path / "unit.toml"
        config.write_text(f'unit = "u"\ndata_dir = "d"\n[panel]\nport = {port}\n')
        assert lactoscreen("pair", "--config", config).stdout.strip().isdecimal()
        taken = serve_panel(rig.unit, PanelConfig(port=port))
        with pytest.raises(DeviceError, match="choose another"), taken:
            pass


def test_evidence_fails_with_another_key_and_after_any_change(rig, tmp_path):
    client = client_of(rig)
    case = {"inspector": "R", "place": "Here", "confirmed": "on", "time": "2030-01-01T10:00"}
    client.post("/cases", data=case)
    submit(client, rig, "/cases/C1/samples", seal="../A")
    content, key = client.get("/cases/C1/evidence").data, client.get("/cases/key").text
    assert verify_evidence(content, key, "it").inspection.samples[0].record.seal == "../A"

    places = [*range(0, len(content), len(content) // 50), *range(len(content) - 160, len(content))]
    # 0x20 turns a digit of the signature into its capital.
    spoilt = [content[:n] + bytes([content[n] ^ 0x20]) + content[n + 1 :] for n in places]
    for changed in (*spoilt, content + b"0", b"0" + content, content[:-1], b""):
        with pytest.raises(LactoscreenError, match="NOT verified"):
            verify_evidence(changed, key, "it")

    file = tmp_path / "evidence.zip"
    file.write_bytes(content)
    assert "seal ../A  pass (simulated)" in lactoscreen("verify", file, "--key", key).stdout
    lactoscreen("verify", file, "--key", public_hex(create_key(tmp_path / "other")), status=1)
    assert "64 hexadecimal" in lactoscreen("verify", file, "--key", "x" * 300, status=2).stderr


def test_the_template_holds_all_of_todays_wording(tmp_path):
    fresh = tmp_path / "fresh.pot"
    subprocess.run(
        [ROOT / "scripts/extract-wording", fresh], env={"PYTHON": sys.executable}, check=True
    )
    wanted, held = ({message.id for message in catalogue(path)} for path in (fresh, TEMPLATE))
    assert held == wanted, "run scripts/extract-wording"


def test_a_translation_reaches_pages_and_reasons(rig, tmp_path):
    def translate(word):
        translation = catalogue(TEMPLATE)
        for message in translation:
            message.string = {"ltr": "rtl", "en": "ar"}.get(message.id) or word(message.id)
        with (tmp_path / "ar.po").open("wb") as file:
            write_po(file, translation)
        choose_language(tmp_path / "ar.po")

    client = client_of(rig)
    try:
        translate(lambda english: f"«{english}»")
        rig.dish = Milk().watered(30)
        submit(client, rig, "/deliveries", supplier="1")
        page = client.get("/deliveries")
        assert '<html lang="ar" dir="rtl">' in page.text
        assert "«Fail» «Rejected»" in words_of(page) and "«Suspected adult" in words_of(page)
        with pytest.raises(InputError, match="must keep the"):
            translate(lambda english: english.replace("{label}", "{lable}"))
    finally:
        rig.dish = Milk()
        choose_language(None)
