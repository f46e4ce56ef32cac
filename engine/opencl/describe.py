"""Reads what a driver says about its devices."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from tuitune.engine.errors import TuituneError
from tuitune.engine.host import description
from tuitune.engine.host.devices import Listing
from tuitune.engine.opencl.pci import pci_address
from tuitune.kernels.model.device import Device


def platforms() -> list[Any]:
    """The platforms in the loader's order, each once."""
    try:
        return list(dict.fromkeys(cl.get_platforms()))
    except cl.Error:
        return []


def devices_of(platform: Any) -> list[Any]:
    try:
        return list(dict.fromkeys(platform.get_devices()))
    except cl.Error:
        return []


def all_devices(even_mute: bool = False) -> Iterator[tuple[str, Any]]:
    """Every device with its id. A mute one refuses to say what it is."""
    for platform_index, platform in enumerate(platforms()):
        for index, device in enumerate(devices_of(platform)):
            try:
                describe(device)
            except cl.Error:
                if not even_mute:
                    continue
            yield f"{platform_index}:{index}", device


def device_of(listing: Listing) -> Any:
    """The very card that was chosen or, should the ids have changed, one of its model."""
    present = dict(all_devices())
    alike = {key: one for key, one in present.items() if describe(one) == listing.device} or {
        key: one for key, one in present.items() if describe(one).identity == listing.device.identity
    }
    if not alike:
        raise TuituneError(f"{listing.device.name} is no longer there")
    index = listing.id.partition(":")[2]
    return alike.get(listing.id) or next(
        (one for key, one in alike.items() if key.endswith(f":{index}")), alike[min(alike)]
    )


def listing(identifier: str, device: Any) -> Listing:
    problem = ""
    if not device.available:
        problem = "the driver says that it is not available; another program may hold it exclusively"
    elif not device.compiler_available:
        problem = "its driver has no OpenCL C compiler; install the full driver"
    return Listing(identifier, describe(device), details(device), problem)


def describe(device: Any) -> Device:
    return description.describe(device, cl.Error)


def details(device: Any) -> dict[str, str | int | bool]:
    """Facts that matter to people rather than to kernels. Those not reported are left out."""
    properties = _ask(device, "queue_properties") or 0
    facts = {
        "vendor": device.vendor.strip(),
        "vendor_id": device.vendor_id,
        "board": _ask(device, "board_name_amd"),
        "clock_mhz": device.max_clock_frequency,
        "opencl_c": _ask(device, "opencl_c_version"),
        "platform_version": device.platform.version,
        "real_local_memory": device.local_mem_type == cl.device_local_mem_type.LOCAL,
        "cache": device.global_mem_cache_size,
        "ecc": bool(device.error_correction_support),
        "out_of_order_queue": bool(properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE),
        "address_bits": device.address_bits,
        "pci_address": pci_address(device),
        "driver_library": _driver_library(device),
    }
    return {name: value for name, value in facts.items() if value is not None}


def _driver_library(device: Any) -> str | None:
    """An installable driver's objects start with a pointer to its table of functions. Another's need not."""
    if sys.platform != "linux" or "cl_khr_icd" not in (_ask(device.platform, "extensions") or "").split():
        return None
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's name
    get_device_info = ctypes.c_void_p(table[3])
    with contextlib.suppress(AttributeError):
        if ctypes.CDLL(None).dladdr(get_device_info, found) and found[0]:
            return os.path.normpath(os.fsdecode(found[0]))
    return None


def _ask(device: Any, name: str) -> Any:
    with contextlib.suppress(cl.Error, AttributeError):
        return getattr(device, name)
    return None
