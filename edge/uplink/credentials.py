"""The folder that enrolment puts on a unit: its key and certificate, and whom it trusts."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from edge.core.atomic import write_atomically
from edge.core.errors import DeviceError, InputError

AUTHORITY = "authority.pem"
CERTIFICATE = "certificate.pem"
KEY = "key.pem"
PASSWORD = "password"
FLEET_KEY = "fleet.pub"


@dataclass(frozen=True)
class Credentials:
    """Any of the files may be absent, as with a broker that takes passwords."""

    folder: Path | None

    def tls(self) -> ssl.SSLContext:
        """Trust the fleet's authority alone or, where there is none, those the system does."""
        if self.folder and not self.folder.is_dir():
            raise DeviceError(f"the credentials folder {self.folder} is missing")
        context = ssl.create_default_context(cafile=self._file(AUTHORITY))
        if certificate := self._file(CERTIFICATE):
            context.load_cert_chain(certificate, self._file(KEY))
        return context

    def password(self) -> str | None:
        return self._text(PASSWORD)

    def fleet_key(self) -> str | None:
        return self._text(FLEET_KEY)

    def expires(self) -> float | None:
        if (file := self._file(CERTIFICATE)) is None:
            return None
        from cryptography import x509

        return x509.load_pem_x509_certificate(file.read_bytes()).not_valid_after_utc.timestamp()

    def trust(self, public_key: str) -> None:
        self._replace(FLEET_KEY, f"{public_key}\n")

    def renew(self, certificate: str, authority: str) -> None:
        """Refuse what would leave the unit unable to connect."""
        from cryptography import x509
        from cryptography.exceptions import InvalidSignature

        if (file := self._file(CERTIFICATE)) is None:
            raise InputError("this unit has no certificate to renew")
        old = x509.load_pem_x509_certificate(file.read_bytes())
        try:
            new, issuer = map(
                x509.load_pem_x509_certificate, map(str.encode, [certificate, authority])
            )
            old.verify_directly_issued_by(issuer)
            new.verify_directly_issued_by(issuer)
        except (ValueError, InvalidSignature) as error:
            raise InputError("the certificate is not from this unit's authority") from error
        if (new.public_key(), new.subject) != (old.public_key(), old.subject):
            raise InputError("the certificate is not for this unit's key")
        self._replace(AUTHORITY, authority)
        self._replace(CERTIFICATE, certificate)

    def _file(self, name: str) -> Path | None:
        return self.folder / name if self.folder and (self.folder / name).exists() else None

    def _text(self, name: str) -> str | None:
        file = self._file(name)
        return file.read_text(encoding="utf-8-sig").strip() if file else None

    def _replace(self, name: str, text: str) -> None:
        if self.folder is None:
            raise InputError("this unit has no credentials folder")
        write_atomically(self.folder / name, text.encode())
