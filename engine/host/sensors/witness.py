"""Says what has slowed a device down, as far as its sensors show."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Sequence

from tuitune.engine.host.devices import Listing
from tuitune.engine.host.sensors.reading import Reading
from tuitune.engine.host.sensors.watch import Sensors

_INTERVAL = 1.0
_REMEMBERED = 5  # readings
_LONGEST_WAIT = 3.0  # for a first one
_MOST_NAMED = 3


class Witness:
    def __init__(self, listing: Listing) -> None:
        self._sensors, self._is_cpu = Sensors([listing], _INTERVAL), listing.device.is_cpu
        self._recent: deque[Reading] = deque(maxlen=_REMEMBERED)

    def observe(self) -> None:
        """Call it after each timing. A card throttles only under load, so to look later is too late.

        A processor is left alone until `cause` is asked for, since the reader would run on its cores.
        """
        if not self._is_cpu:
            self._recent += self._sensors.take()

    async def cause(self) -> str:
        """Empty if there is no sensor, or none shows a cause."""
        deadline = time.monotonic() + _LONGEST_WAIT
        self._recent += self._sensors.take()
        while not self._recent and self._sensors.expected and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            self._recent += self._sensors.take()
        found = cause_in(self._recent)
        if self._is_cpu:
            self.close()
        return found

    def close(self) -> None:
        self._sensors.close()
        self._recent.clear()


def cause_in(readings: Sequence[Reading]) -> str:
    causes = []
    if throttled := [reading for reading in readings if reading.throttled_by]:
        worst = min(throttled, key=lambda reading: reading.clock or 0)
        causes.append(f"throttled by {' and '.join(worst.throttled_by)}{_figures(worst)}")
    own_sessions = 0, os.getsid(0)
    others = {
        process.pid: str(process)
        for reading in reversed(readings)
        for process in reading.processes
        if not (process.is_tuitune and process.session in own_sessions)
    }
    if names := list(others.values()):
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        causes.append(f"shared with {', '.join(names[:_MOST_NAMED])}{more}")
    if readings and readings[-1].trouble:
        causes.append(readings[-1].trouble)
    return ", and ".join(causes)


def _figures(reading: Reading) -> str:
    figures = ((reading.clock, "MHz"), (reading.temperature, "C"), (reading.power, "W"))
    text = ", ".join(f"{value:,.0f} {unit}" for value, unit in figures if value)
    return f" ({text})" if text else ""
