"""A run's temporary folder: making it, making it again, and clearing those that killed runs left.

Its name says whose it is, because a lock does not: TMPDIR may be shared by nodes that lock only locally.
"""

import contextlib
import errno
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.errors import StorageError, TuituneError
from tuitune.engine.host.node import is_alive, node_id
from tuitune.engine.host.temporary import FORGOTTEN_SECONDS, make_private, private_folder

_COMPILER_BYTES = 2**23  # of scratch space, without which a failure proves nothing
_NAME = re.compile(r"(?P<node>\w{8})-(?P<pid>\d{1,9})-\w+\.scratch")
_WITNESS = "cache/made"  # goes when the drivers' files go

Generation = tuple[int, int]


class ScratchFull(StorageError):
    """The drivers have no room for their files."""


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """On leaving, it is removed."""
    base = Path(tempfile.gettempdir())
    with _explained(base):
        parent = private_folder(base)
    for other in parent.glob("*.scratch"):
        if _is_leftover(other):
            shutil.rmtree(other, ignore_errors=True)
    folder = parent / f"{node_id()}-{os.getpid()}-{secrets.token_hex(4)}.scratch"
    try:
        restore(folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def restore(scratch: Path) -> None:
    """Makes whatever of it is missing, as after a cleaner of temporary folders has been round."""
    # It may be being removed just now, which the next worker will find out.
    with _explained(scratch.parent), contextlib.suppress(FileNotFoundError):
        if not scratch.is_dir():
            private_folder(scratch.parent.parent)
            make_private(scratch)
        (scratch / _WITNESS).parent.mkdir(exist_ok=True)
        if not generation(scratch):
            (scratch / _WITNESS).touch()
    mark_in_use(scratch)


def generation(scratch: Path) -> Generation | None:
    """It changes when the folder is lost, whether or not it has been restored since."""
    with contextlib.suppress(OSError):
        found = (scratch / _WITNESS).stat()
        return found.st_ino, found.st_mtime_ns
    return None


def mark_in_use(scratch: Path) -> None:
    """For other nodes, and for cleaners that go by age."""
    with contextlib.suppress(OSError):
        os.utime(scratch)


def ensure_room(scratch: Path) -> None:
    """Really writes, since a quota does not show in the free space."""
    restore(scratch)
    with (
        _explained(scratch.parent),
        contextlib.suppress(FileNotFoundError),
        tempfile.TemporaryFile(dir=scratch) as file,
    ):
        file.write(bytes(_COMPILER_BYTES))


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise ScratchFull(
                f"the compiler cannot write in {folder}: {error.strerror}; free some space there"
            ) from None
        raise TuituneError(
            f"cannot write {error.filename or folder}: {error.strerror}; remove it, or set another TMPDIR"
        ) from None


def _is_leftover(folder: Path) -> bool:
    if (name := _NAME.fullmatch(folder.name)) and name["node"] == node_id():
        return not is_alive(int(name["pid"]))
    with contextlib.suppress(OSError):
        return folder.lstat().st_mtime < time.time() - FORGOTTEN_SECONDS
    return False
