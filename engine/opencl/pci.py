"""A device's address on the PCI bus, by which its sensors are found."""

import contextlib
import ctypes
from typing import Any

import pyopencl as cl

_PCI_BUS_INFO_KHR = 0x410F
_GetDeviceInfo = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p
)


def pci_address(device: Any) -> str | None:
    """As Linux writes it. The vendors' own queries serve older drivers, and AMD's gives no domain."""
    for query in (_standard, _nvidia, _amd):
        with contextlib.suppress(cl.Error, AttributeError):
            if found := query(device):
                return "{:04x}:{:02x}:{:02x}.{:x}".format(*found)
    return None


def _standard(device: Any) -> tuple[int, ...] | None:
    """pyopencl lacks this query, which is Intel's only one. So the driver's table of functions is used."""
    if "cl_khr_pci_bus_info" not in device.extensions or "cl_khr_icd" not in device.platform.extensions:
        return None
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    found = (ctypes.c_uint32 * 4)()
    status = _GetDeviceInfo(table[3])(device.int_ptr, _PCI_BUS_INFO_KHR, ctypes.sizeof(found), found, None)
    return None if status else tuple(found)


def _nvidia(device: Any) -> tuple[int, ...]:
    domain = 0
    with contextlib.suppress(cl.Error, AttributeError):
        domain = device.pci_domain_id_nv
    return domain, device.pci_bus_id_nv, device.pci_slot_id_nv, 0


def _amd(device: Any) -> tuple[int, ...]:
    topology = device.topology_amd
    return 0, topology.bus & 0xFF, topology.device, topology.function
