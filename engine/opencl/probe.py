"""The child process that lists the devices."""

import os
import re
from typing import Any

import pyopencl as cl

from tuitune.engine import children, codec
from tuitune.engine.devices import Listing, Survey
from tuitune.engine.opencl import describe


def look() -> Survey:
    listings = []
    troubles = [
        f"the platform {one.name} has no device"
        for one in describe.platforms()
        if not describe.devices_of(one)
    ]
    for identifier, device in describe.all_devices():
        try:
            listings.append(_with_compiler_tried(describe.listing(identifier, device), device))
        except cl.Error as error:
            troubles.append(f"device {identifier} does not answer: {error}")
    return Survey(tuple(listings), tuple(troubles))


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
        output.write(codec.message(look()))
    os._exit(0)  # some drivers hang or crash while they unload
