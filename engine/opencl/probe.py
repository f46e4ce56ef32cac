"""Lists the devices, as a rule in a child process."""

import ctypes
import os
import re
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from tuitune.engine import framing
from tuitune.engine.host import caches, children
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.host.drivers import driver_files, library_of
from tuitune.engine.opencl import describe
from tuitune.kernels.model.identity import POCL


def look(thorough: bool = True) -> Inventory:
    """Thorough, it also finds the drivers that do not load, and those that cannot compile."""
    listings = []
    empty = {one.name: _remedy(one.name) for one in describe.platforms() if not describe.devices_of(one)}
    troubles = [
        f"the platform {name} has no device" + (f": {remedy}" if remedy else "")
        for name, remedy in empty.items()
    ]
    for identifier, device in describe.all_devices(even_mute=True):
        try:
            listing = describe.listing(identifier, device)
            listings.append(_with_compiler_tried(listing, device) if thorough else listing)
        except cl.Error as error:
            troubles.append(f"device {identifier} does not answer: {error}")
    troubles += _unloadable_drivers() if thorough else ()
    return Inventory(tuple(listings), tuple(troubles), any(empty.values()))


def _remedy(platform: str) -> str | None:
    """For one that lists no device."""
    if platform == "rusticl" and not os.environ.get("RUSTICL_ENABLE"):
        return "set RUSTICL_ENABLE to your GPU's Mesa driver, such as radeonsi or iris"
    return caches.pocl_trouble() if platform == POCL else None


def _unloadable_drivers() -> Iterator[str]:
    """The loader passes over these in silence, as after an upgrade that is half done."""
    for path in driver_files():
        try:
            if library := library_of(path):
                ctypes.CDLL(library)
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
        problem = caches.pocl_trouble() or (
            f"its compiler fails ({cause[1] if cause else 'no message'}); install your distribution's PoCL"
        )
        return listing._replace(problem=problem)
    return listing


if __name__ == "__main__":
    children.die_with_parent()
    caches.replace_unfit_caches()
    with os.fdopen(children.take_stdout(), "wb") as output:
        output.write(framing.message(look()))
    os._exit(0)  # some drivers hang or crash while they unload
