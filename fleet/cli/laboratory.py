"""lactoscreen fleet lab, adjust, accept and readings"""

from collections.abc import Sequence
from pathlib import Path

import click
import sqlalchemy as sa

from edge.core.atomic import write_atomically
from edge.core.errors import InputError, LactoscreenError
from edge.core.messages import Heartbeat
from edge.files.tables import read_table
from edge.store.labelled import labelled_files
from edge.store.laboratory import SAMPLE_COLUMNS
from fleet.cli.options import database_option, existing_file, format_option, opened, print_rows
from fleet.cli.signing import Signer, signs, units_argument
from fleet.control.accuracy import FEWEST, SAMPLES
from fleet.control.commissioning import ACCEPTED, Comparison, acceptance, adjustments
from fleet.control.laboratory import EVERY_UNIT, labelled_readings, upload
from fleet.control.plans import Step
from fleet.store.database import writing
from fleet.store.schema import units
from fleet.store.units import all_health

_UNHEARD = Comparison("", None, "the hub has no health from it")
_UNCALIBRATED = Comparison("", None, "it has no bundle for spectra")


@click.command()
@click.argument("file", type=existing_file)
@database_option
@format_option
def lab(file: Path, database: str, form: str) -> None:
    """Match a laboratory's table to records, by its column `sample`.

    Where several units tested a sample of that name, a column `unit` says whose it is. If it was
    the same milk, that lists them or says `all`.

    \b
    Example:
      lactoscreen fleet lab march.csv
    """
    table = read_table(file, expect=SAMPLE_COLUMNS)
    with opened(database) as engine, writing(engine) as db:
        uploaded = upload(db, table)
    print_rows([uploaded._asdict()], form)


@click.command()
@units_argument
@click.option(
    "--last",
    type=click.IntRange(FEWEST, 200),
    default=SAMPLES,
    show_default=True,
    help="How many of the newest laboratory samples to use.",
)
@click.option(
    "--slope", is_flag=True, help="Fit a slope too. The samples must span the whole range."
)
@click.option("--dry-run", is_flag=True, help="Show the corrections, and send nothing.")
@signs
def adjust(signer: Signer, names: tuple[str, ...], last: int, slope: bool, dry_run: bool) -> None:
    """Correct each unit's bias, where the laboratory shows it to be real.

    A correction holds for the spectrometer that is attached now, and for no other.

    \b
    Example:
      lactoscreen fleet adjust all
    """
    rows, steps = [], []
    with signer.engine.connect() as db:
        for unit, health in _healths(db, signer.units(names)).items():
            found = (
                list(adjustments(db, unit, health, last, with_slope=slope))
                if health
                else [_UNHEARD]
            )
            for one in found or [_UNCALIBRATED]:
                fit = one.adjust
                rows.append(_row(unit, one, slope=fit and fit.slope, offset=fit and fit.offset))
                steps += [Step(unit, fit)] if fit else []
    print_rows(rows, signer.form)
    if not dry_run:
        signer.send(steps, listed=False)


@click.command()
@units_argument
@database_option
@format_option
def accept(names: tuple[str, ...], database: str, form: str) -> None:
    """Test each unit's accuracy on ten laboratory samples that it was not adjusted with.

    Exits with status 1 unless every quantity of every unit is accepted.

    \b
    Example:
      lactoscreen fleet accept all
    """
    rows = []
    with opened(database) as engine, writing(engine) as db:
        in_service = sa.select(units.c.name).where(~units.c.revoked).order_by(units.c.name)
        chosen = db.scalars(in_service).all() if names == (EVERY_UNIT,) else names
        for unit, health in _healths(db, chosen).items():
            for one in (acceptance(db, unit, health) if health else [_UNHEARD]) or [_UNCALIBRATED]:
                rows.append(_row(unit, one, limit=one.agreement and one.agreement.limit))
    print_rows(rows, form)
    if failed := dict.fromkeys(str(row["unit"]) for row in rows if row["outcome"] != ACCEPTED):
        raise LactoscreenError(f"not accepted: {', '.join(failed)}")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False))
@click.option("--unit", help="Only this unit's, as `transfer` needs.")
@database_option
def readings(folder: Path, unit: str | None, database: str) -> None:
    """Save the readings whose values are known, as the tables that train and transfer read.

    \b
    Example:
      lactoscreen fleet readings kisumu-1-samples --unit kisumu-1
    """
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty")
    with opened(database) as engine, engine.connect() as db:
        for name, content in labelled_files(labelled_readings(db, unit)):
            write_atomically(folder / name, content)
    if not (tables := sorted(folder.rglob("*.csv"))):
        raise LactoscreenError("the hub has no readings with known values; see `fleet lab`")
    click.echo("\n".join(map(str, tables)))


def _healths(db: sa.Connection, names: Sequence[str]) -> dict[str, Heartbeat | None]:
    known = all_health(db, names)
    return {name: known.get(name) for name in names}


def _row(unit: str, one: Comparison, **more: object) -> dict[str, object]:
    agreement = one.agreement
    return {
        "unit": unit,
        "quantity": one.target,
        "samples": agreement.samples if agreement else 0,
        "bias": agreement and agreement.bias,
        "rmsep": agreement and agreement.rmsep,
        **more,
        "outcome": one.outcome,
    }
