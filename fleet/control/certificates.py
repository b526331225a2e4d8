"""X.509 for one fleet: its authority, the broker, and a certificate for each client."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from edge.core.atomic import write_atomically
from edge.core.errors import InputError

AUTHORITY_DAYS = 20 * 365

# A Pi has no clock, and starts from the day it was switched off or its image was made.
_VALID_FROM = datetime(2020, 1, 1, tzinfo=timezone.utc)
_PEM = serialization.Encoding.PEM


def new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_atomically(path, pem, mode=0o600)
    return key


def public_key_of(certificate: Path) -> ec.EllipticCurvePublicKey:
    loaded = x509.load_pem_x509_certificate(certificate.read_bytes())
    return cast(ec.EllipticCurvePublicKey, loaded.public_key())


def pem(signed: x509.Certificate | x509.CertificateRevocationList) -> bytes:
    return signed.public_bytes(_PEM)


class Authority:
    def __init__(self, key_file: Path) -> None:
        try:
            key = serialization.load_pem_private_key(key_file.read_bytes(), password=None)
        except (ValueError, TypeError) as error:
            raise InputError(f"{key_file} is damaged; put back your copy of it") from error
        self._key = cast(ec.EllipticCurvePrivateKey, key)
        self._name = _name("lactoscreen fleet")
        self._id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())

    def own_certificate(self) -> x509.Certificate:
        """One made later has the same key, so it serves for all that the first one signed."""
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        builder = self._builder(self._name, self._key.public_key(), AUTHORITY_DAYS)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
        return builder.add_extension(usage, True).sign(self._key, hashes.SHA256())

    def certify(
        self, name: str, key: ec.EllipticCurvePublicKey, days: int, hosts: Sequence[str] = ()
    ) -> x509.Certificate:
        """A server's certificate for `hosts` or, with none, a client's, which cannot serve."""
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = (
            self._builder(_name(name), key, days)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
            .add_extension(x509.ExtendedKeyUsage([purpose]), False)
        )
        if hosts:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), False)
        return builder.sign(self._key, hashes.SHA256())

    def revocation_list(self, serials: Iterable[int]) -> x509.CertificateRevocationList:
        """It lasts as long as the authority: past its date, a broker turns everyone away."""
        builder = x509.CertificateRevocationListBuilder(
            self._name, _VALID_FROM, _in_days(AUTHORITY_DAYS)
        ).add_extension(self._id, False)
        for serial in serials:
            revoked = x509.RevokedCertificateBuilder(serial, _VALID_FROM).build()
            builder = builder.add_revoked_certificate(revoked)
        return builder.sign(self._key, hashes.SHA256())

    def _builder(
        self, subject: x509.Name, key: ec.EllipticCurvePublicKey, days: int
    ) -> x509.CertificateBuilder:
        serial = x509.random_serial_number()
        return (
            x509.CertificateBuilder(self._name, subject, key, serial, _VALID_FROM, _in_days(days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
            .add_extension(self._id, False)
        )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _in_days(days: int) -> datetime:
    return datetime.now(timezone.utc) + timedelta(days=days)
