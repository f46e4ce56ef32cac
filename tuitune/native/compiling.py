"""Compiles the shim on first use, and keeps it by a hash of all that went into it."""

import contextlib
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import platformdirs

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import socket_folder
from tuitune.native import generated

_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-pthread")
_INSTALL = "install one, as with `apt install gcc libc6-dev`, or name it in CC"


def kept_folders() -> Iterator[Path]:
    """Where the shim and the rates may be kept, the best first. Each exists, and can be written."""
    for find in (partial(platformdirs.user_cache_path, "tuitune"), socket_folder):
        with contextlib.suppress(OSError, RuntimeError):  # the latter for a user with no home
            (folder := find()).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                yield folder


def shim() -> Path:
    """TUITUNE_CFLAGS adds to the compiler's flags. Raises TuituneError."""
    sources = {path.name: path.read_text() for path in Path(__file__).with_name("shim").glob("*.[ch]")}
    sources |= generated.sources()
    flags = [*_FLAGS, *shlex.split(os.environ.get("TUITUNE_CFLAGS", ""))]
    facts = sorted(sources.items()), flags, platform.machine(), platform.libc_ver()
    name = f"shim-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.so"
    for folder in filter(_can_preload_from, kept_folders()):
        if not (folder / name).exists():
            try:
                _compile(sources, flags, folder / name)
            except OSError as error:
                raise TuituneError(f"cannot compile in {folder}: {error.strerror}") from None
        return folder / name
    raise TuituneError("no folder can hold the library to preload; set XDG_CACHE_HOME to one that can")


def _can_preload_from(folder: Path) -> bool:
    """LD_PRELOAD has no way to quote its separators."""
    return not {" ", ":", "$"} & set(str(folder)) and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _compile(sources: dict[str, str], flags: list[str], target: Path) -> None:
    named = shlex.split(os.environ.get("CC", ""))
    compiler = named or [*filter(shutil.which, ("cc", "gcc", "clang"))][:1]
    if not compiler or not shutil.which(compiler[0]):
        raise TuituneError(f"there is no C compiler{f' {named[0]}' if named else ''}; {_INSTALL}")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        for name, text in sources.items():
            Path(folder, name).write_text(text)
        written = sorted(name for name in sources if name.endswith(".c") and name != "stubs.c")
        # Optimising the stubs would take seconds, and gain a nanosecond.
        for step in (
            ["-O0", "-c", "stubs.c"],
            ["-O2", "-shared", "-o", "shim.so", *written, "stubs.o", "-ldl", "-lm"],
        ):
            done = subprocess.run(
                [*compiler, *flags, *step],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode:
                lines = done.stderr.splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line), lines[-1])
                raise TuituneError(f"{compiler[0]} is no C compiler that works ({cause}); {_INSTALL}")
        Path(folder, "shim.so").replace(target)
