"""The hub's systemd service."""

import re
import shutil
import subprocess
from pathlib import Path
from string import Template

from tests.support.command import COMMAND
from tests.support.fleet import Fleet
from tests.support.needs import need_program

SERVICE = Path(__file__).parents[2] / "systemd/lactoscreen-hub.service"
PROGRAM = "/opt/lactoscreen/bin/lactoscreen"


def analyse(*args):
    done = subprocess.run([need_program("systemd-analyze"), *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_systemd_verifies_it_and_rates_its_exposure_at_2_or_lower(tmp_path):
    program, service = tmp_path / "lactoscreen", tmp_path / SERVICE.name
    program.touch(0o755)
    service.write_text(SERVICE.read_text().replace(PROGRAM, str(program)))
    assert analyse("verify", service) == ""
    rating = analyse("security", "--offline=true", service)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rating)[1]) <= 2.0


def test_its_command_connects_with_the_files_that_it_is_given(tmp_path):
    text, state = SERVICE.read_text(), tmp_path / "state"
    state.mkdir()
    with Fleet(tmp_path, "a") as fleet:
        for name in re.findall(r"LoadCredential=(.*):", text):
            shutil.copy(fleet.keys / "hubs" / "spare" / name, tmp_path)
        line = Template(re.search(rf"ExecStart={PROGRAM} (.*)", text)[1]).substitute(
            BROKER=fleet.url, CREDENTIALS_DIRECTORY=tmp_path, OPTIONS="--dashboard off"
        )
        command = [*COMMAND, *line.split()]
        with subprocess.Popen(command, cwd=state, stderr=subprocess.PIPE, text=True) as hub:
            said = hub.stderr.readline()
            hub.terminate()
    assert (said, hub.returncode) == (f"connected to {fleet.url}\n", 0)
    assert (state / "hub.sqlite").exists()
