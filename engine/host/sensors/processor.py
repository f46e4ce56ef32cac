"""The host's own processor, when it is the device."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import psutil

from tuitune.engine.host.resources import own_cores
from tuitune.engine.host.sensors.processes import Namer
from tuitune.engine.host.sensors.reading import HEAT, Process, Reading
from tuitune.engine.host.sensors.sysfs import Pace, number_in, text_of

_CHIPS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")  # hwmon's names for processors
_FIRST_CORE = Path("/sys/devices/system/cpu/cpu0")
_BUSY = 10  # percent of a core


class Processor:
    def __init__(self) -> None:
        # psutil's `sensors_temperatures` would also ask, and wake, every disk and card.
        monitors = sorted(Path("/sys/class/hwmon").glob("*"))
        self._chip = next((one for one in monitors if text_of(one / "name") in _CHIPS), None)
        self._overheatings, self._namer = Pace(), Namer()

    def read(self) -> Reading:
        memory, chip = psutil.virtual_memory(), self._chip
        clock = None
        with contextlib.suppress(NotImplementedError, OSError):
            clock = psutil.cpu_freq()
        is_hot = self._overheatings.of(number_in(_FIRST_CORE, "thermal_throttle/package_throttle_count"))
        return Reading(
            temperature=number_in(chip, "temp1_input", unit=1e3) if chip else None,
            temperature_limit=number_in(chip, "temp1_crit", unit=1e3) if chip else None,
            clock=clock.current or None if clock else None,
            clock_limit=clock.max or None if clock else None,
            memory=memory.total - memory.available,
            memory_limit=memory.total,
            load=_load_of_cores(),
            throttled_by=(HEAT,) if is_hot else (),
            processes=self._namer.identified(_busy_on(own_cores())),
        )


def share_taken_by_others(seconds: float = 0.15) -> float:
    """Of the cores that we may use. Our own threads do not count: OpenBLAS's spin once they have started."""
    began, spent = time.monotonic(), time.process_time()
    load = _load_of_cores(seconds) / 100
    own = (time.process_time() - spent) / (time.monotonic() - began) / len(own_cores())
    return max(0.0, load - own)


def _load_of_cores(seconds: float | None = None) -> float:
    """In percent of those that we may use: over that time, or else since the last call."""
    cores, loads = own_cores(), psutil.cpu_percent(seconds, percpu=True)
    return fmean([load for core, load in enumerate(loads) if core in cores] or [0])


def _busy_on(cores: set[int]) -> Iterator[Process]:
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (load := process.cpu_percent()) >= _BUSY and (not psutil.LINUX or process.cpu_num() in cores):
                yield Process(process.pid, load=load)
