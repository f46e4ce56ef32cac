"""Compiles the shim on first use, and keeps it by a hash of all that went into it."""

import contextlib
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import platformdirs

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import socket_folder
from tuitune.native import environment, generated

_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-pthread")
_INSTALL = "install one, as with `apt install gcc libc6-dev`, or name it in CC"


def kept_folders(name: str) -> Iterator[Path]:
    """Where a file may be kept, the best first. Each has the file already, or can be written."""
    for find in (partial(platformdirs.user_cache_path, "tuitune"), socket_folder):
        with contextlib.suppress(OSError, RuntimeError):  # the latter for a user with no home
            (folder := find()).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) or (folder / name).is_file():
                yield folder


def shim() -> Path:
    """TUITUNE_CFLAGS adds to the compiler's flags. Raises TuituneError."""
    sources = {path.name: path.read_text() for path in Path(__file__).with_name("shim").glob("*.[ch]")}
    sources |= generated.sources()
    flags = [*_FLAGS, *_words_in("TUITUNE_CFLAGS")]
    facts = sorted(sources.items()), flags, platform.machine(), platform.libc_ver()
    name = f"shim-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.so"
    cause = "no folder can hold the library to preload"
    for folder in filter(_can_preload_from, kept_folders(name)):
        try:
            if not (folder / name).exists():
                _compile(sources, flags, folder / name)
            return folder / name
        except OSError as error:  # such as a home that is over its quota
            cause = f"cannot compile in {folder}: {error.strerror}"
    raise TuituneError(f"{cause}; set XDG_CACHE_HOME to another folder")


def _words_in(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError:
        raise TuituneError(f"{variable} has a quote or an escape that does not end; correct it") from None


def _can_preload_from(folder: Path) -> bool:
    """LD_PRELOAD has no way to quote its separators."""
    return not {" ", ":", "$"} & set(str(folder)) and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _compile(sources: dict[str, str], flags: list[str], target: Path) -> None:
    named = _words_in("CC")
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
            done = _run([*compiler, *flags, *step], folder)
            if done.returncode:
                lines = done.stderr.splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line), lines[-1])
                raise TuituneError(f"{compiler[0]} is no C compiler that works ({cause}); {_INSTALL}")
        built = Path(folder, "shim.so")
        if not _loads(built):
            raise TuituneError(f"what {compiler[0]} builds does not load here; name another compiler in CC")
        with built.open("rb") as file:  # a crash must not leave half of it to be preloaded
            os.fsync(file.fileno())
        built.replace(target)


def _loads(library: Path) -> bool:
    """CC may build for another machine, or link with libraries that are not found when a program starts."""
    options = f"{environment.ANY_LINK_ORDER}:detect_leaks=0"
    command = [sys.executable, "-I", "-S", "-c", ""]
    done = _run(command, str(library.parent), LD_PRELOAD=str(library), ASAN_OPTIONS=options)
    return not done.returncode and str(library) not in done.stderr


def _run(command: list[str], folder: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
