"""Starting our own modules as child processes."""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

import tuitune
from tuitune.engine.host.drivers import variables_for

_PARENT = "TUITUNE_PARENT_PID"
# No kernel or compiler raises these. They come from a person, a scheduler or a want of memory.
KILLED_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP}


def command(module: str) -> list[str]:
    # -P: a file in the user's folder must not stand in for a module.
    return [sys.executable, "-P", "-m", module]


def environment(driver_file: str = "") -> dict[str, str]:
    """With a driver file, the child loads that driver and no other."""
    variables = os.environ | {_PARENT: str(os.getpid())}
    variables.pop("TUITUNE_PYTHON", None)  # under `tuitune run`, peers and references must stay themselves
    root = Path(tuitune.__file__).parent.parent
    if (root / "pyproject.toml").exists():  # a checkout, which may not be installed
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), variables.get("PYTHONPATH")]))
    # pyopencl's cache takes a lock file that a killed child would leave behind, and NumPy's idle
    # threads spin on the cores that are being timed.
    variables |= {"PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    return variables | (variables_for(driver_file) if driver_file else {})


def die_with_parent() -> None:
    """Even in the middle of a driver call that never returns."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
    if os.environ.get(_PARENT, str(os.getppid())) != str(os.getppid()):  # it died before that took effect
        os._exit(0)


def offer_to_oom_killer() -> None:
    """When memory runs out, Linux should take a worker: not the engine, nor someone else's job."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def kill_group(leader: int) -> None:
    """The group includes whatever a driver has started, such as a linker."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def take_stdout() -> int:
    """A private copy of stdout. What a driver prints from now on goes to stderr."""
    private = os.dup(1)
    os.dup2(2, 1)
    return private


def describe_exit(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
