"""lactoscreen fleet install, roll-back, self-test and request-readings"""

import click

from edge.core.bundle import load_bundle
from edge.core.commands import RollBack, SelfTest, SendReadings
from edge.core.errors import InputError
from edge.store.rules import load_rules, rules_path
from fleet.cli.signing import Signer, signs, units_argument
from fleet.control.laboratory import EVERY_UNIT
from fleet.control.plans import Step


@click.command()
@click.argument("bundles", metavar="[BUNDLE]...", nargs=-1)
@click.option("--rules", metavar="NAME|FILE", help="Install rules instead of a bundle.")
@click.option("--unit", "names", multiple=True, help="Only this unit; repeatable.")
@click.option("--milk", help="Use it for this type of milk only.")
@click.option(
    "--first",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="How many units get it before the others.",
)
@click.option(
    "--soak",
    metavar="HOURS",
    type=click.FloatRange(0),
    default=24,
    show_default=True,
    help="How long those must work well.",
)
@signs
def install(
    signer: Signer,
    bundles: tuple[str, ...],
    rules: str | None,
    names: tuple[str, ...],
    milk: str | None,
    first: int,
    soak: float,
) -> None:
    """Roll out a bundle or rules: to a few units first, and no further after a failure.

    Give the master bundle and any that were transferred to single spectrometers. Each unit's
    corrections are fitted again for the new bundle, from its laboratory samples.

    \b
    Example:
      lactoscreen fleet install master-2.bundle
      lactoscreen fleet install --rules india-buffalo --milk buffalo --unit anand-4
    """
    from fleet.control.installs import bundle_installs, rules_installs, staged

    if bool(bundles) == bool(rules):
        raise InputError("give either a bundle or --rules")
    if not soak * 3600 < signer.lasting_s:
        raise InputError("the commands would expire during the soak; give a longer --expires")
    chosen = signer.units(names or [EVERY_UNIT])
    with signer.engine.connect() as db:
        if rules:
            parsed, files = load_rules(rules), [rules_path(rules).read_bytes()]
            installs = rules_installs(chosen, parsed, files[0], milk)
        else:
            loaded = [load_bundle(name) for name in bundles]
            files = [bundle.content for bundle in loaded]
            installs = bundle_installs(db, chosen, loaded, milk, named=bool(names))
        steps = staged(db, installs.actions, first)
    for unit, why in installs.left_out.items():
        click.echo(f"{unit} is left out: {why}", err=True)
    signer.send(steps, files=files, soak_s=soak * 3600)


@click.command()
@units_argument
@signs
def roll_back(signer: Signer, names: tuple[str, ...]) -> None:
    """Return units to the bundles, rules and corrections of before their last install.

    \b
    Example:
      lactoscreen fleet roll-back kisumu-1 kisumu-2
    """
    signer.send([Step(unit, RollBack()) for unit in signer.units(names)])


@click.command()
@units_argument
@signs
def self_test(signer: Signer, names: tuple[str, ...]) -> None:
    """Have units try their instruments and bundles, between samples.

    \b
    Example:
      lactoscreen fleet self-test all
    """
    signer.send([Step(unit, SelfTest()) for unit in signer.units(names)])


@click.command()
@click.argument("name", metavar="UNIT")
@click.argument("seqs", metavar="SEQ...", nargs=-1, required=True, type=click.IntRange(1, 2**53))
@signs
def request_readings(signer: Signer, name: str, seqs: tuple[int, ...]) -> None:
    """Ask a unit for the raw readings of the records with these numbers.

    \b
    Example:
      lactoscreen fleet request-readings kisumu-1 1042
    """
    signer.send([Step(unit, SendReadings(seqs)) for unit in signer.units([name])])
