"""What real devices report. Those of AMD's platform are from public bug reports."""

from tuitune.kernels.model.device import Device

AMD = "AMD Accelerated Parallel Processing"
KIB, MIB = 2**10, 2**20

CYPRESS = Device(AMD, "Cypress", "gpu", 18, 512 * MIB, 128 * MIB, 32 * KIB, 256, True, 16)
H100 = Device(
    "NVIDIA CUDA", "NVIDIA H100 80GB HBM3", "gpu", 132, 85017493504, 21254373376, 48 * KIB, 1024, True, 4, 90
)
ZEN_3 = Device(
    "Portable Computing Language", "AMD EPYC", "cpu", 2, 23126052864, 8192 * MIB, 512 * KIB, 4096, True, 32
)
PHENOM = Device(AMD, "AMD Phenom(tm) II X4 925", "cpu", 4, 7860842496, 2048 * MIB, 32 * KIB, 1024, True, 16)
WIDE_CPU = ZEN_3._replace(name="a made-up CPU with 64-byte vectors", vector_bytes=64, compute_units=96)

DEVICES = [
    CYPRESS,
    Device(AMD, "Cayman", "gpu", 24, 1024 * MIB, 256 * MIB, 32 * KIB, 256, True, 16),
    PHENOM,
    Device(
        AMD,
        "Quad-Core AMD Opteron(tm) Processor 8356",
        "cpu",
        16,
        10504130560,
        2626032640,
        32 * KIB,
        1024,
        True,
        16,
    ),
    H100,
    ZEN_3,
    # Made up, to reach the corners.
    H100._replace(name="an H100 that hides its architecture", nvidia_capability=0),
    WIDE_CPU,
    ZEN_3._replace(name="a CPU that reports zeros", vector_bytes=0, compute_units=0),
    CYPRESS._replace(name="a GPU that reports zeros", vector_bytes=0, compute_units=0),
    CYPRESS._replace(name="a small GPU", local_memory=16 * KIB, max_work_group=64, max_buffer=32 * MIB),
]
