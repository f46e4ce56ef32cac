"""Writes the file that a command was asked for: whole or not at all, and never over a database."""

import contextlib
import os
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.sharing.clblas_kdb import is_kdb
from tuitune.engine.store import logfile
from tuitune.engine.store.folder import SUFFIX


def save(path: Path, data: bytes, database_folder: Path) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a terminal; a folder fails
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        if _is_database(target) or (target.parent == database_folder.resolve() and target.suffix == SUFFIX):
            raise TuituneError(f"{path} is a database, or would be taken for one; name another file")
        _replace(target, data)
    except OSError as error:
        raise TuituneError(f"cannot write {path}: {error.strerror}; name another file") from None


def _is_database(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        start = file.read(16)
    is_export = b"format" in start
    return start[:8] == logfile.SIGNATURE[:8] or (not is_export and (path.suffix == SUFFIX or is_kdb(path)))


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".tuitune-{os.getpid()}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
