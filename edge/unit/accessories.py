"""Lights, lamp, scale and analyser. A fault in any of them is an alert, and screening goes on."""

from collections.abc import Callable
from typing import TypeVar

from edge.core.errors import DeviceError, UnusableReading
from edge.core.record import Event, Record
from edge.unit.devices import Devices
from edge.unit.job import Job
from edge.unit.recorder import Recorder

T = TypeVar("T")


class Accessories:
    def __init__(self, devices: Devices, recorder: Recorder) -> None:
        self._devices, self._recorder = devices, recorder
        self._awaiting: Record | None = None

    def signal(self, verdict: str | None) -> None:
        self._attempt("pins", lambda: self._devices.pins.show(verdict))

    def lamp(self, on: bool) -> None:
        self._attempt("pins", lambda: self._devices.pins.lamp(on))

    def begin(self, record: Record, job: Job) -> None:
        """Weigh a delivery that has no quantity, and listen afresh to the analyser.

        A retest is not weighed: by then the scale may hold another supplier's can.
        """
        scale, analyser = self._devices.scale, self._devices.analyser
        self.hear_late_analyser()
        self._awaiting = None
        if analyser:
            self._attempt("analyser", analyser.clear)
        if scale and job.purpose == "delivery" and not job.delivery and job.quantity_kg is None:
            kg = self._attempt("scale", scale.weigh)
            record.quantity_kg = kg if kg and kg > 0 else None

    def end(self, record: Record) -> None:
        """The analyser is slower than we are, and no verdict waits for it."""
        if analyser := self._devices.analyser:
            values = self._attempt("analyser", analyser.poll)
            record.analyser = values or {}
            self._awaiting = None if record.analyser else record

    def hear_late_analyser(self) -> None:
        """Values that come before the next test begins belong to the last one."""
        analyser, record = self._devices.analyser, self._awaiting
        if analyser and record and (values := self._attempt("analyser", analyser.poll)):
            self._awaiting = None
            details = {"sample": record.sample, "values": values}
            self._recorder.store(Event("analyser", details, record.delivery))

    def _attempt(self, part: str, action: Callable[[], T]) -> T | None:
        try:
            result = action()
        except (DeviceError, UnusableReading) as error:
            self._recorder.alert(part, str(error))
            return None
        self._recorder.clear(part)
        return result
