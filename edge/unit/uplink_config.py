"""The `[uplink]` table of a unit's configuration: how to reach the broker."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec

Policy = Literal["none", "laboratory", "all"]

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Address(NamedTuple):
    host: str
    port: int
    tls: bool


class BrokerConfig(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, frozen=True):
    """`credentials` is the folder that `lactoscreen fleet enrol` made."""

    broker: str
    protocol: Literal["5", "3.1.1"] = "5"
    credentials: Path | None = None
    username: str | None = None
    allow_plain_text: bool = False

    def __post_init__(self) -> None:
        host, _, tls = self.address()
        if not (tls or self.allow_plain_text or is_loopback(host)):
            raise ValueError(
                f"{self.broker} would send results in plain text beyond this computer; "
                "use mqtts://, or allow plain text (allow_plain_text = true)"
            )

    def address(self) -> Address:
        url = urlsplit(self.broker.strip())
        if url.username is not None:
            raise ValueError(
                "a broker's URL takes no login: set `username`, and put the password "
                "in a file named password in the credentials folder"
            )
        if url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.port == 0:
            raise ValueError(f"{self.broker!r} is not mqtts://HOST[:PORT] or mqtt://HOST[:PORT]")
        return Address(url.hostname, url.port or _PORTS[url.scheme], url.scheme == "mqtts")


class UplinkConfig(BrokerConfig, frozen=True, kw_only=True):
    """`readings` says whose raw readings are sent unasked: "laboratory" means audit, calibration
    and referred samples. Health goes out every `health_s`, and `settle_s` after the last entry."""

    readings: Policy = "laboratory"
    health_s: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 300.0
    settle_s: Annotated[float, msgspec.Meta(ge=0.01, le=3600)] = 5.0


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
