"""A unit in one ZIP file: its data folder, its configuration and its credentials."""

import itertools
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fnmatch import fnmatch
from pathlib import Path

from edge.core.errors import DeviceError, InputError
from edge.store.installed import FOLDER
from edge.store.journal import FILE, Journal
from edge.store.schema import connect, named_faults

_CONFIG = "unit.toml"
_DATA, _CREDENTIALS = "data", "credentials"
_ASIDE = "before-restore"
_LEFT_OUT = (".*", "cache", "downloads", f"{_ASIDE}-*", "damaged-*", f"{FILE}*")


def back_up(out: Path, data_dir: Path, config: Path, credentials: Path | None) -> int:
    """Write the backup, even while the unit runs, and return its number of entries."""
    if not (data_dir / FILE).exists():
        raise InputError(f"there is no journal in {data_dir} to back up")
    if out.resolve().is_relative_to(data_dir.resolve()):
        raise InputError(f"{out} is inside {data_dir}; put the backup on another disk")
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".backup-") as scratch:
        copy, draft = Path(scratch, FILE), Path(scratch, "draft")
        with (
            named_faults(data_dir / FILE),
            closing(connect(data_dir / FILE, read_only=True)) as live,
            closing(sqlite3.connect(copy)) as still,
        ):
            live.backup(still)
            if (found := still.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(found)
            entries: int = still.execute("SELECT count(*) FROM entries").fetchone()[0]
        draft.touch(0o600)  # it holds the unit's keys
        with draft.open("wb") as file:
            with zipfile.ZipFile(
                file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                archive.write(config, _CONFIG)
                archive.write(copy, f"{_DATA}/{FILE}")
                # The index goes first: an install writes it last, and removes no file.
                index = data_dir / FOLDER / "index.json"
                if index.exists():
                    archive.write(index, f"{_DATA}/{FOLDER}/{index.name}")
                for path in _files(data_dir):
                    if data_dir / path != index:
                        archive.write(data_dir / path, f"{_DATA}/{path}")
                if credentials:
                    for path in _files(credentials):
                        archive.write(credentials / path, f"{_CREDENTIALS}/{path}")
            os.fsync(file.fileno())
        draft.replace(out)
    return entries


class Backup:
    """A backup that was found whole. Raises `InputError` otherwise."""

    def __init__(self, archive: zipfile.ZipFile, free_bytes: int) -> None:
        self._archive = archive
        if not {_CONFIG, f"{_DATA}/{FILE}"} <= set(archive.namelist()):
            raise zipfile.BadZipFile("it holds no unit")
        if (size := sum(member.file_size for member in archive.infolist())) > free_bytes:
            raise DeviceError(f"the backup needs {size >> 20} MB, more than the disk has free")
        if broken := archive.testzip():
            raise zipfile.BadZipFile(f"{broken} is damaged")

    def config(self) -> bytes:
        with self._archive.open(_CONFIG) as file:
            return file.read(2**20)

    def restore_credentials(self, folder: Path) -> list[Path]:
        """Unless the folder is there already, perhaps with newer ones. Returns what was made."""
        if folder.exists():
            return []
        with self._extracted(_CREDENTIALS, folder.parent) as draft:
            if not draft.exists():
                return []
            draft.rename(folder)
        return [folder, *folder.rglob("*")]

    def restore_data(self, data_dir: Path) -> tuple[int, Path | None]:
        """Return the number of entries, and where what they replace was put. Hold the lock."""
        with self._extracted(_DATA, data_dir) as draft:
            with Journal(draft / FILE) as journal:
                # The old card may have gone on after the backup.
                journal.fork()
                entries = journal.count()
            aside = None
            replaced = [
                path
                for path in data_dir.iterdir()
                if (draft / path.name).exists() or path.name.startswith(FILE)
            ]
            if replaced:
                names = (data_dir / f"{_ASIDE}-{number}" for number in itertools.count(1))
                aside = next(name for name in names if not name.exists())
                aside.mkdir()
                for path in replaced:
                    path.rename(aside / path.name)
            for path in sorted(draft.iterdir(), key=lambda path: path.name == FILE):
                path.rename(data_dir / path.name)
        os.sync()
        return entries, aside

    @contextmanager
    def _extracted(self, part: str, within: Path) -> Iterator[Path]:
        within.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=within, prefix=".restore-") as scratch:
            for name in self._archive.namelist():
                if name.startswith(f"{part}/"):
                    Path(self._archive.extract(name, scratch)).chmod(0o600)
            yield Path(scratch, part)


@contextmanager
def open_backup(path: Path, near: Path) -> Iterator[Backup]:
    """`near` is a place on the disk that it is to be unpacked on."""
    disk = next(folder for folder in near.absolute().parents if folder.exists())
    try:
        with zipfile.ZipFile(path) as archive:
            yield Backup(archive, shutil.disk_usage(disk).free)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole backup of a unit: {error}") from error


def _files(folder: Path) -> list[Path]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        path
        for path in paths
        if not any(fnmatch(path.parts[0], pattern) for pattern in _LEFT_OUT)
        and path.suffix != ".part"
    ]
