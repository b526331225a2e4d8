"""The bundle: one immutable ZIP file of manifest, graphs and known answers, with no pickles."""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.core.atomic import write_atomically
from edge.core.errors import InputError
from edge.core.manifest import FORMAT, Manifest, SpectrumInput

SUFFIX = ".bundle"
MAX_BYTES = 512 * 2**20  # packed, and unpacked

_MANIFEST = "manifest.json"
_KNOWN_INPUTS = "known/inputs.npy"
_KNOWN_ANSWERS = "known/answers.npy"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True, eq=False)
class Bundle:
    """A bundle in memory. `content` is the file, byte for byte."""

    manifest: Manifest
    content: bytes
    sha256: str

    @classmethod
    def parse(cls, content: bytes, origin: str = "the bundle") -> "Bundle":
        """Raise `InputError`, naming `origin`, unless `content` is a bundle that we can read."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
                if _MANIFEST not in (names := set(archive.namelist())):
                    raise ValueError(f"it lacks {_MANIFEST}")
                text = _unpacked(archive, _MANIFEST)
            if (found := msgspec.json.decode(text, type=_Version).format) > FORMAT:
                raise ValueError(f"its format, {found}, needs a newer lactoscreen")
            manifest = msgspec.json.decode(text, type=Manifest)
            manifest.check()
            needed = {_KNOWN_INPUTS, _KNOWN_ANSWERS, *(graph.file for graph in manifest.graphs)}
            if missing := needed - names:
                raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        except _DAMAGE as error:
            raise InputError(f"{origin} is not a usable bundle: {error}") from error
        return cls(manifest, content, hashlib.sha256(content).hexdigest())

    @classmethod
    def pack(
        cls,
        manifest: Manifest,
        files: Mapping[str, bytes],
        known_inputs: NDArray[Any],
        known_answers: NDArray[Any],
    ) -> "Bundle":
        """Make a bundle. The same parts always give the same bytes."""
        members = {
            **files,
            _MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)),
            _KNOWN_INPUTS: _npy(known_inputs),
            _KNOWN_ANSWERS: _npy(known_answers),
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in sorted(members.items()):
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return cls.parse(buffer.getvalue())

    def read(self, name: str) -> bytes:
        """One file of the bundle, such as a graph."""
        try:
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                return _unpacked(archive, name)
        except _DAMAGE as error:
            raise self._damaged(error) from error

    def files(self) -> dict[str, bytes]:
        """What `pack` was given as `files`, for deriving another bundle from this one."""
        with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
            names = set(archive.namelist()) - {_MANIFEST, _KNOWN_INPUTS, _KNOWN_ANSWERS}
        return {name: self.read(name) for name in names}

    def known(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Synthetic inputs, and the output that every graph must reproduce from them."""
        files = [io.BytesIO(self.read(name)) for name in (_KNOWN_INPUTS, _KNOWN_ANSWERS)]
        try:
            inputs, answers = map(np.lib.format.read_array, files)
        except Exception as error:  # NumPy lets through whatever a damaged header trips over.
            raise self._damaged("its known answers cannot be read") from error
        spec = self.manifest.input
        if (
            not inputs.ndim
            or not len(inputs)
            or answers.shape != (len(inputs), self.manifest.width)
            or (isinstance(spec, SpectrumInput) and inputs.shape[1:] != (len(spec.wavelength_nm),))
        ):
            raise self._damaged("its known answers do not fit its manifest")
        return inputs, answers

    def save(self, path: Path) -> None:
        write_atomically(path, self.content)

    def _damaged(self, why: object) -> InputError:
        return InputError(f"bundle {self.manifest.name} is damaged ({why}); copy it again")


def shipped_bundles() -> dict[str, Path]:
    """The bundles that were installed with lactoscreen, by name."""
    import lactoscreen_models

    folder = Path(lactoscreen_models.__file__).parent
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def load_bundle(name: str | os.PathLike[str]) -> Bundle:
    """Read the bundle at a path or, where there is no such file, the shipped one of that name."""
    path = Path(name)
    if not path.is_file():
        shipped = shipped_bundles()
        if str(name) not in shipped:
            raise InputError(
                f"{name} is neither a file nor a shipped bundle ({', '.join(shipped)})"
            )
        path = shipped[str(name)]
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name} is larger than a bundle may be ({MAX_BYTES >> 20} MB)")
    return Bundle.parse(path.read_bytes(), str(name))


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that the archive states, which `ZipFile.read` would go past."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is not packed with deflate")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
