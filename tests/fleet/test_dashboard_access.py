"""Who gets into the dashboard, and what other sites and users' text cannot do to it."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from edge.cli.main import cli
from fleet.dashboard.pages.login import ATTEMPTS, WAIT_S
from fleet.store import logins, schema
from fleet.store.database import open_database, writing
from fleet.store.units import raise_alert
from tests.support.dashboard import client_of, hear
from tests.support.fleet import invoke, rows
from tests.support.panel import words_of
from tests.support.traffic import heartbeat

PASSWORD = "correct horse"
ELSEWHERE = {"REMOTE_ADDR": "192.0.2.7"}  # only a value for the test client: nothing is sent there


@pytest.fixture
def hub(tmp_path):
    with open_database(tmp_path / "hub.sqlite") as engine:
        yield engine


def add_user(engine):
    with writing(engine) as db:
        logins.set_password(db, "manager", PASSWORD)


def log_in(client, password=PASSWORD, path="/login", name="manager", **options):
    return client.post(path, data={"name": name, "password": password}, **options)


def is_let_in(client, **options):
    return {200: True, 302: False}[client.get("/", **options).status_code]


def test_no_login_is_needed_only_truly_on_loopback(hub):
    private = client_of(hub)
    assert is_let_in(private)
    assert not is_let_in(private, environ_base=ELSEWHERE)
    assert not is_let_in(private, headers={"X-Forwarded-For": "127.0.0.1"})
    assert not is_let_in(private, base_url="http://192.0.2.1")
    assert not is_let_in(client_of(hub, host="0.0.0.0"))
    assert not is_let_in(client_of(hub, names=["hub.example.org"]))
    assert "fleet user add" in words_of(private.get("/login"))
    add_user(hub)
    assert not is_let_in(private)


def test_every_page_but_the_login_is_closed_without_one(hub):
    client = client_of(hub, host="0.0.0.0")
    urls = client.application.url_map.bind("localhost")
    let_through = set()
    for rule in client.application.url_map.iter_rules():
        path = urls.build(rule.endpoint, dict.fromkeys(rule.arguments, 1))
        for method in rule.methods:
            response = client.open(path, method=method)
            if response.status_code != 403 and not (response.location or "").startswith("/login"):
                let_through.add(rule.endpoint)
    assert let_through == {"login.enter", "static", "shared.static"}


def test_a_login_lasts_until_logout_expiry_or_a_new_password(engine):
    add_user(engine)
    client = client_of(engine, host="0.0.0.0")

    def expire():
        with writing(engine) as db:
            db.execute(schema.sessions.update().values(expires=1))

    for ending in (lambda: client.post("/logout")), expire, (lambda: add_user(engine)):
        cookie = log_in(client).headers["Set-Cookie"]
        token = client.get_cookie("fleet.login").value
        assert is_let_in(client) and "HttpOnly" in cookie and "SameSite=Lax" in cookie
        stored = repr(rows(engine, schema.sessions) + rows(engine, schema.users))
        assert token not in stored and PASSWORD not in stored
        ending()
        client.set_cookie("fleet.login", token)
        assert not is_let_in(client)
    assert log_in(client, name="man\0ager").status_code == 403


def test_guessing_is_slowed_without_shutting_out_other_computers(hub):
    add_user(hub)
    client, now = client_of(hub), [0.0]
    client.application.extensions["door"].clock = lambda: now[0]

    assert {log_in(client, "wrong").status_code for _ in range(ATTEMPTS)} == {403}
    assert log_in(client).status_code == 429
    assert log_in(client, environ_base=ELSEWHERE).status_code == 302
    now[0] += WAIT_S
    assert log_in(client).status_code == 302
    assert log_in(client, name="nobody").status_code == 403


def test_a_login_leads_back_to_the_page_asked_for_and_never_to_another_site(hub):
    add_user(hub)
    client = client_of(hub, names=["hub.example.org"])

    assert log_in(client, path=client.get("/milk?days=7").location).location == "/milk?days=7"
    for wanted in "//example.org", "https://example.org", "/%5Cexample.org", "/%09/example.org":
        assert log_in(client, path=f"/login?next={wanted}").location == "/"
    proxied = {
        "base_url": "http://hub.example.org",
        "headers": {"Origin": "https://hub.example.org"},
    }
    assert "Secure" in log_in(client, **proxied).headers["Set-Cookie"]


def test_another_site_can_neither_post_nor_lend_its_name(hub):
    hear(hub, heartbeat("a", 0))
    with writing(hub) as db:
        raise_alert(db, "a", "hub", "cloned", "Two entries came as one.")
    client = client_of(hub)
    foreign = [
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ]

    for path in "/units/a/dismiss", "/laboratory", "/login", "/logout":
        for headers in foreign:
            assert client.post(path, data={"code": "cloned"}, headers=headers).status_code == 403
    assert client.get("/", base_url="http://rebound.example.org").status_code == 421
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert rows(hub, schema.alerts)
    client.post("/units/a/dismiss", data={"code": "cloned"}, headers={"Origin": "http://localhost"})
    assert not rows(hub, schema.alerts)


def test_users_are_added_listed_and_removed_by_command(hub):
    where = ["--database", hub.url.database]

    def add(password):
        return CliRunner().invoke(cli, ["fleet", "user", "add", "manager", *where], password + "\n")

    assert "at least 10" in str(add("short").exception)
    assert add(PASSWORD).exit_code == 0
    assert invoke("fleet", "user", "list", *where).split() == ["name", "manager"]
    client = client_of(hub, host="0.0.0.0")
    log_in(client)
    assert is_let_in(client)
    invoke("fleet", "user", "remove", "manager", *where)
    assert not is_let_in(client)
    assert "no user named" in invoke("fleet", "user", "remove", "manager", *where, status=2)


def test_a_broken_database_gives_a_message_that_tells_a_visitor_nothing(hub):
    with writing(hub) as db:
        schema.sessions.drop(db)

    response = client_of(hub).get("/")

    assert response.status_code == 503
    assert "does not answer" in words_of(response) and "sqlite" not in response.text


def test_the_demo_extra_is_enough_to_serve_it(tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["psycopg", "prometheus_client", "sklearn", "matplotlib", "rich"]))
from fleet.store.database import open_database
from fleet.dashboard.app import create_app
with open_database({str(tmp_path / "hub.sqlite")!r}) as engine:
    print(create_app(engine, "127.0.0.1").test_client().get("/").status_code)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "200\n"
