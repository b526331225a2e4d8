"""lactoscreen install"""

from contextlib import suppress
from pathlib import Path

import click

from edge.cli.unit_options import become_owner, config_option
from edge.core.bundle import load_bundle
from edge.files.settings import MAX_BYTES, parse_toml
from edge.files.source import read_bytes
from edge.screening.rules import Rules
from edge.store.installed import FOLDER, Installed
from edge.store.journal import FILE, Journal
from edge.store.rules import rules_path
from edge.store.schema import StorageError
from edge.unit.config import UnitConfig, load_config
from edge.unit.fitting import Seen, vet


@click.command()
@click.argument("names", metavar="[BUNDLE]...", nargs=-1)
@click.option("--rules", metavar="NAME|FILE", help="The rules to judge by.")
@click.option("--milk", metavar="TYPE", help="Use them for this milk type only, such as buffalo.")
@click.option("--remove", metavar="NAME", help="Stop using the bundle of this name.")
@click.option("--roll-back", is_flag=True, help="Undo the last install or removal.")
@config_option
def install(
    names: tuple[str, ...],
    rules: str | None,
    milk: str | None,
    remove: str | None,
    roll_back: bool,
    config_path: Path,
) -> None:
    """Put bundles or rules on this unit, and list what is in use.

    A bundle must suit the unit's instruments and give its known answers here. It replaces any
    that measures the same thing in the same milk. A running unit changes over between samples.

    \b
    Example:
      lactoscreen install cow.bundle --rules india-cow --milk cow
    """
    if roll_back and (names or rules or remove):
        raise click.UsageError("--roll-back takes nothing else")
    config = load_config(config_path)
    bundles = [load_bundle(name) for name in names]
    content = read_bytes(rules_path(rules), MAX_BYTES) if rules else b""
    if rules:
        parse_toml(content, Path(rules), Rules)
    become_owner(config)
    installed, seen = Installed(config.data_dir / FOLDER), _seen(config)
    attached = frozenset(part for part in ("dish_camera", "microscope") if getattr(config, part))
    for bundle in bundles:
        vet(bundle, config, seen, attached)
    if remove:
        installed.remove_bundle(remove)
    if rules:
        installed.add_rules(content, milk, rules)
    for bundle in bundles:
        installed.add_bundle(bundle, milk)
    if roll_back:
        installed.roll_back()
    _list(installed)


def _seen(config: UnitConfig) -> Seen:
    with suppress(StorageError), Journal(config.data_dir / FILE, read_only=True) as journal:
        return Seen.recall(journal)
    return Seen()


def _list(installed: Installed) -> None:
    index = installed.index()
    lines = [
        f"bundle {slot.name} ({slot.sha256[:12]}) for {slot.milk or 'any'} milk: "
        + ", ".join(sorted(slot.targets))
        for slot in index.current.bundles
    ] or ["no bundle is installed"]
    lines += [
        f"rules {name} for {milk or 'any'} milk" for milk, name in index.current.rules.items()
    ]
    lines += [
        f"correction of {c.target} on {c.serial} for {c.milk or 'any'} milk: "
        f"x {c.slope:g} {c.offset:+g}"
        for c in index.corrections
    ]
    click.echo("\n".join(lines))
