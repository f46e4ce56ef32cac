import ctypes
from types import SimpleNamespace

from tuitune.engine.opencl import pci


def test_the_standard_query_goes_through_the_drivers_table_of_functions():
    @pci._GetDeviceInfo
    def get_device_info(device, name, size, found, length):
        if (name, size) != (0x410F, 16):
            return -30
        ctypes.memmove(found, (ctypes.c_uint32 * 4)(1, 0x9A, 2, 1), size)
        return 0

    table = (ctypes.c_void_p * 4)(0, 0, 0, ctypes.cast(get_device_info, ctypes.c_void_p))
    handle, platform = ctypes.pointer(table), SimpleNamespace(extensions="cl_khr_icd")
    device = SimpleNamespace(
        int_ptr=ctypes.addressof(handle), platform=platform, extensions="cl_khr_pci_bus_info"
    )
    assert pci.pci_address(device) == "0001:9a:02.1"


def test_older_drivers_are_asked_in_their_vendors_ways():
    def address(**queries):
        return pci.pci_address(SimpleNamespace(extensions="", **queries))

    assert address(pci_bus_id_nv=0x3B, pci_slot_id_nv=0) == "0000:3b:00.0"
    assert address(pci_bus_id_nv=0, pci_slot_id_nv=4, pci_domain_id_nv=2) == "0002:00:04.0"
    assert address(topology_amd=SimpleNamespace(bus=-125, device=0, function=1)) == "0000:83:00.1"
    assert address() is None
