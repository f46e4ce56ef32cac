"""The facts about a device that decide which variants can run on it."""

from typing import NamedTuple

from tuitune.kernels.model.identity import POCL, Identity, identity_of
from tuitune.kernels.model.precision import Precision


class Device(NamedTuple):
    """What the driver reports. Drivers report 0 for things they do not know."""

    platform: str
    name: str
    type: str  # gpu, cpu or accelerator
    compute_units: int
    global_memory: int
    max_buffer: int
    local_memory: int
    max_work_group: int  # in the first dimension, the only one that the kernels use
    has_double: bool
    vector_bytes: int = 0
    nvidia_capability: int = 0  # 90 for compute capability 9.0
    shares_host_memory: bool = False
    driver: str = ""

    @property
    def identity(self) -> Identity:
        """What makes two devices the same for tuning. Neither index nor driver version does."""
        return identity_of(self.platform, self.name, self.simd_bytes if self.is_cpu else self.compute_units)

    @property
    def is_cpu(self) -> bool:
        return self.type == "cpu"

    @property
    def is_pocl_cpu(self) -> bool:
        return self.is_cpu and self.platform == POCL

    @property
    def simd_bytes(self) -> int:
        """The size of a CPU's vector registers; every CPU with OpenCL has at least 16 bytes."""
        return self.vector_bytes if self.vector_bytes in (32, 64) else 16

    def supports(self, precision: Precision) -> bool:
        return self.has_double or not precision.is_double
