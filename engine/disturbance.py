"""Notices when something else slows the device down, so that those times are taken again."""

import asyncio
import time

import psutil

from tuitune.engine.database import CaseState
from tuitune.engine.journal import Journal
from tuitune.engine.referee import Referee
from tuitune.engine.resources import own_cores
from tuitune.kernels.device import Device

_SLOWDOWN = 1.3
_JITTER = 30e-6  # seconds by which a launch varies anyway
_LOOK_EVERY = 3.0
_WAITS = (0.5, 1.0)
_NOTE_EVERY = 60.0


class Lookout:
    def __init__(self, referee: Referee, journal: Journal, device: Device) -> None:
        self._referee, self._journal, self._device = referee, journal, device
        self._looked_at, self._noted_at = time.monotonic(), -_NOTE_EVERY
        self._lasting: dict[str, float] = {}  # a holder's time under a slowdown that did not pass
        self._cores_were_taken = False
        self._start = 0.0, 0.0

    def begin(self) -> None:
        """Call this before taking a time."""
        self._start = time.monotonic(), self._others_cpu_seconds()

    async def was_disturbed(self, state: CaseState) -> bool:
        """Whether the time taken since `begin` is in doubt. If so, this has waited for calm.

        A disturbance that lasts becomes the normal state: rematches are fair under it too.
        """
        cores_taken = self._cores_taken()
        newly_taken, self._cores_were_taken = cores_taken and not self._cores_were_taken, cores_taken
        if newly_taken:
            self._say("other programs are using the cores")
            await asyncio.sleep(_WAITS[0])
            return True
        ranking = state.ranking()
        if not ranking or time.monotonic() < self._looked_at + _LOOK_EVERY:
            return False
        usual = max(ranking[0].seconds or 0, self._lasting.get(state.case.key, 0))
        disturbed = False
        for wait in (*_WAITS, None):
            now = await self._referee.time(state.case, ranking[0].variant)
            if not now or now < _SLOWDOWN * usual + _JITTER:
                break
            if wait is None:
                self._lasting[state.case.key] = now
                break
            disturbed = True
            self._say(
                f"the best {state.case.key} is {now / usual:.1f} times slower now: another job, or throttling"
            )
            await asyncio.sleep(wait)
        self._looked_at = time.monotonic()
        return disturbed

    def _cores_taken(self) -> bool:
        elapsed = time.monotonic() - self._start[0]
        if not self._device.is_cpu or elapsed < 0.1:  # too short for the kernel's accounting
            return self._cores_were_taken
        others = (self._others_cpu_seconds() - self._start[1]) / elapsed
        needed = min(self._device.compute_units, len(own_cores()))
        return others > len(own_cores()) - 0.7 * needed

    def _others_cpu_seconds(self) -> float:
        if not self._device.is_cpu:
            return 0.0
        cores = own_cores()
        busy = sum(
            t.user + t.nice + t.system for i, t in enumerate(psutil.cpu_times(percpu=True)) if i in cores
        )
        return float(busy) - self._referee.runner.cpu_seconds - time.process_time()

    def _say(self, what: str) -> None:
        if time.monotonic() > self._noted_at + _NOTE_EVERY:
            self._noted_at = time.monotonic()
            self._journal.note(f"{what}; timing again")
