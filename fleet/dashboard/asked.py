"""What a request asks for, and the database that answers it."""

import time
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa
from flask import current_app, g, request, url_for

from edge.core.errors import InputError
from edge.panel import forms
from fleet.store.schema import DAY_S
from fleet.store.trends import sites

PERIODS = {"7": "7 days", "30": "30 days", "90": "90 days", "365": "A year"}
PAGE = 50  # rows

_EPOCH = date(1970, 1, 1)


def engine() -> sa.Engine:
    found: sa.Engine = current_app.extensions["engine"]
    return found


def database() -> sa.Connection:
    """This request's connection, for reading."""
    if "db" not in g:
        g.db = engine().connect()
    db: sa.Connection = g.db
    return db


def close_database(_error: BaseException | None = None) -> None:
    if db := g.pop("db", None):
        db.close()


def link(endpoint: str | None = None, **changes: Any) -> str:
    """This page, or another, with the present choices but for `changes`."""
    kept = {name: text for name, text in request.args.items() if text and name[:1].isalpha()}
    kept.pop("endpoint", None)
    values: dict[str, Any] = kept | ({} if endpoint else request.view_args or {}) | changes
    return url_for(endpoint or str(request.endpoint), **values)


def text(field: str) -> str | None:
    """As typed, but for the padding: names come from units, and may hold anything."""
    return request.args.get(field, "").strip() or None


def today() -> int:
    return int(time.time() // DAY_S)


def day(field: str, label: str) -> int | None:
    """A date, as days since 1970."""
    typed = text(field)
    try:
        return (date.fromisoformat(typed) - _EPOCH).days if typed else None
    except ValueError:
        raise InputError(f"{label}: give a date such as 2027-03-31.") from None


def period() -> range:
    last = day("until", "Until")
    last = today() if last is None else last
    if not 365 <= last <= today() + 365:
        raise InputError("Until: give a date between 1971 and a year from now.")
    return range(last + 1 - int(forms.choice("days", "Period", PERIODS) or 30), last + 1)


@dataclass(frozen=True)
class Scope:
    """The chosen site or unit. `names` are the units that it covers, and `None` is all."""

    site: str | None
    unit: str | None
    names: list[str] | None
    site_of: dict[str, str]

    @property
    def sites(self) -> list[str]:
        return sorted(set(self.site_of.values()), key=str.casefold)


def scope() -> Scope:
    site, unit = request.args.get("site") or None, text("unit")
    site_of = sites(database())
    names = [name for name, at in site_of.items() if site in (None, at) and unit in (None, name)]
    return Scope(site, unit, names if site or unit else None, site_of)


@dataclass(frozen=True)
class Slice:
    """One page of a list that has `total` rows."""

    rows: list[Any]
    number: int
    total: int

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE + 1

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


def one_page(rows: list[Any]) -> Slice:
    pages = max(1, -(-len(rows) // PAGE))
    number = min(max(1, request.args.get("page", 1, type=int)), pages)
    return Slice(rows[(number - 1) * PAGE : number * PAGE], number, len(rows))
