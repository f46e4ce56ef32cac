"""The tuning loop: builders compile ahead, one runner times alone, and every result is written down.

It can be cancelled at any await. What was under way is then simply proposed again next time.
"""

import asyncio
import contextlib
import math
import os
import shutil
import time
from collections.abc import Awaitable
from pathlib import Path
from statistics import median

from tuitune.engine.host.devices import Listing
from tuitune.engine.host.resources import builder_count
from tuitune.engine.host.scratch import ScratchFull, ensure_room, folder_bytes
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.parameters import readable
from tuitune.engine.planning.plan import Request, lacks_binaries
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import (
    Binary,
    Case,
    Closed,
    Disqualified,
    Record,
    Resized,
    Stored,
    Trial,
    Winner,
)
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning import rematch
from tuitune.engine.tuning.admission import Admission
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.tuning.blame import REMATCH, DeviceFault, Supervisor, TooLarge
from tuitune.engine.tuning.disturbance import DisturbanceMonitor
from tuitune.engine.tuning.pipeline import Pending, Pipeline, built_in_batches
from tuitune.engine.workers.messages import Activity, Baseline, Limits, Order, Reply, Setup
from tuitune.engine.workers.pool import Builders, CannotStart, Worker
from tuitune.engine.workers.timing import SHORT_CALL, spread_of
from tuitune.kernels.model.problem import format_bytes

_HOPELESS_BUILDS = 8  # failures in a row, with no success before them
_MOST_SCRATCH_BYTES = 2**31

_Times = dict[str, tuple[float, ...]]


class Tuning:
    """From a start or a resume to the next pause or the end."""

    def __init__(
        self,
        request: Request,
        tunable: Tunable,
        writer: DatabaseWriter,
        agenda: Agenda,
        *,
        listing: Listing,
        scratch: Path,
        limits: Limits,
        engines: int,
    ) -> None:
        self._request, self._tunable, self._writer, self._agenda = request, tunable, writer, agenda
        self._limits = limits
        self._scratch, self._cases = scratch, writer.database.cases
        setup = Setup(bench=tunable.bench, listing=listing, scratch=os.fsencode(scratch))
        self._builders = Builders(setup, limits, builder_count(tunable.device, engines))
        self._runner = Worker(setup, limits)
        self._pipeline = Pipeline(agenda, self._builders, self._cases, takes_turns=tunable.device.is_cpu)
        self._supervisor = Supervisor(
            self._runner, self._builders, writer, limits, scratch, self._pipeline.during_an_order
        )
        self._monitor = DisturbanceMonitor(self._supervisor, writer, listing)
        self._admission = Admission(tunable, self._supervisor, self._builders, writer)
        self._trials = self._build_failures = 0
        self.timing: Activity | None = None

    @property
    def building(self) -> tuple[Activity, ...]:
        return tuple(
            Activity(order.case.key, order.variants[0]) for order in self._builders.building.values()
        )

    async def run(self) -> None:
        """Returns when every selected case is settled."""
        await self._pipeline.fill()
        with contextlib.suppress(CannotStart):  # the first trial will find out why
            await self._runner.start()
        while not self._agenda.is_done:
            try:
                await self._step()
            except ScratchFull:
                await self._empty_scratch()
                ensure_room(self._scratch)
            self.timing = None
            await asyncio.sleep(0)  # a step need not have waited, and viewers must be heard
        await self._pipeline.stop()
        states = self._writer.database.select(case.key for case in self._request.cases)
        async for state in built_in_batches(self._builders, states, self._builds_to_store):
            await self._store_binaries(state)

    async def wrap_up(self) -> None:
        """In place of `run`, lets the trials since each case's last rematch count.

        The largest gains go first, since time is limited.
        """
        waiting = [state for state in self._agenda.open if rematch.has_new_best(state)]
        for state in sorted(waiting, key=self._unclaimed_gain, reverse=True):
            with contextlib.suppress(TooLarge):  # another job may have taken the memory during a pause
                await self._rematch(state)

    def _unclaimed_gain(self, state: CaseState) -> float:
        in_use = state.trials.get(self._agenda.incumbent(state) or self._agenda.default(state))
        return ((in_use and in_use.seconds) or math.inf) / (state.ranking()[0].seconds or math.inf)

    async def release(self) -> None:
        """Gives back the cores and the device's memory."""
        self._monitor.close()
        await asyncio.gather(self._pipeline.stop(), self._runner.stop())

    async def _step(self) -> None:
        for unblocked, case in self._agenda.newly_unblocked():
            self._writer.write(self._tunable.plan(case, unblocked, unblocked.variants, afresh=True))
        await self._pipeline.between_orders()
        if state := self._agenda.due_for_rematch():
            await self._or_shrink(state.case, self._rematch(state))
        elif self._pipeline.pending:
            async with self._pipeline.next_built() as pending:
                await self._or_shrink(pending.case, self._try(pending))

    async def _or_shrink(self, case: Case, work: Awaitable[None]) -> None:
        try:
            await work
        except TooLarge as error:
            self._shrink(case, str(error))

    async def _try(self, pending: Pending) -> None:
        case, variant, state = pending.case, pending.variant, self._cases[pending.case.key]
        if state.case != case or state.closed or self._agenda.is_finished(state):
            return None
        self.timing = Activity(case.key, variant)
        default, built = self._agenda.default(state), pending.built.result()
        if self._tunable.needs_default and default in state.banned:
            return self._writer.write(_without_default(case, default, state.banned[default]))
        if built and not state.trials:
            await self._estimate_pace(case, variant)
        baseline = _baseline(state, default)
        reply = await self._supervisor.run_trial(case, variant, default, not built, baseline)
        times = reply.times[0] if reply.ok else ()
        if times and await self._monitor.was_disturbed(state):
            times = await self._supervisor.time(case, variant, baseline) or times
        self._monitor.timed(state, variant)
        seconds = median(times) if times else None
        records: list[Record] = [
            Trial(
                at=time.time(),
                case=case.key,
                variant=variant,
                outcome=reply.outcome,
                seconds=seconds,
                cause=reply.cause,
                log=reply.log,
                calls=len(times),
                spread=spread_of(times),
            )
        ]
        if not reply.ok and state.winner and state.winner.variant == variant:  # programs must not get it
            records.append(
                Disqualified(
                    at=time.time(), case=case.key, variant=variant, outcome=reply.outcome, cause=reply.cause
                )
            )
        if not reply.ok and variant == default and self._tunable.needs_default:
            return self._writer.write(*records, _without_default(case, default, reply.outcome, reply.cause))
        self._writer.write(*records)
        self._trials += 1
        self._build_failures += reply.outcome == "build"
        if self._trials == self._build_failures == _HOPELESS_BUILDS and not await self._any_default_builds():
            raise DeviceFault(f"no variant builds on this device ({reply.cause}); check its driver")
        await self._limit_scratch()

    async def _any_default_builds(self) -> bool:
        """One broken family must not keep the other routines from being tuned."""
        for state in {state.case.row: state for state in self._agenda.open}.values():
            default = self._agenda.default(state)
            reply = await self._supervisor.perform(Order("load", state.case, (default,)), default)
            if reply.outcome != "build":
                return True
        return self._agenda.is_done

    async def _estimate_pace(self, case: Case, variant: str) -> None:
        """Times a small call first: a long one could make a display driver reset the card."""
        if case.flops < 1e8:
            return
        small = self._tunable.shrunk(case, 4)
        if times := await self._supervisor.time(small, variant):
            expected = self._supervisor.pace[case.key] = min(times) * case.flops / small.flops
            if expected > self._limits.slowest_call and not case.named:
                raise TooLarge(f"a call would take about {expected:.1f} s")

    def _shrink(self, case: Case, cause: str) -> None:
        smaller = self._tunable.shrunk(case, 2)
        size = self._tunable.describe(smaller).size
        if case.named or size == self._tunable.describe(case).size:
            device = self._tunable.device
            limits = (
                f"{format_bytes(device.global_memory)}, and {format_bytes(device.max_buffer)} in one buffer"
            )
            reason = f"too large: {cause}; the device's limits are {limits}; choose a smaller --size"
            self._writer.write(Closed(at=time.time(), case=case.key, verdict="failed", reason=reason))
        else:
            self._writer.write(Resized(at=time.time(), case=smaller, reason=f"shrunk to {size}: {cause}"))

    async def _rematch(self, state: CaseState) -> None:
        case, default = state.case, self._agenda.default(state)
        self.timing = Activity(case.key, "")
        extras = self._monitor.best_timed_while_slow(state)
        while variants := rematch.contenders(
            state, default, self._agenda.incumbent(state), extras, self._admission.barred(state, default)
        ):
            if times := await self._race_until_clear(state, variants):
                winner = rematch.decide(times, default)
                if not await self._admission.admit(state, winner, default, default in times):
                    continue
                record = Winner(
                    at=time.time(),
                    case=case,
                    variant=winner,
                    seconds=median(times[winner]),
                    default_seconds=median(times[default]) if default in times else None,
                    stamp=self._tunable.stamp(case),
                    trials=len(state.trials),
                    exhausted=self._agenda.is_exhausted(state),
                    settles=self._agenda.settles(state),
                )
                self._writer.write(record)
                if state.is_settled(self._request.variants):
                    await self._store_binaries(state)
                return
        if self._agenda.is_finished(state):
            first = next(
                (trial.cause for trial in state.trials.values() if trial.cause), "it was disqualified"
            )
            reason = f"none of {len(state.trials)} variants worked; the first: {first}"
            self._writer.write(Closed(at=time.time(), case=case.key, verdict="failed", reason=reason))

    async def _race_until_clear(self, state: CaseState, variants: list[str]) -> _Times | None:
        times = await self._race(state, variants)
        for _ in range(rematch.MOST_RACES - 1):
            if not times or not (rivals := rematch.in_doubt(times, self._agenda.default(state))):
                break
            more = await self._race(state, rivals)
            times = more and {variant: times[variant] + more[variant] for variant in rivals}
        return times

    async def _race(self, state: CaseState, variants: list[str]) -> _Times | None:
        """Each variant's times; None if one had to be disqualified instead."""
        case, default = state.case, self._agenda.default(state)
        if not any(state.machine_crashes[variant] for variant in (REMATCH, *variants)):
            order = Order("race", case, tuple(variants))
            reply = await self._supervisor.perform(order)
            if reply.ok and await self._monitor.was_disturbed(state):
                reply = await self._supervisor.perform(order)
            if reply.ok:
                return dict(zip(variants, reply.times, strict=True))
        # They join one at a time, the default first, to show which of them spoils the race.
        field: tuple[str, ...] = ()
        for variant in sorted(variants, key=lambda variant: variant != default):
            field += (variant,)
            if not (reply := await self._supervisor.run_and_confirm(Order("race", case, field), default)).ok:
                self._writer.write(
                    Disqualified(
                        at=time.time(),
                        case=case.key,
                        variant=variant,
                        outcome=reply.outcome,
                        cause=reply.cause,
                        log=reply.log,
                    )
                )
                return None
        return {variant: reply.times[field.index(variant)] for variant in variants}

    def _winner_to_store(self, state: CaseState) -> str | None:
        if (
            self._request.store_kernels
            and state.winner
            and lacks_binaries(self._writer.database, state, self._tunable)
        ):
            return state.winner.variant
        return None

    def _builds_to_store(self, state: CaseState) -> list[tuple[Case, str]]:
        return [(state.case, variant)] if (variant := self._winner_to_store(state)) else []

    async def _store_binaries(self, state: CaseState) -> None:
        if not (variant := self._winner_to_store(state)):
            return None
        case = state.case
        self.timing = Activity(case.key, variant)
        try:
            order = Order("binaries", case, (variant,))
            reply = await self._supervisor.run_and_confirm(order, self._agenda.default(state))
        except TooLarge as error:
            reply = Reply("launch", str(error))
        if not reply.ok:
            return self._writer.note(
                f"the kernels of {case.key} could not be stored: {reply.cause}", reply.log
            )
        have = self._writer.database.binaries
        binaries = [
            Binary(fingerprint=name, code=code)
            for name, code in (reply.binaries or {}).items()
            if name not in have
        ]
        self._writer.write(*binaries, Stored(case=case.key, variant=variant))

    async def _limit_scratch(self) -> None:
        if self._trials % 200 == 0:
            size = await asyncio.to_thread(folder_bytes, self._scratch)
            if size and size > min(_MOST_SCRATCH_BYTES, shutil.disk_usage(self._scratch).free):
                await self._empty_scratch()

    async def _empty_scratch(self) -> None:
        await self.release()
        await asyncio.to_thread(shutil.rmtree, self._scratch / "cache", ignore_errors=True)


def _without_default(case: Case, default: str, *causes: str) -> Closed:
    parameters = readable(default).partition(" ")[2]
    reason = f"the default ({parameters}) fails: {': '.join(causes)}; mend it, or name another default"
    return Closed(at=time.time(), case=case.key, verdict="failed", reason=reason)


def _baseline(state: CaseState, default: str) -> Baseline | None:
    """A short call is mostly the host's work, and busy builders change the host's pace from one trial to
    the next by more than good variants differ. So it is timed in turn with the default."""
    trial = state.trials.get(default)
    if not (trial and trial.seconds) or default in state.banned or state.machine_crashes[default]:
        return None
    return Baseline(default, trial.seconds) if trial.seconds < SHORT_CALL else None
