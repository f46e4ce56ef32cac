"""From a driver's answers to a Device, whether they come through pyopencl or from a native program."""

import contextlib
from typing import Any

from tuitune.kernels.model.device import Device

_CPU, _GPU = 2, 4  # bits of a device's type


def describe(device: Any, refusal: type[Exception]) -> Device:
    """`device` has the attributes of pyopencl's, and raises `refusal` for what its driver will not say."""

    def optional(name: str) -> int:
        with contextlib.suppress(refusal, AttributeError):
            return int(getattr(device, name))
        return 0

    extensions = device.extensions.split()
    is_gpu, is_cpu = device.type & _GPU, device.type & _CPU
    capability = 0
    if "cl_nv_device_attribute_query" in extensions:
        capability = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv
    return Device(
        platform=device.platform.name.strip(),
        name=device.name.strip(),
        type="gpu" if is_gpu else "cpu" if is_cpu else "accelerator",
        compute_units=device.max_compute_units,
        global_memory=device.global_mem_size,
        max_buffer=device.max_mem_alloc_size,
        local_memory=device.local_mem_size,
        max_work_group=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        has_double="cl_khr_fp64" in extensions or "cl_amd_fp64" in extensions,
        vector_bytes=4 * max(device.preferred_vector_width_float, optional("native_vector_width_float")),
        nvidia_capability=capability,
        shares_host_memory=bool(optional("host_unified_memory")),
        driver=device.driver_version.strip(),
    )
