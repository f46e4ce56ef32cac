"""Notices when something else slows the device down, so that those times are taken again."""

import asyncio
import os
import time
from collections import defaultdict

import psutil

from tuitune.engine.host.devices import Listing
from tuitune.engine.host.resources import own_cores
from tuitune.engine.host.sensors.witness import Witness
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.blame import Supervisor

_SLOWDOWN = 1.3
_JITTER = 50e-6  # seconds by which a launch varies anyway
_LOOK_EVERY = 3.0
_SHORTEST_WINDOW = 0.5  # the kernel counts a core's time in hundredths of a second
_WAITS = (0.5, 1.0)
_NOTE_EVERY = 60.0


class DisturbanceMonitor:
    def __init__(self, supervisor: Supervisor, writer: DatabaseWriter, listing: Listing) -> None:
        self._supervisor, self._writer, self._device = supervisor, writer, listing.device
        self._witness = Witness(listing)
        self._looked_at = time.monotonic()
        self._noted_at: dict[str, float] = {}
        self._lasting: dict[str, float] = {}  # the best trial's time under a slowdown that did not pass
        self._timed_while_slow: dict[str, set[str]] = defaultdict(set)  # the variants timed under it
        self._cores_were_taken = False
        self._window = time.monotonic(), self._others_cpu_seconds()

    async def was_disturbed(self, state: CaseState) -> bool:
        """Whether the time just taken is in doubt. If so, this has waited for calm.

        A disturbance that lasts becomes the normal state: rematches are fair under it too.
        """
        self._witness.observe()
        were_taken, self._cores_were_taken = self._cores_were_taken, self._cores_taken()
        if self._cores_were_taken and not were_taken:
            saying = self._say("cores", "other programs are using the cores")
            await asyncio.gather(saying, asyncio.sleep(_WAITS[0]))
            return True
        if not state.ranking() or time.monotonic() < self._looked_at + _LOOK_EVERY:
            return False
        disturbed = await self._best_is_slower(state)
        self._looked_at = time.monotonic()
        return disturbed

    def timed(self, state: CaseState, variant: str) -> None:
        if state.case.key in self._lasting:
            self._timed_while_slow[state.case.key].add(variant)

    def best_timed_while_slow(self, state: CaseState) -> list[str]:
        """The best variant timed under a lasting slowdown. Only a rematch can show its worth."""
        slowed = self._timed_while_slow.pop(state.case.key, ())
        return [trial.variant for trial in state.ranking() if trial.variant in slowed][:1]

    def close(self) -> None:
        """Ends the reader of the sensors. It starts again when it is needed."""
        self._witness.close()

    async def _best_is_slower(self, state: CaseState) -> bool:
        key, best = state.case.key, state.ranking()[0]
        calm = best.seconds or 0
        disturbed = False
        # A hiccup is over by the second look, which follows at once.
        for wait in (0, *_WAITS, None):
            # The fastest call against the usual one: noise seldom slows them all.
            now = min(await self._supervisor.time(state.case, best.variant), default=0)
            if now < _SLOWDOWN * calm + _JITTER:
                self._lasting.pop(key, None)
                break
            if now < _SLOWDOWN * self._lasting.get(key, 0):
                break
            if wait is None:
                self._lasting[key] = now
            elif wait:
                disturbed = True
                what = f"the best {key} is {now / calm:.1f} times slower now"
                await asyncio.gather(
                    self._say("best", what, "another job, or throttling"), asyncio.sleep(wait)
                )
        return disturbed

    def _cores_taken(self) -> bool:
        began, before = self._window
        elapsed = time.monotonic() - began
        if not self._device.is_cpu or elapsed < _SHORTEST_WINDOW:
            return self._cores_were_taken
        self._window = time.monotonic(), self._others_cpu_seconds()
        cores = len(own_cores())
        return (self._window[1] - before) / elapsed > cores - 0.7 * min(self._device.compute_units, cores)

    def _others_cpu_seconds(self) -> float:
        if not self._device.is_cpu:
            return 0.0
        cores = own_cores()
        busy = sum(
            t.user + t.nice + t.system for i, t in enumerate(psutil.cpu_times(percpu=True)) if i in cores
        )
        # os.times has the engine's own, and those of the workers that have ended.
        return float(busy) - self._supervisor.cpu_seconds - sum(os.times()[:4])

    async def _say(self, topic: str, what: str, guess: str = "") -> None:
        if time.monotonic() > self._noted_at.get(topic, -_NOTE_EVERY) + _NOTE_EVERY:
            self._noted_at[topic] = time.monotonic()
            cause = await self._witness.cause() or guess
            self._writer.note(f"{what}: {cause}; timing again" if cause else f"{what}; timing again")
