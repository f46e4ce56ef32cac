"""The folders in which pyopencl and the drivers keep their files, and what makes one unfit.

PoCL asks the most: it loads each kernel as a shared library from its cache, by a path of limited length.
"""

import contextlib
import os
import tempfile
from pathlib import Path

import platformdirs

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.temporary import private_folder
from tuitune.kernels.model.device import Device

_LONGEST_CACHE = 900  # bytes: PoCL has 1,024 for the path of a file in it
_LONGEST_TMPDIR = 800  # a run's cache lies a few folders further down


def replace_unfit_caches() -> None:
    """Points this process at temporary folders where the usual ones will not do, as a run's workers are."""
    if _why_unwritable(_user_cache("pytools")):  # pyopencl's
        _replace("XDG_CACHE_HOME")
    if pocl_trouble() and not _is_pocl_loaded():
        _replace("POCL_CACHE_DIR")


def pocl_trouble() -> str | None:
    """Why PoCL cannot work in this process, with the remedy."""
    named = os.environ.get("POCL_CACHE_DIR")
    folder = Path(named) if named else _user_cache("pocl") / "kcache"
    cause = _why_unfit_for_pocl(folder, _LONGEST_CACHE)
    return cause and f"PoCL's cache folder {_shortened(folder)} {cause}; set POCL_CACHE_DIR to another"


def refuse_unfit_tmpdir(device: Device) -> None:
    """A run keeps its drivers' caches there."""
    folder = Path(tempfile.gettempdir())
    if device.is_pocl_cpu and (cause := _why_unfit_for_pocl(folder, _LONGEST_TMPDIR)):
        raise TuituneError(
            f"PoCL cannot use the temporary folder {_shortened(folder)}, which {cause}; set another TMPDIR"
        )


def _user_cache(name: str) -> Path:
    try:
        return platformdirs.user_cache_path(name)
    except RuntimeError:  # a user with no home, as in some containers
        return Path(os.devnull, name)


def _replace(variable: str) -> None:
    with contextlib.suppress(OSError, TuituneError):  # then the first folder is the one to complain of
        folder = private_folder(Path(tempfile.gettempdir())) / variable.lower()
        if variable != "POCL_CACHE_DIR" or not _why_unfit_for_pocl(folder, _LONGEST_CACHE):
            os.environ[variable] = str(folder)


def _why_unfit_for_pocl(folder: Path, longest: int) -> str | None:
    if len(os.fsencode(folder)) > longest:
        return f"has a path of over {longest} bytes"
    if cause := _why_unwritable(folder):
        return cause
    is_noexec = os.statvfs(_nearest_existing(folder)).f_flag & getattr(os, "ST_NOEXEC", 0)
    return "is mounted noexec" if is_noexec else None


def _why_unwritable(folder: Path) -> str | None:
    existing = _nearest_existing(folder)
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)):  # noqa: PTH112
        return "cannot be written"
    disk = os.statvfs(existing)
    return "is on a full disk" if disk.f_blocks and not disk.f_bavail else None


def _nearest_existing(folder: Path) -> Path:
    return next(filter(os.path.lexists, (folder, *folder.absolute().parents)))


def _is_pocl_loaded() -> bool:
    """It reads its variables only once."""
    with contextlib.suppress(OSError):
        return b"/libpocl" in Path("/proc/self/maps").read_bytes()
    return False


def _shortened(folder: Path) -> str:
    return str(folder) if len(str(folder)) <= 200 else f"{str(folder)[:100]}..."
