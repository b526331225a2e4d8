"""The manager's folder: the fleet's private keys, and the files for broker, hubs and units.

private/   the authority's key and the signing keys; never on a hub or a unit
broker/    Mosquitto's configuration, certificate and access rules
units/NAME, hubs/NAME, readers/NAME   one credentials folder each
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.core.atomic import write_atomically
from edge.core.commands import Renew
from edge.core.errors import InputError
from edge.core.messages import UNIT_NAME
from edge.core.signing import create_key, load_key, public_hex
from edge.store.lock import locked
from edge.unit.uplink_config import is_loopback
from edge.uplink.credentials import AUTHORITY, CERTIFICATE, FLEET_KEY, KEY
from fleet.control import mosquitto
from fleet.control.certificates import Authority, new_key, pem, public_key_of

Role = Literal["unit", "hub", "reader"]
CERTIFICATE_DAYS = 2 * 365

_REGISTER = "register.json"
_HOST = re.compile(r"[A-Za-z0-9.-]{1,253}|([0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{0,4}")


class Register(msgspec.Struct):
    """`members` lists the serial numbers of each identity's certificates, in hexadecimal."""

    hosts: list[str]
    port: int
    installed_at: str
    signing_key: str = ""
    members: dict[str, list[str]] = {}
    revoked: list[str] = []


class Keyring:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.broker_folder = folder / "broker"
        if not (folder / _REGISTER).is_file():
            raise InputError(
                f"{folder} holds no fleet; give --keys, or make one with: lactoscreen fleet init"
            )
        self._authority = Authority(folder / "private" / "authority.key")
        self._read()

    @classmethod
    def create(
        cls, folder: Path, hosts: Sequence[str], port: int, installed_at: str | None
    ) -> "Keyring":
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; a fleet's keys need a folder of their own")
        if wrong := next((host for host in hosts if not _HOST.fullmatch(host)), None):
            raise InputError(f"{wrong!r} is not a host name or an address; a port goes in --port")
        place = installed_at or str((folder / "broker").resolve())
        if not place.isprintable():
            raise InputError(f"Mosquitto cannot be told of the folder {place!r}")
        (folder / "private").mkdir(0o700, parents=True)
        new_key(folder / "private" / "authority.key")
        register = Register(list(hosts), port, place.rstrip("/"))
        write_atomically(folder / _REGISTER, msgspec.json.encode(register))
        keyring = cls(folder)
        keyring.renew_signing_key()
        keyring.renew_broker(CERTIFICATE_DAYS)
        return keyring

    @property
    def url(self) -> str:
        host = self.register.hosts[0]
        return f"mqtts://{f'[{host}]' if ':' in host else host}:{self.register.port}"

    def units(self) -> list[str]:
        return sorted(name for name in self.register.members if ":" not in name)

    def signing_key(self, public_key: str | None = None) -> Ed25519PrivateKey | None:
        """The present key, or an earlier one by its public half."""
        keys = {path.stem: path for path in (self.folder / "private").glob("*.signing")}
        path = keys.get(public_key or self.register.signing_key)
        return load_key(path) if path else None

    def credentials(self, role: Role, name: str) -> Path:
        return self.folder / f"{role}s" / name

    def enrol(self, role: Role, names: Sequence[str], days: int, *, replace: bool) -> None:
        """With `replace`, they get a new key and their old one is revoked."""
        with self._changing() as register:
            taken = {identity.casefold(): identity for identity in register.members}
            for name in names:
                identity = _identity(role, name)
                if not re.match(UNIT_NAME, name) or len(identity) > 64 or name.lower() == "all":
                    raise InputError(
                        f"{name!r} cannot be a name: use letters, digits, dots and dashes"
                    )
                if replace:  # or a slip in the name would leave the lost key valid
                    self._require(role, name)
                other = taken.get(identity.casefold())
                if other and not replace:
                    raise InputError(f"{other} is enrolled already; --replace gives it a new key")
                taken[identity.casefold()] = identity
            for name in names:
                register.revoked += register.members.pop(_identity(role, name), [])
                folder = self.credentials(role, name)
                self._certify(role, name, days, new_key(folder / KEY).public_key())
                if role == "unit":
                    write_atomically(folder / FLEET_KEY, f"{register.signing_key}\n".encode())

    def revoke(self, role: Role, name: str) -> None:
        with self._changing() as register:
            self._require(role, name)
            register.revoked += register.members.pop(_identity(role, name))

    def renew(self, role: Role, names: Sequence[str], days: int) -> list[Renew]:
        """Later certificates for the same keys, which therefore never have to travel."""
        folders = [self.credentials(role, name) for name in names]
        with self._changing():
            for name, folder in zip(names, folders, strict=True):
                self._require(role, name)
                self._certify(role, name, days, public_key_of(folder / CERTIFICATE))
        return [Renew((f / CERTIFICATE).read_text(), (f / AUTHORITY).read_text()) for f in folders]

    def renew_broker(self, days: int) -> None:
        """The authority's certificate is made afresh too, and goes out with later renewals."""
        key = new_key(self.broker_folder / KEY).public_key()
        certificate = self._authority.certify("broker", key, days, self.register.hosts)
        write_atomically(self.broker_folder / CERTIFICATE, pem(certificate))
        with self._changing():
            write_atomically(self.broker_folder / AUTHORITY, pem(self._authority.own_certificate()))

    def renew_signing_key(self) -> None:
        """The old key is kept, to tell units of the new one."""
        with self._changing() as register:
            draft = self.folder / "private" / "new.key"
            draft.unlink(missing_ok=True)
            register.signing_key = public_hex(create_key(draft))
            draft.replace(draft.with_name(f"{register.signing_key}.signing"))

    def _certify(self, role: Role, name: str, days: int, key: EllipticCurvePublicKey) -> None:
        identity, folder = _identity(role, name), self.credentials(role, name)
        certificate = self._authority.certify(identity, key, days)
        self.register.members.setdefault(identity, []).append(f"{certificate.serial_number:x}")
        write_atomically(folder / CERTIFICATE, pem(certificate))
        write_atomically(folder / AUTHORITY, (self.broker_folder / AUTHORITY).read_bytes())

    def _require(self, role: Role, name: str) -> None:
        if _identity(role, name) not in self.register.members:
            raise InputError(f"no {role} named {name} is enrolled")

    def _read(self) -> None:
        path = self.folder / _REGISTER
        try:
            self.register = msgspec.json.decode(path.read_bytes(), type=Register)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from error

    @contextmanager
    def _changing(self) -> Iterator[Register]:
        with locked(self.folder / "private", wait=True):
            self._read()
            register = self.register
            yield register
            bind = register.hosts[0] if all(map(is_loopback, register.hosts)) else ""
            revoked = self._authority.revocation_list(int(s, 16) for s in register.revoked)
            settings = mosquitto.configuration(register.installed_at, register.port, bind)
            for path, content in {
                self.folder / _REGISTER: msgspec.json.format(msgspec.json.encode(register)),
                self.broker_folder / "mosquitto.conf": settings.encode(),
                self.broker_folder / mosquitto.REVOKED: pem(revoked),
                self.broker_folder / mosquitto.ACCESS: mosquitto.access_rules(
                    register.members
                ).encode(),
            }.items():
                write_atomically(path, content)


def _identity(role: Role, name: str) -> str:
    """No unit's name has a colon, so none can pass for a hub."""
    return name if role == "unit" else f"{role}:{name}"
