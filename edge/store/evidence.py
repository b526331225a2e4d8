"""The evidence file: a ZIP whose comment, the file's last bytes, signs every byte before it."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.core.errors import InputError, LactoscreenError
from edge.core.record import Record
from edge.core.signing import create_key, is_signed_by, load_key
from edge.files.export import Cell
from edge.store.cases import Inspection, SealedSample
from edge.store.installed import Installed
from edge.store.journal import Journal
from edge.store.labelled import File, Labelled, labelled_files, zipped

MAX_BYTES = 2**30

_CASE = "case.json"
_SIGNATURE_DIGITS = 128


class Evidence(msgspec.Struct):
    unit: str
    inspection: Inspection
    format: int = 1


def evidence_key(data_dir: Path) -> Ed25519PrivateKey:
    """The unit's own key, made on first use."""
    path = data_dir / "evidence.key"
    return load_key(path) if path.exists() else create_key(path)


def sign_evidence(
    evidence: Evidence, journal: Journal, installed: Installed, key: Ed25519PrivateKey
) -> bytes:
    """The same case always gives the same bytes, so a printed report can name their hash."""
    archive = b"".join(zipped(_files(evidence, journal, installed), bytes(_SIGNATURE_DIGITS)))
    body = archive[:-_SIGNATURE_DIGITS]
    return body + key.sign(body).hex().encode()


def verify_evidence(content: bytes, public_key: str, origin: str) -> Evidence:
    """Nothing in the file is parsed until its signature holds, and no key in it is trusted."""
    body, digits = content[:-_SIGNATURE_DIGITS], content[-_SIGNATURE_DIGITS:]
    signature = bytes.fromhex(digits.decode()) if re.fullmatch(b"[0-9a-f]{128}", digits) else b""
    if not is_signed_by(public_key, signature, body):
        raise LactoscreenError(
            f"{origin} is NOT verified: it has been changed, or another key signed it"
        )
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return msgspec.json.decode(archive.read(_CASE), type=Evidence)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{origin} is signed, but is not an evidence file: {error}") from error


def _cells(sample: SealedSample) -> dict[str, Cell]:
    """What `screen` needs to judge it again. An invalid test is not pooled with its repeat."""
    record = sample.record
    return {
        "sample": record.sample + f" (test {sample.seq})" * (record.verdict == "invalid"),
        "seq": sample.seq,
        "milk": record.milk,
        "temperature_c": record.temperature_c,
        **{f"declared_{name}": value for name, value in record.declared.items()},
    }


def _files(evidence: Evidence, journal: Journal, installed: Installed) -> Iterator[File]:
    samples = evidence.inspection.samples
    yield _CASE, msgspec.json.format(msgspec.json.encode(evidence))
    yield from labelled_files(Labelled(_cells(s), journal.readings(s.seq)) for s in samples)
    records = {sample.seq: sample.record for sample in samples}
    records |= {
        s.check.seq: s.check.entry for s in samples if s.check and isinstance(s.check.entry, Record)
    }
    for sample in samples:  # these also hold each reading's settings and serial number
        if raw := journal.raw(sample.seq):
            yield f"raw/{sample.seq}.msgpack", raw
    for sha in sorted({sha for record in records.values() for sha in record.bundles.values()}):
        yield f"bundles/{sha}.bundle", installed.bundle(sha).content
    for rules in sorted({record.rules for record in records.values() if record.rules}):
        name = re.sub(r"[^\w@.-]", "_", rules)
        yield f"rules/{name}.toml", installed.rules_file(rules)
