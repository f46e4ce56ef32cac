"""Names as drivers have reported them. Each list is one model, and no two lists are the same one."""

from tests.kernels.known_devices import CYPRESS, ZEN_3


def gpus(platform, units, *names):
    return [CYPRESS._replace(platform=platform, name=name, compute_units=units) for name in names]


def cpus(*names, **fields):
    return [ZEN_3._replace(name=name, **fields) for name in names]


MODELS = [
    gpus(
        "rusticl",
        2,
        "AMD Radeon Graphics (radeonsi, raphael_mendocino, LLVM 19.1.1, DRM 3.59, 6.11.3-arch1-1)",
        "AMD Radeon Graphics (radeonsi, raphael_mendocino, LLVM 20.1.8, DRM 3.64, 6.16.0+)",
        "AMD Radeon Graphics (radeonsi, raphael_mendocino, ACO, DRM 3.64, 6.17.1-300.fc43.x86_64)",
    ),
    gpus("rusticl", 2, "AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.1, DRM 3.59, 6.11.3-arch1-1)"),
    gpus("rusticl", 8, "AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.1, DRM 3.59, 6.11.3-arch1-1)"),
    gpus(
        "Clover",
        16,
        "Radeon RX 560 Series (POLARIS11, DRM 3.26.0, 4.16.15-amd, LLVM 6.0.1)",
        "Radeon RX 560 Series (POLARIS11 / DRM 3.23.0 / 4.15.0-20-generic, LLVM 6.0.0)",
        "AMD Radeon RX 560 Series (polaris11, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)",
    ),
    gpus("rusticl", 16, "AMD Radeon RX 560 Series (polaris11, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)"),
    gpus("rusticl", 1, "zink Vulkan 1.2(V3D 4.2.14 (MESA_V3DV))", "zink Vulkan 1.3(V3D 4.2.14 (MESA_V3DV))"),
    gpus("rusticl", 1, "zink Vulkan 1.3(V3D 7.1.7 (MESA_V3DV))"),
    gpus("NVIDIA CUDA", 28, "GeForce RTX 3060", "NVIDIA GeForce RTX 3060"),
    gpus("NVIDIA CUDA", 28, "NVIDIA GeForce RTX 3060 Ti"),
    gpus("Intel(R) OpenCL HD Graphics", 96, "Intel(R) Graphics [0x9a49]")
    + gpus("Intel(R) OpenCL Graphics", 96, "Intel(R) Graphics [0x9a49]"),
    gpus("Intel(R) OpenCL Graphics", 96, "Intel(R) Graphics [0x46a6]"),
    cpus("pthread-AMD EPYC", "pthread-haswell-AMD EPYC", "cpu-haswell-AMD EPYC", "cpu-znver3-AMD EPYC"),
    cpus("cpu-skylake-avx512-AMD EPYC", vector_bytes=64),
    cpus("basic-haswell-AMD EPYC", "cpu-minimal-haswell-AMD EPYC"),
    cpus(
        "pthread-11th Gen Intel(R) Core(TM) i7-11700",
        "cpu-skylake-avx512-11th Gen Intel(R) Core(TM) i7-11700",
    ),
    cpus("pthread-cortex-a72", "cpu-cortex-a72", vector_bytes=16),
    cpus("pthread-cortex-a53", vector_bytes=16),
    [*(cpus("AMD EPYC", platform="Intel(R) OpenCL", compute_units=units)[0] for units in (2, 1))],
    cpus("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 19.1.7, 256 bits)", platform="rusticl"),
]
