"""Finds CLBlast, and tells its builds apart, without loading it."""

import contextlib
import hashlib
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from tuitune.engine.errors import TuituneError

VARIABLE = "TUITUNE_CLBLAST"
_FILE = "libclblast.so.1"


def library_path() -> Path:
    """Raises TuituneError, with the remedy, if there is none."""
    if named := os.environ.get(VARIABLE):
        path = Path(named).absolute()
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise TuituneError(f"{VARIABLE} names {path}, which is no readable file; name a {_FILE}")
        os.environ[VARIABLE] = os.fspath(path)  # our children work in other folders
        return path
    if found := _search(os.environ.get("LD_LIBRARY_PATH", "")):
        return found
    raise TuituneError(
        f"CLBlast is not installed; install it (apt install libclblast1), or name its {_FILE} in {VARIABLE}"
    )


@cache
def build_of(path: Path) -> str:
    """It reports no version, and the file's name need not have one."""
    with path.open("rb") as file:
        return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


@cache
def _search(library_folders: str) -> Path | None:
    folders = [*library_folders.split(":"), f"{sys.prefix}/lib"]
    paths = [Path(folder, _FILE) for folder in folders if folder.startswith("/")]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        known = subprocess.check_output(["/sbin/ldconfig", "-p"], stderr=subprocess.DEVNULL, timeout=5)
        paths += [Path(name) for name in re.findall(rf"{_FILE} \(.*64.*\) => (.+)", os.fsdecode(known))]
    return next((path for path in paths if os.access(path, os.R_OK)), None)
