"""Writes the files that a command was asked for: whole or not at all, and over nothing but their own kind."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.errors import TuituneError, cannot_read
from tuitune.engine.sharing import exports
from tuitune.engine.sharing.clblas_kdb import is_kdb
from tuitune.engine.store import logfile
from tuitune.engine.store.folder import SUFFIX

_START_BYTES = 2**13


class FileKind(NamedTuple):
    name: str  # as in "it is not ..."
    start: re.Pattern[bytes]  # how every release has begun such a file

    def is_at(self, path: Path) -> bool:
        return bool(self.start.match(_start_of(path)))


def is_stream(path: Path) -> bool:
    """A pipe or a terminal: it holds nothing to lose, and its reader wants the data alone."""
    return os.path.exists(path) and (path.is_fifo() or path.is_char_device())  # noqa: PTH110


@dataclass(frozen=True)
class Saver:
    database_folder: Path
    force: bool  # files of other kinds may be replaced, but no database

    def save(self, files: Mapping[Path, bytes], kind: FileKind) -> None:
        """If one of them is refused, none is written."""
        for path in files:
            with _writing(path):
                self._check(path, kind)
        for path, data in files.items():
            with _writing(path):
                if is_stream(path):
                    path.write_bytes(data)
                else:
                    _replace(Path(os.path.realpath(path)), data)

    def _check(self, path: Path, kind: FileKind) -> None:
        if is_stream(path):
            return
        if path.exists() and not path.is_file():
            raise TuituneError(f"cannot write {path}: it is not a plain file; name another")
        target, start = Path(os.path.realpath(path)), _start_of(path)
        is_among_databases = target.parent == self.database_folder.resolve() and target.suffix == SUFFIX
        if is_among_databases or _is_database(target, start):
            raise TuituneError(f"{path} is a database, or would be taken for one; name another file")
        if start and not self.force and not kind.start.match(start):
            raise TuituneError(
                f"{path} exists and is not {kind.name}; name another file, or add --force to replace it"
            )


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TuituneError(f"cannot write {path}: {error.strerror}; name another file") from None


def _start_of(path: Path) -> bytes:
    if not os.path.isfile(path):  # noqa: PTH113
        return b""
    try:
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError as error:  # so it may be a database
        raise TuituneError(cannot_read(path, error)) from None


def _is_database(path: Path, start: bytes) -> bool:
    """A damaged one is known by its name."""
    if start[:8] == logfile.SIGNATURE[:8]:
        return True
    return path.exists() and not exports.START.match(start) and (path.suffix == SUFFIX or is_kdb(path))


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".tuitune-{os.getpid()}.draft")
    try:
        draft.write_bytes(data)
        with contextlib.suppress(OSError):  # the file is new, or its file system has no modes
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
