"""What an operator asks a unit to measure."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import msgspec

from edge.core.errors import InputError
from edge.core.record import Purpose, Stamped
from edge.core.wording import _

_MOST_KG = 100_000


class Job(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Most fields go into the record as they are; the unit names the sample if nobody did.

    The id of an earlier `delivery` makes this a retest, which takes over what it leaves out.
    `rules` names shipped rules to use instead of the installed ones. In a check, a `lot` other
    than the present one starts a new lot.
    """

    purpose: Purpose = "delivery"
    sample: str | None = None
    delivery: str | None = None
    supplier: str | None = None
    milk: str | None = None
    quantity_kg: float | None = None
    temperature_c: float | None = None
    operator: str | None = None
    declared: dict[str, str | float] = {}
    case: str | None = None
    seal: str | None = None
    product: str | None = None
    labels: dict[str, str | float] = {}
    group: str | None = None
    lot: str | None = None
    rules: str | None = None
    microscope: bool = False

    def __post_init__(self) -> None:
        if self.quantity_kg is not None and not 0 < self.quantity_kg <= _MOST_KG:
            raise InputError(
                _("The quantity must be above 0 and at most {most} kg.").format(most=_MOST_KG)
            )
        if self.temperature_c is not None and not -5 <= self.temperature_c <= 100:
            raise InputError(_("The milk's temperature must be between -5 and 100 °C."))


class Ticket:
    """A job under way. The unit is `free` for the next before anyone hears how this one ended."""

    def __init__(self, job: Job, free: Callable[[], None]) -> None:
        self.job, self._free = job, free
        self.future: Future[Stamped] = Future()

    def end(self, outcome: Stamped | BaseException | None) -> None:
        """With the record, with the reason why there is none, or (`None`) as cancelled."""
        free, self._free = self._free, lambda: None
        free()
        with suppress(InvalidStateError):  # whoever asked has stopped waiting
            if outcome is None:
                self.future.cancel()
            elif isinstance(outcome, Stamped):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)
