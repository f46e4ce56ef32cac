"""Chooses the device for host calls, and finds it again in the program's process."""

import contextlib
import os

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.host.resources import usable_cores
from tuitune.native.line import Line, Refused
from tuitune.native.remote import describe_remote
from tuitune.native.wire import KEPT_SHARE, HostDevice, Kind

_MOST_USED = 0.7  # of the device's memory; the rest is for the workspace, and for whoever else uses it


def choose() -> Listing:
    """Drivers are tried in a child, so a broken one is never loaded into the program."""
    name = os.environ.get("TUITUNE_DEVICE", "")
    listing = discover().choose([name] if name else [])[0]
    if listing.device.is_cpu and not name and os.environ.get("TUITUNE_ALWAYS") != "1":
        raise TuituneError("the only device is a CPU, which gets host calls only with --device or --always")
    return listing


def find(line: Line, listing: Listing) -> HostDevice:
    driver, device = listing.details.get("driver_library"), listing.device
    sources = [(Kind.LIST_DRIVER, str(driver))] if driver else []
    if not listing.driver_file:  # else another driver crashes the loader
        sources.append((Kind.LIST_LOADER, "libOpenCL.so.1"))
    for kind, library in sources:
        with contextlib.suppress(Refused):
            handles = memoryview(line.ask(kind, os.fsencode(library))).cast("Q")
            alike = {
                place: handle
                for place, handle in enumerate(handles)
                if describe_remote(line, handle).identity == device.identity
            }
            if alike:
                handle = alike.get(int(listing.id.partition(":")[2]), alike[min(alike)])
                return HostDevice(
                    device=handle,
                    largest_buffer=device.max_buffer,
                    most_used=int(_MOST_USED * device.global_memory),
                    most_kept=device.global_memory // KEPT_SHARE,
                    threads=usable_cores(),
                    is_cpu=device.is_cpu,
                )
    raise TuituneError(f"the driver of {device.name} does not load in the program")
