"""Who may use the dashboard. Neither a password nor a session's token is stored."""

import secrets
import time
from functools import cache

import sqlalchemy as sa
from werkzeug.security import check_password_hash, generate_password_hash

from edge.core.errors import InputError
from edge.panel.pairing import token_hash
from fleet.store.database import upsert
from fleet.store.schema import sessions, users

SESSION_S = 12 * 3600
SHORTEST_PASSWORD = 10
LONGEST_NAME = 100


def user_names(db: sa.Connection) -> list[str]:
    return list(db.scalars(sa.select(users.c.name).order_by(users.c.name)))


def set_password(db: sa.Connection, name: str, password: str) -> None:
    """Add the user if need be, and end any sessions that the old password began."""
    if not (name.isprintable() and name == name.strip() and 0 < len(name) <= LONGEST_NAME):
        raise InputError(f"a name has 1 to {LONGEST_NAME} printable letters, and no outer spaces")
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"a password needs at least {SHORTEST_PASSWORD} characters")
    upsert(db, users, [{"name": name, "password_hash": generate_password_hash(password)}])
    db.execute(sa.delete(sessions).where(sessions.c.name == name))


def remove_user(db: sa.Connection, name: str) -> None:
    db.execute(sa.delete(sessions).where(sessions.c.name == name))
    if not db.execute(sa.delete(users).where(users.c.name == name)).rowcount:
        raise InputError(f"there is no user named {name}")


def is_password(db: sa.Connection, name: str, password: str) -> bool:
    """It takes as long for an unknown name, so the time does not tell which names exist."""
    known = db.scalar(sa.select(users.c.password_hash).where(users.c.name == name))
    return check_password_hash(known or _hash_of_nobody(), password) and known is not None


def begin_session(db: sa.Connection, name: str) -> str:
    token, now = secrets.token_urlsafe(32), time.time()
    db.execute(sa.delete(sessions).where(sessions.c.expires < now))
    db.execute(sa.insert(sessions).values((token_hash(token), name, now + SESSION_S)))
    return token


def session_user(db: sa.Connection, token: str) -> str | None:
    alive = (sessions.c.token_hash == token_hash(token)) & (sessions.c.expires > time.time())
    name: str | None = db.scalar(sa.select(sessions.c.name).where(alive))
    return name


def end_session(db: sa.Connection, token: str) -> None:
    db.execute(sa.delete(sessions).where(sessions.c.token_hash == token_hash(token)))


@cache
def _hash_of_nobody() -> str:
    return generate_password_hash(secrets.token_urlsafe())
