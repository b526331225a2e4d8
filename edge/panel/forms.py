"""What was typed into a form, or an `InputError` that names the field by its label."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from flask import request

from edge.core.errors import InputError
from edge.core.wording import _
from edge.files.tables import Table, read_table
from edge.store.names import one_line


def optional_text(field: str, label: str, most: int = 100) -> str | None:
    """The form comes before the address, which may still hold what the form was opened with."""
    typed = one_line(request.form.get(field, request.args.get(field, "")))
    if len(typed) > most:
        raise InputError(_("{label}: use up to {most} letters.").format(label=label, most=most))
    return typed or None


def text(field: str, label: str, most: int = 100) -> str:
    if typed := optional_text(field, label, most):
        return typed
    raise InputError(_("{label}: fill this in.").format(label=label))


def number(field: str, label: str, low: float, high: float) -> float | None:
    """A comma is the decimal mark, unless it could as well mark thousands."""
    typed = optional_text(field, label)
    if typed is None:
        return None
    try:
        value = float(typed if len(typed.partition(",")[2]) == 3 else typed.replace(",", "."))
    except ValueError:
        value = None
    if value is None or not low <= value <= high:
        raise InputError(
            _("{label}: give a number from {low} to {high}, such as 12.5").format(
                label=label, low=low, high=high
            )
        )
    return value


def choice(field: str, label: str, offered: Collection[str]) -> str | None:
    chosen = optional_text(field, label)
    if chosen is not None and chosen not in offered:
        raise InputError(_("{label}: choose one from the list.").format(label=label))
    return chosen


def moment(field: str, label: str) -> datetime:
    """A date or a date and time, as a browser's field gives it, without a zone."""
    try:
        typed = datetime.fromisoformat(text(field, label)).replace(tzinfo=None)
    except ValueError:
        typed = datetime.min
    if not 1970 <= typed.year < 2200:
        raise InputError(_("{label}: give a date, such as 2030-01-31.").format(label=label))
    return typed


def temperature() -> float | None:
    return number("temperature_c", _("Milk °C"), -5, 80)


def upload() -> tuple[str, bytes]:
    """The name and content of the form's file."""
    file = request.files.get("file")
    if not file or not file.filename:
        raise InputError(_("Choose a file first."))
    return file.filename, file.read()


def uploaded_table(expect: Collection[str]) -> Table:
    name, content = upload()
    return read_table(Path(name), content, expect=expect)
