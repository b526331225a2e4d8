"""What a test may need from outside: a user's run skips without it, and CI's fails."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest


def lacking(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def need_data():
    folder = os.environ.get("LACTOSCREEN_DATA")
    if not folder or not Path(folder).is_dir():
        lacking("needs the measured data sets: set LACTOSCREEN_DATA (see docs/methods.md)")
    return Path(folder).resolve()


def need_program(name):
    versions = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*versions, os.environ["PATH"], "/usr/sbin"]))
    if not found:
        lacking(f"needs the program {name}")
    return found


def need_module(name):
    if importlib.util.find_spec(name) is None:
        lacking(f"needs the Python package {name}")
