"""Mosquitto's configuration for a fleet, and the access rules that keep units apart."""

from collections.abc import Iterable

from edge.core.messages import MAX_MESSAGE_BYTES, topic
from edge.uplink import credentials

ACCESS = "access.acl"
REVOKED = "revoked.crl"


def configuration(folder: str, port: int, bind: str) -> str:
    """`folder` is where the broker will find its files."""
    return f"""\
# Written by lactoscreen fleet. Put settings of your own in another file.
listener {f"{port} {bind}".strip()}
cafile {folder}/{credentials.AUTHORITY}
certfile {folder}/{credentials.CERTIFICATE}
keyfile {folder}/{credentials.KEY}
crlfile {folder}/{REVOKED}
require_certificate true
use_identity_as_username true
# Otherwise one client could throw another off by taking its id.
use_username_as_clientid true
allow_anonymous false
acl_file {folder}/{ACCESS}
max_packet_size {MAX_MESSAGE_BYTES + 1024}
# Enough to fill a slow link, and to queue for a hub while it restarts.
max_inflight_messages 200
max_queued_messages 100000
set_tcp_nodelay true
"""


def access_rules(identities: Iterable[str]) -> str:
    """Each is named, with no pattern, so that a revoked one loses an open connection too."""
    lines = ["# Written by lactoscreen fleet."]
    for identity in sorted(identities):
        role, _, name = identity.rpartition(":")
        if role == "hub":
            rules = [("read", topic("+", "+")), ("write", topic("+", "to/+"))]
        elif role == "reader":
            rules = [("read", topic("+", "+"))]
        else:
            reading = [("read", topic(name, leaf)) for leaf in ("status", "to/+")]
            rules = [("write", topic(name, "+")), *reading]
        lines += ["", f"user {identity}", *(f"topic {right} {where}" for right, where in rules)]
    return "\n".join([*lines, ""])
