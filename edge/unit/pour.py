"""Taking the readings of one dish of milk, with the prompts between them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future

import numpy as np

from edge.core.errors import UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Reading, Spectrum
from edge.core.wording import _
from edge.instruments.camera import Camera
from edge.instruments.spectrometer import Spectrometer
from edge.screening.assay import Assay
from edge.screening.trial import Trial
from edge.store.raw import pack_reading
from edge.unit.collection import Collection
from edge.unit.config import Routine
from edge.unit.desk import Desk
from edge.unit.shelf import steps_for

_LEAST_REPEATS = 2
_DRIFT_SD = 4.0


class Pour:
    """Each reading goes to every one of `judges`; the first decides whether it is usable.

    Judging a photo and packing each reading are left to `workers`, while the next is taken.
    """

    def __init__(
        self, desk: Desk, routine: Routine, workers: Executor, judges: Sequence[Trial | Collection]
    ) -> None:
        self._desk, self._routine, self._workers, self._judges = desk, routine, workers, judges
        self._photo: Future[str | None] | None = None
        self._packed: dict[Reading, Future[bytes]] = {}

    def photograph(self, camera: Camera) -> None:
        self._desk.say("scanning", _("Measuring. Leave the dish in place."))
        photo = camera.capture()
        self._photo = self._workers.submit(self._judge, photo)
        self._packed[photo] = self._workers.submit(pack_reading, photo)

    def scan(self, spectrometer: Spectrometer, settled: Callable[[int], bool]) -> None:
        """Scan at dish positions until `settled`. Raises `UnusableReading` if too few are good."""
        planned = self._routine.positions

        def take(taken: int) -> Reading:
            if taken:
                self._desk.say("turn", _("Turn the dish a little."), (taken, planned))
                self._desk.pause(self._routine.move_s)
            self._desk.say("scanning", _("Measuring. Leave the dish in place."), (taken, planned))
            return spectrometer.scan()

        self._repeat(take, planned, settled)

    def magnify(
        self, microscope: Camera, assays: Sequence[Assay], settled: Callable[[int], bool]
    ) -> None:
        """As `scan`, for as many fields of a slide as the assays want, prepared as they say."""
        specs = {a: s for a in assays if isinstance(s := a.manifest.input, MicrographInput)}
        planned = max(spec.fields for spec in specs.values() or [MicrographInput(1.0)])
        text = _("Put a slide of this milk under the microscope and focus.")
        self._desk.ask("slide", text, steps=steps_for(list(specs)))

        def take(taken: int) -> Reading:
            if taken:
                self._desk.say("field", _("Move the slide to a new field."), (taken, planned))
                self._desk.pause(self._routine.move_s)
            self._desk.say("scanning", _("Keep the slide still."), (taken, planned))
            return microscope.capture()

        self._repeat(take, planned, settled)

    def finish(self) -> None:
        """Wait for the photo's judgement. Raises `UnusableReading` if the photo is of no use."""
        photo, self._photo = self._photo, None
        if photo and (fault := self._desk.wait_for(photo)):
            raise UnusableReading(fault)

    def scans(self) -> list[Spectrum]:
        return [reading for reading in self._packed if isinstance(reading, Spectrum)]

    def packed(self, only: Sequence[Reading] | None = None) -> list[bytes]:
        return [self._packed[r].result() for r in (self._packed if only is None else only)]

    def _repeat(
        self, take: Callable[[int], Reading], planned: int, settled: Callable[[int], bool]
    ) -> None:
        """A dropped reading is taken again, until most of the planned number have been."""
        taken, fault = 0, None
        while True:
            reading = take(taken)
            taken += 1
            self._packed[reading] = self._workers.submit(pack_reading, reading)
            self.finish()
            fault = self._judge(reading) or fault
            usable = self._judges[0].count(type(reading))
            if taken - usable > max(1, planned // 2):
                raise UnusableReading(fault or _("The repeats disagree. Mix the milk and refill."))
            if usable > taken - usable and (
                usable >= planned or (usable >= _LEAST_REPEATS and settled(planned))
            ):
                return

    def _judge(self, reading: Reading) -> str | None:
        faults = [judge.add(reading) for judge in self._judges]
        return faults[0]


def require_no_cream(fat_pct: Sequence[float], repeat_sd: float, half_width: float) -> None:
    """Raise `UnusableReading` if fat has a trend, from the first repeat to the last, that is
    beyond both the repeats' noise and the interval that would be reported."""
    steps = np.arange(len(fat_pct)) - (len(fat_pct) - 1) / 2
    trend = float(steps @ fat_pct / (steps @ steps) * (len(fat_pct) - 1))
    if abs(trend) > max(_DRIFT_SD * 2**0.5 * repeat_sd, half_width):
        text = _(
            "Fat moved by {trend:+.2f} between the first scan and the last: the cream is rising. "
            "Mix the milk, refill the dish and measure at once."
        )
        raise UnusableReading(text.format(trend=trend))
