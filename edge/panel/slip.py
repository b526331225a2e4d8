"""What a slip says. The browser and the ESC/POS printer set the same lines."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from edge.core.wording import _
from edge.panel import words
from edge.store.deliveries import Delivery
from edge.store.shifts import COMPOSITION, Summary
from edge.store.suppliers import Supplier


class Line(NamedTuple):
    """`value` is set at the far margin. A line without text is a rule."""

    text: str = ""
    value: str = ""
    style: Literal["plain", "strong", "large"] = "plain"


def delivery_slip(title: str, delivery: Delivery, supplier: Supplier | None) -> Iterator[Line]:
    record = delivery.record
    yield from _heading(title, record.simulated)
    yield Line(words.moment(delivery.time))
    yield Line(_("Supplier"), record.supplier or "–", "strong")
    if supplier and supplier.name:
        yield Line(supplier.name, style="strong")
    yield Line(_("Milk"), words.milk(record.milk))
    yield Line(_("Quantity"), words.kilograms(record.quantity_kg), "strong")
    yield Line()
    for name, finding in record.findings.items():
        # "Added water 2 %", without an interval that reaches zero, would accuse an honest farmer.
        if name in COMPOSITION or finding.low is None or finding.low > 0:
            yield Line(words.quantity(name), words.value(name, finding.value))
    change = delivery.decision  # a cancelled delivery's slip must not pass for a good one
    yield Line(words.verdict(delivery.verdict), style="strong" if change else "large")
    yield from (Line(words.unbroken(reason)) for reason in record.reasons)
    if delivery.standing != delivery.verdict:
        yield Line(words.standing(delivery.standing), style="large" if change else "strong")
    if change:
        yield Line(
            _("Decided by {operator}: {reason}").format(
                operator=change.operator, reason=change.reason
            )
        )
    yield Line()
    yield Line(_("Sample"), record.sample)
    if delivery.tests > 1:
        yield Line(_("Tests"), str(delivery.tests))
    if record.operator:
        yield Line(_("Operator"), record.operator)


def shift_slip(title: str, shift: Summary) -> Iterator[Line]:
    yield from _heading(title, shift.simulated)
    yield Line(_("Shift totals"), style="strong")
    for label, time in zip((_("From"), _("To")), shift.times, strict=False):
        yield Line(label, words.moment(time))
    for total in shift.totals:
        yield Line()
        yield Line(words.standing(total.standing), words.milk(total.milk), "strong")
        yield Line(_("Deliveries"), str(total.count))
        if total.unweighed:
            yield Line(_("Not weighed"), str(total.unweighed))
        yield Line(_("Quantity"), words.kilograms(total.quantity_kg))
        for name, mean in total.means.items():
            yield Line(words.quantity(name), words.value(name, mean))


def _heading(title: str, simulated: bool) -> Iterator[Line]:
    yield Line(title, style="strong")
    if simulated:
        yield Line(_("Simulated: not real milk"), style="strong")
    yield Line()
