"""How many cores and how much memory this process may really use."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from tuitune.kernels.model.device import Device

# A host BLAS's threads keep their cores after a call: OpenBLAS's for 2^28 cycles, and MKL's for this long.
BLAS_SPIN_SECONDS = 0.2

_CGROUPS = Path("/sys/fs/cgroup")
_BUILDER_BYTES = 600 * 2**20  # a compiler on the host, or a context on the device


def usable_cores() -> int:
    cores = len(own_cores())
    for quota, period in _limits(("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"), "cpu"):
        cores = min(cores, max(1, round(quota / period)))
    return cores


def own_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def free_memory() -> int:
    free: int = psutil.virtual_memory().available
    version_2, version_1 = (
        ("memory.max", "memory.current"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes"),
    )
    for limit, used in _limits(version_2, version_1, "memory"):
        # What is in use includes file caches, which the kernel would give up.
        free = min(free, max(limit - used, limit // 4))
    return free


def builder_count(device: Device, engines: int = 1) -> int:
    """`engines` are started together, and share the cores."""
    # Beside a GPU's builders the runner and the engine need cores; on a CPU they take turns.
    cores = usable_cores() // engines - (0 if device.is_cpu else 2)
    memory = min(free_memory() // engines // 2, device.global_memory // 4) // _BUILDER_BYTES
    return max(1, min(cores, memory, 24))


def _limits(
    version_2: tuple[str, ...], version_1: tuple[str, ...], controller: str
) -> Iterator[tuple[int, int]]:
    """The two numbers in the named files, for our cgroup and each above it that sets a limit."""
    lines: list[str] = []
    with contextlib.suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    for line in lines:
        _, controllers, own = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        names, group = version_1 if controllers else version_2, Path(own.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                words = " ".join(
                    (_CGROUPS / controllers / folder / name).read_text() for name in names
                ).split()
                first, second = map(int, words)
                if first > 0:
                    yield first, second
