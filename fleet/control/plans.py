"""The manager's side of commands: signing them, and handing them to the hub."""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.core import commands as actions
from edge.core.commands import Action, Command, SignedCommand
from edge.core.errors import InputError
from fleet.control.dispatch import UNDER_WAY, WAITING
from fleet.control.keyring import Keyring
from fleet.store.database import insert
from fleet.store.files import store_file
from fleet.store.schema import commands, rollouts
from fleet.store.units import all_health


class Step(NamedTuple):
    """A step that is `held` waits until the others have gone well."""

    unit: str
    action: Action
    held: bool = False


class Planned(msgspec.Struct):
    signed: SignedCommand
    held: bool

    @property
    def command(self) -> Command:
        return msgspec.json.decode(self.signed.command, type=Command)


class Plan(msgspec.Struct):
    """All that a hub needs, and no private key. It is a rollout if it has `soak_s`."""

    id: str
    commands: list[Planned]
    files: list[bytes]
    soak_s: float | None


def sign(key: Ed25519PrivateKey, command: Command) -> SignedCommand:
    text = msgspec.json.encode(command)
    return SignedCommand(text.decode(), key.sign(text))


def make_plan(
    db: sa.Connection,
    keyring: Keyring,
    steps: Sequence[Step],
    lasting_s: float,
    *,
    files: Iterable[bytes] = (),
    soak_s: float | None = None,
    also_rekey: Collection[str] = (),
) -> Plan:
    """Sign the steps. A unit that still trusts an earlier key is first told of the present one."""
    key = keyring.signing_key()
    if key is None:
        raise InputError(f"the signing key is missing from {keyring.folder / 'private'}")
    present = keyring.register.signing_key
    told = sa.select(commands.c.unit).where(
        commands.c.summary == describe(actions.Trust(present)),
        commands.c.state.in_([*WAITING, *UNDER_WAY]),
    )
    healths = all_health(db, {*also_rekey, *(step.unit for step in steps)})
    being_told = set(db.scalars(told))
    signers = [
        (old, Step(unit, actions.Trust(present)))
        for unit, health in healths.items()
        if unit not in being_told
        and health.fleet_key not in (None, present)
        and (old := keyring.signing_key(health.fleet_key))
    ]
    name, now, planned = os.urandom(4).hex(), time.time(), []
    for number, (signer, step) in enumerate([*signers, *((key, step) for step in steps)], 1):
        issued = now + number * 1e-5  # a unit is sent its commands in this order
        journal = healths[step.unit].journal if step.unit in healths else None
        command = Command(
            f"{name}-{number}", step.unit, issued, now + lasting_s, step.action, journal
        )
        planned.append(Planned(sign(signer, command), step.held))
    return Plan(name, planned, list(files), soak_s)


def submit(db: sa.Connection, plan: Plan) -> None:
    """Queue a plan. Doing so twice changes nothing."""
    for content in plan.files:
        store_file(db, content)
    rows, now = [], time.time()
    for planned in plan.commands:
        command = planned.command
        rolled_out = plan.soak_s is not None and isinstance(command.do, actions.Install)
        rows.append(
            {
                "id": command.id,
                "unit": command.unit,
                "action": command.do.__struct_config__.tag,
                "summary": describe(command.do),
                "signed": msgspec.json.encode(planned.signed),
                "digest": planned.signed.digest,
                "file": getattr(command.do, "sha256", None),
                "issued": command.issued,
                "expires": command.expires,
                "state": "held" if planned.held else "queued",
                "reason": "",
                "updated": now,
                "rollout": plan.id if rolled_out else None,
            }
        )
    if not rows:
        return
    db.execute(insert(db, commands).on_conflict_do_nothing(), rows)
    if plan.soak_s is not None:
        rollout = (plan.id, rows[-1]["summary"], now, plan.soak_s, "running", "")
        db.execute(insert(db, rollouts).values(rollout).on_conflict_do_nothing())


def describe(action: Action) -> str:
    match action:
        case actions.Install():
            return f"install {action.what} {action.name} ({action.sha256[:8]})"
        case actions.Adjust():
            return (
                f"adjust {action.target} on {action.spectrometer} "
                f"to {action.slope:g} x {action.offset:+g}"
            )
        case actions.SendReadings():
            return f"send the readings of {', '.join(map(str, action.seqs[:5]))}" + (
                " and others" if len(action.seqs) > 5 else ""
            )
        case actions.Trust():
            return f"trust the signing key {action.public_key[:8]}"
        case actions.Renew():
            return "renew the certificate"
        case actions.RollBack():
            return "roll back"
        case actions.SelfTest():
            return "self-test"
