"""What the panel's pages work with."""

import functools
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from concurrent.futures import TimeoutError as NoAnswer
from dataclasses import dataclass
from typing import cast

from flask import current_app

from edge.core.errors import DeviceError
from edge.core.record import Entry, Stamped
from edge.core.wording import _
from edge.panel import forms
from edge.panel.button import Button
from edge.panel.pairing import Pairing
from edge.panel.slip import Line, delivery_slip
from edge.store.deliveries import Delivery
from edge.store.rules import load_rules, shipped_rules
from edge.store.shifts import Shift
from edge.store.suppliers import MILKS, Suppliers
from edge.unit.job import Job
from edge.unit.loop import Unit
from edge.unit.panel_config import PanelConfig

_ANSWER_S = 30


@dataclass
class Station:
    unit: Unit
    config: PanelConfig
    suppliers: Suppliers
    pairing: Pairing
    _job: "Future[Stamped] | None" = None

    def __post_init__(self) -> None:
        self.button = Button(self.unit)
        self.shift = functools.lru_cache(4)(functools.partial(Shift, self.unit.journal))

    def milks(self) -> list[str]:
        return list(dict.fromkeys([*MILKS, self.unit.config.milk, *self.unit.status().preparation]))

    def chosen_milk(self) -> str | None:
        return forms.choice("milk", _("Milk"), self.milks())

    def operator(self) -> str | None:
        return self.unit.journal.recall("operator", str, "") or None

    def start(self, job: Job) -> None:
        """Return once the loop has the job, so that no page shows the last verdict as its own."""
        self._job = outcome = self.unit.measure(job)
        status = self.unit.status()
        for _tenth in range(10 * _ANSWER_S):
            if status.job or outcome.done():
                return
            status = self.unit.wait_status(status.version, 0.1)

    def job_failure(self) -> str | None:
        """Why the newest job left no record, if it did not. Ask when none is under way."""
        if self._job is None:
            return None
        try:
            # The loop clears its status just before it settles the job.
            failure = self._job.exception(0.1)
        except CancelledError:
            return _("The test was stopped.")
        except NoAnswer:
            return None
        return str(failure) if failure else None

    def forget_job(self) -> None:
        self._job = None

    def record(self, entry: Entry) -> Stamped:
        """Return once the entry is safely in the journal."""
        try:
            return self.unit.append(entry).result(_ANSWER_S)
        except NoAnswer as error:
            raise DeviceError(_("The unit is busy. Look whether it was done.")) from error

    def slip(self, delivery: Delivery) -> list[Line]:
        supplier = self.suppliers.get(delivery.record.supplier)
        return list(delivery_slip(self.config.title, delivery, supplier))

    def print(self, lines: Iterable[Line]) -> None:
        from edge.panel.escpos import print_slip

        if not self.config.printer:
            raise DeviceError(_("This unit has no slip printer."))
        print_slip(list(lines), self.config.printer, self.config.printer_dots)


def station() -> Station:
    return cast(Station, current_app.extensions["station"])


def products() -> dict[str, str]:
    """The titles of the shipped rules, by name. The demo's limits are not for real milk."""
    simulated = station().unit.config.simulated
    return {name: title for name, title in _titles().items() if simulated or name != "demo"}


@functools.cache
def _titles() -> dict[str, str]:
    return {name: load_rules(name).title for name in shipped_rules()}
