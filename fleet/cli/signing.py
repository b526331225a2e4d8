"""What the commands that sign have in common."""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec
import sqlalchemy as sa

from edge.core.atomic import write_atomically
from edge.core.errors import InputError
from fleet.cli.options import database_option, format_option, keys_option, opened, print_rows
from fleet.control.keyring import Keyring
from fleet.control.laboratory import EVERY_UNIT
from fleet.control.plans import Step, describe, make_plan, submit
from fleet.store.database import writing
from fleet.store.schema import DAY_S

units_argument = click.argument("names", metavar="UNIT...|all", nargs=-1, required=True)


@dataclass(frozen=True)
class Signer:
    keyring: Keyring
    engine: sa.Engine
    lasting_s: float
    out: Path | None
    form: str

    def units(self, names: Sequence[str]) -> list[str]:
        enrolled = self.keyring.units()
        if list(names) == [EVERY_UNIT]:
            return enrolled
        if unknown := sorted(set(names) - set(enrolled)):
            raise InputError(f"not enrolled: {', '.join(unknown)}")
        return list(dict.fromkeys(names))

    def send(
        self,
        steps: Sequence[Step],
        *,
        files: Iterable[bytes] = (),
        soak_s: float | None = None,
        also_rekey: Collection[str] = (),
        listed: bool = True,
    ) -> None:
        """Sign the steps, and queue them in the hub or save them for it."""
        with self.engine.connect() as db:
            plan = make_plan(
                db,
                self.keyring,
                steps,
                self.lasting_s,
                files=files,
                soak_s=soak_s,
                also_rekey=also_rekey,
            )
        if not plan.commands:
            click.echo("There is nothing to send.", err=True)
            return
        if self.out:
            write_atomically(self.out, msgspec.msgpack.encode(plan))
            note = f"Saved {self.out}. On the hub, run: lactoscreen hub submit {self.out.name}"
        else:
            with writing(self.engine) as db:
                submit(db, plan)
            note = f"Queued. Follow with: lactoscreen fleet commands {plan.id}"
        if listed:
            signed = ((planned.command, planned.held) for planned in plan.commands)
            rows = (
                {
                    "id": c.id,
                    "unit": c.unit,
                    "state": "held" if held else "queued",
                    "command": describe(c.do),
                }
                for c, held in signed
            )
            print_rows(rows, self.form)
        click.echo(note, err=True)


def signs(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for signing, and pass the command a `Signer` first."""

    @keys_option
    @database_option
    @click.option(
        "--expires",
        metavar="DAYS",
        type=click.FloatRange(0, 365, min_open=True),
        default=14,
        show_default=True,
        help="A unit that is offline for longer does not carry it out.",
    )
    @click.option(
        "--out",
        type=click.Path(path_type=Path, dir_okay=False),
        help="Save the signed commands for `hub submit`; --database may then be a backup.",
    )
    @format_option
    @functools.wraps(command)
    def signing(
        keys: Path, database: str, expires: float, out: Path | None, form: str, **options: Any
    ) -> None:
        if math.isnan(expires):
            raise InputError("--expires takes a number of days")
        keyring = Keyring(keys)
        with opened(database) as engine:
            command(Signer(keyring, engine, expires * DAY_S, out, form), **options)

    return signing
