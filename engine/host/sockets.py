"""Where the owner of a database listens."""

import contextlib
import errno
import fcntl
import hashlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.temporary import private_folder


def socket_folder() -> Path:
    # Not TMPDIR, which differs between a job and a login; not XDG_RUNTIME_DIR, which goes at logout.
    base = Path("/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir())
    try:
        return private_folder(base)
    except OSError as error:
        raise TuituneError(f"cannot make a folder in {base}: {error.strerror}; free some space") from None


def socket_path(database: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(database))).hexdigest()[:16]
    return socket_folder() / f"{name}.sock"


class Listener:
    """For the owner of the database's lock. It clears away the sockets of killed engines."""

    def __init__(self, database: Path, displaces: bool) -> None:
        """`displaces` lets it take the place of a socket that is in use."""
        self._database, self._path = database, socket_path(database)
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            # Holding the folder keeps one engine from sweeping what another has only just made.
            with _locked(self._path.parent):
                for leftover in self._path.parent.glob("*.sock"):
                    if _knock(leftover) == errno.ECONNREFUSED:
                        with contextlib.suppress(OSError):
                            leftover.unlink()
                if displaces or _knock(self._path) not in (0, errno.EAGAIN):
                    self._path.unlink(missing_ok=True)
                self.socket.bind(str(self._path))
                self.socket.listen()
                self._bound = self._path.lstat()
        except OSError as error:
            self.socket.close()
            raise TuituneError(
                f"cannot listen for commands at {self._path}: {error.strerror or error}; remove it"
            ) from None

    @property
    def is_in_reach(self) -> bool:
        """Whether a viewer that looks for it now finds it."""
        with contextlib.suppress(OSError, TuituneError):
            found = socket_path(self._database).lstat()
            return os.path.samestat(found, self._bound) and found.st_mode == self._bound.st_mode
        return False

    def remove(self) -> None:
        """Call this before the socket is closed, while no other file can have its inode."""
        with contextlib.suppress(OSError):
            if os.path.samestat(self._path.lstat(), self._bound):
                self._path.unlink()


def _knock(path: Path) -> int:
    with socket.socket(socket.AF_UNIX) as caller:
        caller.setblocking(False)
        return caller.connect_ex(str(path))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # a file system without locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
