"""An engine's socket and scratch folder, and the clearing of those that a killed one left."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.errors import TuituneError


def socket_path(database: Path) -> Path:
    # Not TMPDIR, which differs between a job and a login; not XDG_RUNTIME_DIR, which goes at logout.
    base = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    return _private_folder(base) / f"{_name(database)}.sock"


@contextlib.contextmanager
def scratch_folder(database: Path) -> Iterator[Path]:
    """For the holder of the database's lock. On leaving, it and the socket are removed."""
    parent = _private_folder(tempfile.gettempdir())
    # Holding the parent keeps one engine from sweeping a folder that another has only just made.
    with _locked(parent, wait=True):
        for leftover in parent.glob("*.scratch"):
            with contextlib.suppress(OSError), _locked(leftover, wait=False):
                _remove(leftover)
        folder = parent / f"{_name(database)}.scratch"
        folder.mkdir(exist_ok=True)
        held = contextlib.ExitStack()
        held.enter_context(_locked(folder, wait=False))
    with held:
        try:
            yield folder
        finally:
            _remove(folder)


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    socket_path(Path()).with_name(f"{scratch.stem}.sock").unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:  # a file system without locks
            pass
        yield
    finally:
        os.close(descriptor)


def _name(database: Path) -> str:
    return hashlib.sha256(os.fsencode(database.resolve())).hexdigest()[:16]


def _private_folder(base: str) -> Path:
    folder = Path(base) / f"tuitune-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise TuituneError(f"cannot make {folder}: {error.strerror}; remove it, or free some space") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TuituneError(f"{folder} is not a folder that only you can enter; remove it")
    return folder
