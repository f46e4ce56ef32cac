"""The device for a program that brings no queue: the one that `tuitune tune` would take."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pyopencl as cl

from tuitune.engine.host import discovery
from tuitune.engine.host.drivers import driver_files, variables_for
from tuitune.engine.opencl import describe, probe

# Through pyopencl's own loader, but without the third of a second that importing it takes.
_LOAD_ALL_DRIVERS = """
import ctypes, os, sys
loader, platforms, count = ctypes.CDLL(sys.argv[1]), (ctypes.c_void_p * 64)(), ctypes.c_uint()
loader.clGetPlatformIDs(64, platforms, ctypes.byref(count))
for platform in platforms[: count.value]:
    loader.clGetDeviceIDs(ctypes.c_void_p(platform), ctypes.c_uint64(2**32 - 1), 0, None, ctypes.byref(count))
os._exit(0)
"""


def default_device(name: str) -> Any:
    """`name` is as `--device` takes it, or empty. Raises TuituneError."""
    names = [name] if name else []
    if _drivers_load_together():
        found = probe.look(thorough=False)
        if not found.usable or found.choose(names)[0].is_bundled_pocl:
            found = probe.look()
    else:
        found = discovery.discover()
    listing = found.choose(names)[0]
    if listing.driver_file:
        _load_alone(listing.driver_file)
    return describe.device_of(listing)


def _drivers_load_together() -> bool:
    """Tried in a child, since a broken driver for another device would take the program down."""
    if len(driver_files()) < 2 or not Path(sys.executable or "").name.startswith("python"):
        return True
    command = [sys.executable, "-I", "-S", "-c", _LOAD_ALL_DRIVERS, cl._cl.__file__]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=discovery.PATIENCE
        )
    except subprocess.TimeoutExpired:
        return False
    except OSError:
        return True
    return done.returncode == 0


def _load_alone(driver_file: str) -> None:
    """The loader reads its variables at its first call, and the program's children must not inherit them."""
    variables = variables_for(driver_file)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        describe.platforms()
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
