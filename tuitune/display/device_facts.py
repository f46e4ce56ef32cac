"""What a driver reports about a device, explained."""

import re

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import Row
from tuitune.engine.host.devices import Listing
from tuitune.kernels.model.problem import format_bytes

_NOT_REPORTED = "not reported"
_AMD = 0x1002

# Float lanes in one compute unit. OpenCL does not report them.
_NVIDIA_LANES = {20: 32, 21: 48, 60: 64, 70: 64, 72: 64, 75: 64, 80: 64} | {
    **dict.fromkeys((30, 32, 35, 37), 192),
    **dict.fromkeys((50, 52, 53, 61, 62, 86, 87, 89, 90, 100, 120), 128),
}
_LANES_BY_NAME = {
    "cypress|juniper|redwood|barts|turks|caicos": 80,
    "cayman|tahiti|pitcairn|capeverde|bonaire|hawaii|tonga|fiji|ellesmere|baffin|gfx[6-9]": 64,
    "gfx1[0-2]": 128,  # these count a pair of units as one
    r"intel.*(hd graphics|iris)": 8,
    r"nvidia (h100|h200)\b": 128,
}


def facts(listing: Listing) -> list[Row]:
    device, details = listing.device, listing.details
    rows: list[Row] = []
    if listing.problem:
        rows.append(("Problem", Text(f"cannot be used: {listing.problem}", "red")))
    if board := details.get("board"):
        rows.append(("Board", str(board)))
    rows += _compute(listing)
    double = ("yes", "") if device.has_double else ("no", "double and double complex cannot be tuned")
    rows.append(("Double", _explained(*double)))
    rows += _memory(listing)
    rows += [("Out-of-order", _queue(listing))]
    if address := details.get("pci_address"):
        rows.append(("PCI address", str(address)))
    rows.append(
        ("Driver", _explained(f"{device.platform} {device.driver}", str(details.get("opencl_c", ""))))
    )
    rows.append(("Library", str(details.get("driver_library", _NOT_REPORTED))))
    return rows


def lanes_per_unit(listing: Listing) -> int | None:
    device = listing.device
    if device.is_cpu:
        return device.vector_bytes // 4 or None
    by_name = (lanes for names, lanes in _LANES_BY_NAME.items() if re.match(names, device.name.lower()))
    return _NVIDIA_LANES.get(device.nvidia_capability) or next(by_name, None)


def _compute(listing: Listing) -> list[Row]:
    device, lanes = listing.device, lanes_per_unit(listing)
    clock = int(listing.details.get("clock_mhz", 0))
    unit = "each is one hardware thread" if device.is_cpu else "each runs whole work-groups"
    rows: list[Row] = [("Compute units", _explained(str(device.compute_units), unit))]
    if lanes:
        elements = f"{device.compute_units * lanes:,} (estimate)"
        rows.append(("Elements", _explained(elements, f"processing elements, {lanes} in each unit")))
    rows.append(("Clock", f"{clock:,} MHz" if clock else _NOT_REPORTED))
    if lanes and clock:
        two_pipes = device.is_cpu and device.vector_bytes >= 32
        peak = device.compute_units * lanes * (4 if two_pipes else 2) * clock / 1000
        basis = "two multiply-adds" if two_pipes else "one multiply-add"
        rate = f"{formatting.rate(peak)} GFLOP/s in float (estimate)"
        rows.append(("Peak rate", _explained(rate, f"{basis} an element each cycle")))
    return rows


def _memory(listing: Listing) -> list[Row]:
    device, details = listing.device, listing.details
    limit = "no matrix can be larger"
    if device.global_memory and device.max_buffer / device.global_memory <= 0.27:
        limit += "; a quarter of the memory is the usual limit, and not a fault"
    if details.get("vendor_id") == _AMD and not device.is_cpu and device.max_buffer < device.global_memory:
        limit += "; GPU_MAX_ALLOC_PERCENT=100 raises it on AMD's driver"
    local = {
        True: "real: fast memory on the chip, shared by a work-group",
        False: "emulated in ordinary memory, so no faster than it",
    }
    ecc = {
        True: ("on", "memory errors are corrected"),
        False: ("off", "memory errors are not corrected, as far as the driver says"),
    }
    cache, real, corrects = (details.get(name) for name in ("cache", "real_local_memory", "ecc"))
    shared = "shared with the host" if device.shares_host_memory else "as much as the driver offers to OpenCL"
    return [
        ("Memory", _explained(format_bytes(device.global_memory), shared)),
        ("Largest buffer", _explained(format_bytes(device.max_buffer), limit)),
        (
            "Local memory",
            _explained(format_bytes(device.local_memory), "" if real is None else local[bool(real)]),
        ),
        ("Cache", _NOT_REPORTED if cache is None else format_bytes(int(cache)) if cache else "none reported"),
        ("ECC", _NOT_REPORTED if corrects is None else _explained(*ecc[bool(corrects)])),
    ]


def _queue(listing: Listing) -> Text:
    offered = listing.details.get("out_of_order_queue")
    return _explained(
        _NOT_REPORTED if offered is None else "yes" if offered else "no",
        "whether a queue may reorder whole commands; it is not out-of-order execution of instructions, "
        "and no kernel is faster for it",
    )


def _explained(value: str, explanation: str) -> Text:
    return Text.assemble(value, (f"  {explanation}" if explanation else "", "dim"))
