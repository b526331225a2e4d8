"""A unit's health as the fleet sees it."""

import contextlib
import time

import msgspec

from edge.core.errors import LactoscreenError
from edge.core.health import Health
from edge.core.manifest import Manifest, Quantity
from edge.core.messages import Calibration, Heartbeat, Span
from edge.unit.loop import Unit
from edge.unit.shelf import Shelf
from edge.uplink.credentials import Credentials
from edge.uplink.outbox import Outbox

_LOOK_S = 0.2


class Heart:
    def __init__(
        self, unit: Unit, outbox: Outbox, credentials: Credentials, every_s: float
    ) -> None:
        self._unit, self._outbox, self._credentials = unit, outbox, credentials
        self._every_s = every_s
        self._manifests: dict[str, Manifest] = {}
        self._last: Heartbeat | None = None
        self._looked_at = 0.0

    def has_news(self) -> bool:
        """Whether something that a manager acts on has changed since the last heartbeat."""
        if self._last is None or (self._last.backlog and not self._outbox.backlog):
            return True
        if time.monotonic() < self._looked_at + _LOOK_S:
            return False
        self._looked_at = time.monotonic()
        return _news_in(self._unit.health()) != _news_in(self._last)

    def beat(self, readings: list[int], uplink_fault: str | None) -> Heartbeat:
        unit, outbox = self._unit, self._outbox
        health, now = unit.health(), unit.clock.time()
        self._last = beat = Heartbeat(
            **msgspec.structs.asdict(health),
            time=round(now, 3),
            every_s=self._every_s,
            journal=unit.journal.id,
            spans=[Span(*span) for span in unit.journal.spans()],
            sent=outbox.sent,
            confirmed=outbox.confirmed,
            backlog=outbox.backlog,
            backlog_age_s=round(outbox.backlog_age_s(now)),
            readings=readings,
            lost=outbox.lost,
            uplink_fault=uplink_fault,
            fleet_key=self._credentials.fleet_key(),
            certificate_expires=self._credentials.expires(),
        )
        with contextlib.suppress(LactoscreenError, OSError):  # the loop names this fault
            beat.calibrations = self._calibrations(health.spectrometer)
        return beat

    def _calibrations(self, serial: str | None) -> list[Calibration]:
        installed, found = self._unit.installed, []
        index = installed.index()
        for slot in (slot for slot in index.current.bundles if slot.kind == "spectrum"):
            if slot.sha256 not in self._manifests:
                self._manifests[slot.sha256] = installed.bundle(slot.sha256).manifest
            manifest = self._manifests[slot.sha256]
            set_here = Shelf(index=index).corrections(slot.milk, serial)
            corrections = {
                target.name: set_here.get(target.name, (1.0, 0.0))
                for target in manifest.targets
                if isinstance(target, Quantity)
            }
            found.append(Calibration(slot.sha256, slot.milk, corrections, bool(manifest.serial)))
        return found


def _news_in(health: Health) -> object:
    return (
        health.fault,
        health.check,
        health.spectrometer,
        health.bundles,
        health.rules,
        health.corrections,
    )
