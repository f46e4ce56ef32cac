"""Finds CLBlast, and tells its builds apart, without loading it."""

import contextlib
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tuitune.engine.errors import TuituneError

VARIABLE = "TUITUNE_CLBLAST"
_FILE = "libclblast.so.1"
_MOST_BYTES = 2**28


def library_path() -> Path:
    """Raises TuituneError, with the remedy, if there is none."""
    if named := os.environ.get(VARIABLE):
        path = Path(named).absolute()
        if not build_of(path):
            raise TuituneError(f"{VARIABLE} names {path}, which is not CLBlast; name a readable {_FILE}")
        os.environ[VARIABLE] = os.fspath(path)  # our children work in other folders
        return path
    if found := next(filter(build_of, _candidates()), None):
        return found
    raise TuituneError(
        f"CLBlast is not installed; install it (apt install libclblast1), or name its {_FILE} in {VARIABLE}"
    )


def build_of(path: Path) -> str:
    """Empty for what is not CLBlast. It reports no version, and the file's name need not have one."""
    try:
        return _build(path, _version_of(path)) if path.is_file() else ""
    except OSError:
        return ""


def _version_of(path: Path) -> tuple[int, int, int]:
    """For the caches: the library may be installed or upgraded while the app is open."""
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_ctime_ns


@cache
def _build(path: Path, version: object) -> str:
    with path.open("rb") as file:
        code = file.read(_MOST_BYTES)
    return f"sha256 {hashlib.sha256(code).hexdigest()[:12]}" if b"CLBlastOverrideParameters" in code else ""


def _candidates() -> Iterator[Path]:
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), f"{sys.prefix}/lib"]
    yield from (Path(folder, _FILE) for folder in folders if folder.startswith("/"))
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        yield from _known_to_the_loader(_version_of(Path("/etc/ld.so.cache")))


@cache
def _known_to_the_loader(version: object) -> list[Path]:
    known = subprocess.check_output(["/sbin/ldconfig", "-p"], stderr=subprocess.DEVNULL, timeout=5)
    return [Path(name) for name in re.findall(rf"{_FILE} \(.*64.*\) => (.+)", os.fsdecode(known))]
