"""A whole fleet on this computer, set up by the documented commands: TLS broker, hub, units."""

import json
from contextlib import ExitStack, contextmanager

import msgspec
import sqlalchemy as sa
from click.testing import CliRunner

from edge.cli.main import cli
from edge.core.bundle import Bundle, load_bundle
from edge.core.errors import LactoscreenError
from edge.sim.rig import Rig
from edge.unit.uplink_config import BrokerConfig, UplinkConfig
from edge.uplink.service import Uplink
from fleet.control.dispatch import UNDER_WAY, WAITING
from fleet.hub.service import Hub
from fleet.store import schema
from fleet.store.database import open_database
from fleet.store.units import all_health
from tests.support.broker import Broker, free_port, wait_until


def run_command(*args, status=0, env=None):
    """Run the command in this process, which is quicker. Returns stdout and all other text."""
    done = CliRunner().invoke(cli, [str(arg) for arg in args], env=env)
    code, said = done.exit_code, done.stderr
    if isinstance(done.exception, LactoscreenError):
        code, said = done.exception.status, said + str(done.exception)
    elif not isinstance(done.exception, SystemExit | None):
        raise done.exception
    assert status in (code, None), done.stdout + said
    return done.stdout, said


def invoke(*args, **options):
    return "".join(run_command(*args, **options))


def rows(engine, table, *conditions):
    with engine.connect() as db:
        return db.execute(sa.select(table).where(*conditions).order_by(*table.primary_key)).all()


class Fleet:
    def __init__(self, folder, *names, database=None):
        self.folder, self.keys, self.names = folder, folder / "keys", names
        self.database = str(database or folder / "hub.sqlite")
        self.port = free_port()
        self.url = f"mqtts://127.0.0.1:{self.port}"

    def __enter__(self):
        self.manage("init", "--host", "127.0.0.1", "--port", self.port)
        self.manage("enrol", *self.names)
        self.manage("enrol", "--role", "hub", "main", "spare")
        config = [(self.keys / "broker" / "mosquitto.conf").read_text()]
        with ExitStack() as held:
            broker = Broker(self.folder / "broker", port=self.port, config=config)
            self.broker = held.enter_context(broker)
            self.engine = held.enter_context(open_database(self.database))
            self.hub = held.enter_context(Hub(self.engine, self.access("hubs/main")))
            wait_until(self.hub.connected.is_set)
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception):
        self._held.close()

    def access(self, folder):
        return BrokerConfig(broker=self.url, credentials=self.keys / folder)

    def uplink_config(self, name, **settings):
        usual = {"broker": self.url, "credentials": self.keys / "units" / name, "settle_s": 0.05}
        return UplinkConfig(**usual | settings)

    @contextmanager
    def unit(self, name, uplink=None, **options):
        """A running simulated unit that the hub has heard from. Its uplink is `.uplink`."""
        config = self.uplink_config(name, **uplink or {})
        with (
            Rig(self.folder / name, unit=name, **options) as rig,
            Uplink(rig.unit, config) as rig.uplink,
        ):
            wait_until(lambda: self.health(name))
            yield rig

    def manage(self, *args, **options):
        return invoke("fleet", *args, env=self._environment(), **options)

    def objects(self, *args, **options):
        printed, _ = run_command(
            "fleet", *args, "--format", "json", env=self._environment(), **options
        )
        return [json.loads(line) for line in printed.splitlines()]

    def carry_out(self, *args):
        """Give a command, wait for every command to end, and return how the new ones ended."""
        before = {row.id for row in rows(self.engine, schema.commands)}
        self.manage(*args)
        return [row for row in self.settled() if row.id not in before]

    def settled(self):
        unfinished = schema.commands.c.state.in_([*WAITING, *UNDER_WAY])
        wait_until(lambda: not rows(self.engine, schema.commands, unfinished))
        return sorted(rows(self.engine, schema.commands), key=lambda row: row.issued)

    def health(self, name):
        with self.engine.connect() as db:
            return all_health(db, [name]).get(name)

    def alerts(self):
        return {(row.unit, row.code) for row in rows(self.engine, schema.alerts)}

    def _environment(self):
        return {"LACTOSCREEN_KEYS": str(self.keys), "LACTOSCREEN_DATABASE": self.database}


def wait_confirmed(rig):
    wait_until(lambda: rig.uplink.confirmed == rig.unit.journal.last_seq)


def bundle_variant(folder, name, *, answers_off_by=0, padding=b"", **changes):
    """The path of the demo's bundle for spectra under another name, and with other changes."""
    bundle = load_bundle("demo-spectra")
    inputs, answers = bundle.known()
    manifest = msgspec.structs.replace(bundle.manifest, name=name, **changes)
    files = bundle.files() | {"padding": padding}
    path = folder / f"{name}.bundle"
    Bundle.pack(manifest, files, inputs, answers + answers_off_by).save(path)
    return path
