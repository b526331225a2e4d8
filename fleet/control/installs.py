"""Who gets which bundle or rules, with what corrections, and who gets it first."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from edge.core.bundle import Bundle
from edge.core.commands import Install
from edge.core.errors import InputError
from edge.core.manifest import SpectrumInput
from edge.core.messages import Heartbeat
from edge.screening.assay import Assay
from edge.screening.rules import Rules
from edge.store.installed import milk_key
from fleet.control.commissioning import refitted
from fleet.control.dispatch import command_in
from fleet.control.plans import Step
from fleet.store.schema import commands, units
from fleet.store.units import all_health


class Installs(NamedTuple):
    """`left_out` says why, by unit."""

    actions: dict[str, Install]
    left_out: dict[str, str]


def rules_installs(
    names: Sequence[str], rules: Rules, content: bytes, milk: str | None
) -> Installs:
    sha256 = hashlib.sha256(content).hexdigest()
    install = Install("rules", f"{rules.name}@{rules.version}", sha256, len(content), milk)
    return Installs(dict.fromkeys(names, install), {})


def bundle_installs(
    db: sa.Connection,
    names: Sequence[str],
    bundles: Sequence[Bundle],
    milk: str | None,
    *,
    named: bool,
) -> Installs:
    """A bundle made for one spectrometer goes to that unit, and the master to the others.

    A unit that was `named` is sent the bundle whatever the hub knows, and judges for itself.
    """
    by_serial = {bundle.manifest.serial: bundle for bundle in bundles}
    if len(by_serial) < len(bundles):
        raise InputError("give one master bundle, and at most one for each spectrometer")
    healths, assays = all_health(db, names), {}
    installs = Installs({}, {})
    for unit in names:
        health = healths.get(unit)
        bundle = by_serial.get(health.spectrometer if health else None) or by_serial.get(None)
        if bundle is None and named and len(bundles) == 1:
            bundle = bundles[0]
        if bundle is None:
            installs.left_out[unit] = "no bundle is for its spectrometer"
            continue
        scope = milk_key(milk or bundle.manifest.milk)
        if health and not named and (why := _unsuited(bundle, scope, health)):
            installs.left_out[unit] = why
            continue
        corrections = []
        if health and isinstance(bundle.manifest.input, SpectrumInput):
            if bundle.sha256 not in assays:
                assays[bundle.sha256] = Assay(bundle)
            corrections = refitted(db, unit, health, assays[bundle.sha256], scope)
        name, size = bundle.manifest.name, len(bundle.content)
        installs.actions[unit] = Install(
            "bundle", name, bundle.sha256, size, milk, tuple(corrections)
        )
    return installs


def staged(db: sa.Connection, actions: Mapping[str, Install], first: int) -> list[Step]:
    """The first to get it are units that are connected and have no fault."""
    _require_nothing_held(db, actions)
    online = set(db.scalars(sa.select(units.c.name).where(units.c.state == "online")))
    healths = all_health(db, online)
    sound = {name for name, h in healths.items() if not h.fault and h.check != "failed"}
    order = sorted(actions, key=lambda name: (name not in sound, name))
    return [Step(name, actions[name], held=place >= first) for place, name in enumerate(order)]


def _require_nothing_held(db: sa.Connection, actions: Mapping[str, Install]) -> None:
    """What an earlier rollout holds back would arrive after this, and replace it."""
    held = sa.select(commands).where(commands.c.state == "held", commands.c.unit.in_(actions))
    for row in db.execute(held):
        earlier = command_in(row.signed).do
        if isinstance(earlier, Install) and earlier.what == actions[row.unit].what:
            raise InputError(
                f"rollout {row.rollout} has yet to bring {earlier.name} to {row.unit}; "
                f"let it finish, or run: lactoscreen fleet cancel {row.rollout}"
            )


def _unsuited(bundle: Bundle, milk: str, health: Heartbeat) -> str | None:
    manifest = bundle.manifest
    if bundle.sha256 in health.bundles.values():
        return "it has this bundle already"
    if manifest.data == "simulated" and not health.simulated:
        return "it screens real milk, and the bundle is of simulated milk"
    if not isinstance(manifest.input, SpectrumInput):
        return None
    instruments = {name.casefold() for name in (manifest.instrument, health.instrument) if name}
    if len(instruments) > 1:
        return f"it has a {health.instrument}, and the bundle is for a {manifest.instrument}"
    targets = {target.name for target in manifest.targets}
    replaced = (c for c in health.calibrations if c.milk == milk and targets & c.corrections.keys())
    if not manifest.serial and any(calibration.transferred for calibration in replaced):
        return "its bundle was transferred to its spectrometer; transfer this one too, or name it"
    return None
