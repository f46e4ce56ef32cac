"""AMD's and Intel's cards, through the files of Linux's drivers amdgpu, i915 and xe."""

import contextlib
import math
import re
import time
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.host.sensors import reading
from tuitune.engine.host.sensors.processes import Namer
from tuitune.engine.host.sensors.reading import Process, Reading

_HWMON, _I915, _XE = "hwmon/hwmon*", "drm/card*/gt/gt0", "tile0/gt0"
_INTEL_THROTTLES = {
    reading.HEAT: ("thermal", "prochot", "ratl", "vr_thermalert"),
    reading.POWER_LIMIT: ("pl1", "pl2", "pl4", "vr_tdc"),
}
_AT_THE_LIMIT = 0.98
_SCAN_EVERY = 5.0  # seconds between looks at every process's open files
_HELD_MEMORY = re.compile(r"^drm-(?:resident|memory)-(\w+):\s*(\d+) ?(|KiB|MiB)$", re.MULTILINE)
_UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20}


def text_of(path: Path) -> str:
    """Empty for a sensor that is absent, not ours to read, or failing."""
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def number_in(folder: Path, *patterns: str, unit: float = 1) -> float | None:
    """From the first of the files that has one. `unit` is how many of the file's make one of ours."""
    for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
        with contextlib.suppress(ValueError):
            return int(text_of(path)) / unit
    return None


class Pace:
    """How fast a counter grows between two looks, in a second."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def of(self, count: float | None) -> float | None:
        last, now = self._last, time.monotonic()
        self._last = None if count is None else (now, count)
        return (
            (count - last[1]) / (now - last[0]) if last and count is not None and count >= last[1] else None
        )


class Card:
    def __init__(self, address: str, root: Path = Path("/")) -> None:
        self._address, self._proc = address, root / "proc"
        self._folder = root / "sys/bus/pci/devices" / address
        self._energy, self._idleness, self._namer = Pace(), Pace(), Namer()
        self._processes: tuple[Process, ...] = ()
        self._scanned_at = -math.inf

    def read(self) -> Reading:
        folder = self._folder
        if not any(folder.glob("drm/card*")):
            return Reading()
        if text_of(folder / "power/runtime_status") == "suspended":  # a look at its sensors would wake it
            return Reading(load=0)
        if time.monotonic() > self._scanned_at + _SCAN_EVERY:
            self._processes, self._scanned_at = self._namer.identified(self._users()), time.monotonic()
        found = Reading(
            temperature=number_in(folder, f"{_HWMON}/temp[12]_input", unit=1e3),
            temperature_limit=number_in(folder, f"{_HWMON}/temp[12]_crit", unit=1e3) or None,
            clock=number_in(folder, f"{_HWMON}/freq1_input", unit=1e6)
            or number_in(folder, "drm/card*/gt_act_freq_mhz", f"{_XE}/freq0/act_freq"),
            clock_limit=max(
                map(float, re.findall(r"(\d+)M[Hh]z", text_of(folder / "pp_dpm_sclk"))), default=0
            )
            or number_in(folder, "drm/card*/gt_RP0_freq_mhz", f"{_XE}/freq0/rp0_freq"),
            power=number_in(folder, f"{_HWMON}/power1_average", f"{_HWMON}/power1_input", unit=1e6)
            or self._energy.of(number_in(folder, f"{_HWMON}/energy[12]_input", unit=1e6)),
            power_limit=number_in(folder, f"{_HWMON}/power1_cap", f"{_HWMON}/power[12]_max", unit=1e6)
            or None,
            memory=number_in(folder, "mem_info_vram_used"),
            memory_limit=number_in(folder, "mem_info_vram_total"),
            load=self._load(),
            processes=self._processes,
        )
        return found._replace(throttled_by=self._throttles(found))

    def _load(self) -> float | None:
        """Intel's drivers count only the time for which the chip sleeps."""
        counters = f"{_I915}/rc6_residency_ms", f"{_XE}/gtidle/idle_residency_ms"
        if (asleep := self._idleness.of(number_in(self._folder, *counters, unit=1e3))) is not None:
            return 100 * max(0, 1 - asleep)
        return number_in(self._folder, "gpu_busy_percent")

    def _throttles(self, found: Reading) -> tuple[str, ...]:
        """AMD's driver gives no reason as text, so a figure at its limit is taken for one."""
        figures = {
            reading.HEAT: (found.temperature, found.temperature_limit),
            reading.POWER_LIMIT: (found.power, found.power_limit),
        }
        return tuple(
            cause
            for cause, (value, limit) in figures.items()
            if (value and limit and value >= _AT_THE_LIMIT * limit)
            or any(
                number_in(
                    self._folder, f"{_I915}/throttle_reason_{flag}", f"{_XE}/freq0/throttle/reason_{flag}"
                )
                for flag in _INTEL_THROTTLES[cause]
            )
        )

    def _users(self) -> Iterator[Process]:
        """Those that hold memory on this card. Only root sees other users' processes."""
        for process in self._proc.glob("[0-9]*"):
            with contextlib.suppress(OSError):
                # One client may be open under several descriptors.
                held = {client[0]: client[1] for client in map(self._client, process.glob("fd/*")) if client}
                if memory := sum(held.values()):
                    yield Process(int(process.name), memory=memory)

    def _client(self, descriptor: Path) -> tuple[str, int] | None:
        """Its id and its bytes."""
        with contextlib.suppress(OSError):
            if descriptor.readlink().is_relative_to("/dev/dri"):
                facts = text_of(descriptor.parent.with_name("fdinfo") / descriptor.name)
                if self._address in facts and (client := re.search(r"drm-client-id:\s*(\d+)", facts)):
                    regions = {
                        name: int(size) * _UNITS[unit] for name, size, unit in _HELD_MEMORY.findall(facts)
                    }
                    return client[1], sum(regions.values())
        return None
