"""What the cores that are built on hopper.cl share."""

from tuitune.kernels.model.device import Device

FILE, PTX_STEP = "level3/hopper.cl", "sm_90a"
LOCAL_MEMORY = 227 * 1024  # the chip's; the driver reports 48 KiB


def is_one(device: Device) -> bool:
    return device.nvidia_capability == 90
