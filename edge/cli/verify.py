"""lactoscreen verify."""

import hashlib
import os
from pathlib import Path

import click
import msgspec

from edge.files.source import decode, read_bytes
from edge.store.evidence import MAX_BYTES, verify_evidence


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--key",
    required=True,
    help="The unit's public key, as 64 hexadecimal digits or a file of them. "
    "Take it from your own register of units, never from whoever gave you FILE.",
)
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def verify(file: Path, key: str, form: str) -> None:
    """Verify that a unit signed an evidence FILE, and that no byte of it has changed.

    The exit status is 0 if so, and 1 if not.

    \b
    Example:
      lactoscreen verify unit-7-C12.evidence.zip --key unit-7.pub
    """
    if os.path.isfile(key):  # noqa: PTH113 (Path.is_file raises on a long name)
        key = decode(read_bytes(Path(key), 1024), key)
    content = read_bytes(file, MAX_BYTES)
    evidence = verify_evidence(content, key, str(file))
    sha256 = hashlib.sha256(content).hexdigest()
    if form == "json":
        answer = {"verified": True, "sha256": sha256, **msgspec.structs.asdict(evidence)}
        click.echo(msgspec.json.encode(answer))
        return
    case = evidence.inspection.case
    click.echo(f"Verified: signed with this key by unit {evidence.unit}, and unchanged.")
    click.echo(f"SHA-256 {sha256}")
    where = ", ".join(filter(None, [case.premises, case.place]))
    click.echo(f"Case {case.case}: {where}; inspector {case.inspector}")
    for sample in evidence.inspection.samples:
        record = sample.record
        mark = " (simulated)" if record.simulated else ""
        reasons = " ".join(record.reasons)
        click.echo(f"  {sample.time}  seal {record.seal}  {record.verdict}{mark}  {reasons}")
