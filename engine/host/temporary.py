"""Our own folder among a machine's temporary files."""

import os
import stat
from pathlib import Path

from tuitune.engine.errors import TuituneError

FORGOTTEN_SECONDS = 7 * 24 * 3600  # after which what nobody has touched there is cleared away


def private_folder(base: Path) -> Path:
    """Makes it if it is missing. Raises OSError if that fails."""
    folder = base / f"tuitune-{os.getuid()}"
    base.mkdir(parents=True, exist_ok=True)
    make_private(folder)
    return folder


def make_private(folder: Path) -> None:
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TuituneError(f"{folder} is not a folder that only you can enter; remove it")
