"""What a fleet's manager may order a unit to do. Only a signed order is carried out."""

import hashlib
from typing import Annotated, Literal

import msgspec

from edge.core.bundle import MAX_BYTES

Sha256 = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}(?!\n)$")]
PublicKey = Sha256
Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_BYTES)]


class _Action(msgspec.Struct, tag_field="action", frozen=True, forbid_unknown_fields=True):
    pass


class Adjust(_Action, tag="adjust", frozen=True):
    """Report `target` as `slope` times the bundle's value plus `offset`, on one spectrometer."""

    spectrometer: str
    target: str
    slope: float
    offset: float
    milk: str | None = None


class Install(_Action, tag="install", frozen=True):
    """Fetch a bundle or a rules file and put it to use.

    `corrections` were fitted for this bundle, and come into force with it.
    """

    what: Literal["bundle", "rules"]
    name: str
    sha256: Sha256
    size: Size
    milk: str | None = None
    corrections: tuple[Adjust, ...] = ()


class RollBack(_Action, tag="roll-back", frozen=True):
    """Return to the bundles and rules in use before the last install."""


class SelfTest(_Action, tag="self-test", frozen=True):
    """Check every part of the unit."""


class SendReadings(_Action, tag="send-readings", frozen=True):
    """Send the raw readings of these records."""

    seqs: tuple[int, ...]


class Trust(_Action, tag="trust", frozen=True):
    """From now on obey this key, and no other."""

    public_key: PublicKey


class Renew(_Action, tag="renew", frozen=True):
    """Replace the unit's certificate, for the key that it has, and the authority's. Both PEM."""

    certificate: str
    authority: str


Action = Install | Adjust | RollBack | SelfTest | SendReadings | Trust | Renew


class Command(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Times are seconds since 1970, UTC. `journal` is the unit's, if the signer knew of one."""

    id: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,64}(?!\n)$")]
    unit: str
    issued: float
    expires: float
    do: Action
    journal: str | None = None


class SignedCommand(msgspec.Struct, frozen=True):
    """`command` is a Command as JSON text, and `signature` the Ed25519 signature of that text.

    The hub sets `again` when it asks after a command that it has sent before.
    """

    command: str
    signature: bytes = b""
    again: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.signature + self.command.encode()).hexdigest()
