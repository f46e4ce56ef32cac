"""An engine's socket and scratch folder, and the clearing of those that a killed one left."""

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.errors import StorageError, TuituneError

_COMPILER_BYTES = 2**23  # of scratch space, without which a failure proves nothing


class ScratchFull(StorageError):
    """The drivers have no room for their files."""


def socket_path(database: Path) -> Path:
    # Not TMPDIR, which differs between a job and a login; not XDG_RUNTIME_DIR, which goes at logout.
    base = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    return _private_folder(base) / f"{_name(database)}.sock"


@contextlib.contextmanager
def listening_socket(database: Path) -> Iterator[socket.socket]:
    """For the owner of the database's lock. On leaving, it is removed."""
    path = socket_path(database)
    with socket.socket(socket.AF_UNIX) as listener:
        # Holding the parent keeps one engine from sweeping what another has only just made.
        with _locked(path.parent, wait=True):
            for leftover in path.parent.glob("*.sock"):
                if leftover == path or _is_deserted(leftover):
                    leftover.unlink(missing_ok=True)
            listener.bind(str(path))
            listener.listen()
            ours = path.stat()
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(ours, path.stat()):
                    path.unlink()


@contextlib.contextmanager
def scratch_folder(database: Path) -> Iterator[Path]:
    """On leaving, it is removed. Its lock tells other engines that it is no leftover."""
    parent = _private_folder(tempfile.gettempdir())
    with contextlib.ExitStack() as held:
        with _locked(parent, wait=True):
            for leftover in parent.glob("*.scratch"):
                with contextlib.suppress(OSError), _locked(leftover, wait=False):
                    shutil.rmtree(leftover, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(".scratch", f"{_name(database)}-", parent))
            held.enter_context(_locked(folder, wait=False))
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def ensure_room(scratch: Path) -> None:
    """Really writes, since a quota does not show in the free space."""
    try:
        scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.write(bytes(_COMPILER_BYTES))
    except OSError as error:
        raise ScratchFull(
            f"the compiler cannot write in {scratch.parent}: {error.strerror}; free some space there"
        ) from None


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


def _is_deserted(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as caller:
        caller.setblocking(False)
        return caller.connect_ex(str(path)) == errno.ECONNREFUSED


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
