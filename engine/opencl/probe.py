"""The child process that lists the devices."""

import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyopencl as cl

from tuitune.engine import framing
from tuitune.engine.host import children
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.host.discovery import driver_files
from tuitune.engine.opencl import describe


def look() -> Inventory:
    listings = []
    troubles = [
        f"the platform {one.name} has no device"
        for one in describe.platforms()
        if not describe.devices_of(one)
    ]
    for identifier, device in describe.all_devices(even_mute=True):
        try:
            listings.append(_with_compiler_tried(describe.listing(identifier, device), device))
        except cl.Error as error:
            troubles.append(f"device {identifier} does not answer: {error}")
    return Inventory(tuple(listings), (*troubles, *_unloadable_drivers()))


def _unloadable_drivers() -> Iterator[str]:
    """The loader passes over these in silence, as after an upgrade that is half done."""
    for path in map(Path, driver_files()):
        if path.suffix != ".icd":
            continue
        try:
            if library := path.read_text(errors="replace").strip().partition("\n")[0]:
                beside = path.parent / library  # where pyopencl keeps its own
                ctypes.CDLL(str(beside) if beside.is_file() else library)
            else:
                yield f"{path} names no driver"
        except (OSError, ValueError) as error:
            yield f"the driver in {path} cannot be loaded: {str(error)[:200]}"


def _with_compiler_tried(listing: Listing, device: Any) -> Listing:
    """pyopencl's PoCL lists a CPU even where it cannot compile for it. Other drivers are spared the time."""
    if not listing.usable or not listing.is_bundled_pocl:
        return listing
    if not any(os.access(f"{folder}/ld", os.X_OK) for folder in os.get_exec_path()):
        return listing._replace(problem="pyopencl's PoCL needs the linker `ld`; install binutils")
    try:
        cl.Program(cl.Context([device]), "__kernel void empty(void) {}").build()
    except cl.Error as error:
        cause = re.search(r"error: (.*)", str(error))
        problem = (
            f"its compiler fails ({cause[1] if cause else 'no message'}); install your distribution's PoCL"
        )
        return listing._replace(problem=problem)
    return listing


if __name__ == "__main__":
    children.die_with_parent()
    with os.fdopen(children.take_stdout(), "wb") as output:
        output.write(framing.message(look()))
    os._exit(0)  # some drivers hang or crash while they unload
