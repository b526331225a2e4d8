"""Finding and reading rules files."""

import os
from pathlib import Path

from edge.core.errors import InputError
from edge.files.settings import read_toml
from edge.screening.rules import Rules


def shipped_rules() -> dict[str, Path]:
    """The rules that were installed with lactoscreen, by name."""
    return {
        path.stem: path for path in sorted((Path(__file__).parents[1] / "rules").glob("*.toml"))
    }


def rules_path(name: str | os.PathLike[str]) -> Path:
    """The file of that name or, where there is none, the shipped rules of that name."""
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_rules()
    if str(name) not in shipped:
        raise InputError(f"{name} is neither a file nor shipped rules ({', '.join(shipped)})")
    return shipped[str(name)]


def load_rules(name: str | os.PathLike[str]) -> Rules:
    return read_toml(rules_path(name), Rules)
