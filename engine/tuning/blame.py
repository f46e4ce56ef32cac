"""Runs variants on the runner, and decides who is to blame when one fails."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.scratch import ensure_room, restore
from tuitune.engine.store.records import Case
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.version import ensure_not_upgraded
from tuitune.engine.workers.messages import Action, Baseline, Limits, Order, Reply
from tuitune.engine.workers.pool import Builders, CannotStart, Worker

REMATCH = ""  # in a mark, in place of a variant, while several run in turn
_MACHINE_CRASHES = 2  # one may be a coincidence
_KILLS = 4  # from outside, at the same step, before they are taken for a want of memory
_LOST_SCRATCHES = 8  # during one order
_INTERNAL_ERRORS = 2  # the first may be the late effect of an earlier variant's stray write


class DeviceFault(Exception):
    """Nothing works any more. The run stops, and can be resumed."""


class TooLarge(Exception):
    """The case's shape, not a variant, is at fault."""


class Supervisor:
    def __init__(
        self,
        runner: Worker,
        builders: Builders,
        writer: DatabaseWriter,
        limits: Limits,
        scratch: Path,
        meanwhile: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0),
    ) -> None:
        """`meanwhile` is for the engine to do while the runner is busy with a trial or a race."""
        self.runner, self._builders, self._writer, self._limits = runner, builders, writer, limits
        self._scratch, self._cases, self._meanwhile = scratch, writer.database.cases, meanwhile
        self.pace: dict[str, float] = {}  # for each case, the seconds that a call is expected to take
        self._last_default: tuple[Case, str] | None = None

    @property
    def cpu_seconds(self) -> float:
        """Of all living workers."""
        return self.runner.cpu_seconds + self._builders.cpu_seconds

    async def run_trial(
        self,
        case: Case,
        variant: str,
        default: str,
        suspect: bool = False,
        baseline: Baseline | None = None,
    ) -> Reply:
        """A trial. A suspect has failed once already, in a builder."""
        await self.runner.retire_if_worn()
        reply = await self.run_and_confirm(self._trial(case, variant, baseline), default, suspect)
        if variant == default:
            # The default asks for little, so where it wants memory the shape is to blame.
            if reply.too_large and not self._has_worked(case):
                raise TooLarge(reply.cause)
            if reply.ok:
                self._last_default = case, variant
        return reply

    async def run_and_confirm(self, order: Order, default: str, suspect: bool = False) -> Reply:
        """A failure counts only if it recurs in a fresh worker on a device that works.

        The order's last variant is the one under suspicion.
        """
        variant = order.variants[-1]
        if self._downs_the_machine(order.case, variant):
            return Reply("crash", "the machine went down twice while this ran")
        if not suspect and (reply := await self.perform(order, variant)).ok:
            return reply
        await self._prove_device(order.case, default)
        if not (reply := await self.perform(order, variant)).ok:
            ensure_room(self._scratch)
        return reply

    async def perform(self, order: Order, marked: str = REMATCH) -> Reply:
        """Carries out an order. `marked` is the variant to suspect should the machine go down."""
        kills: Counter[Action | None] = Counter()
        lost_scratches = internal_errors = 0
        while True:
            step, reply = await self._take_steps(order, marked)
            if reply.ok:
                return reply
            ensure_not_upgraded()
            restore(self._scratch)
            if reply.lost_scratch:
                if (lost_scratches := lost_scratches + 1) == _LOST_SCRATCHES:
                    raise TuituneError(f"{self._scratch} keeps being removed; set another TMPDIR")
            elif reply.internal:
                if (internal_errors := internal_errors + 1) == _INTERNAL_ERRORS:
                    ensure_room(self._scratch)
                    raise self._own_fault(order, reply)
            elif not reply.killed:
                return reply
            else:
                kills[step] += 1
                if kills[step] == _KILLS:
                    cause = f"{reply.cause} {_KILLS} times, probably for want of memory"
                    return reply._replace(cause=cause, too_large=step not in (None, "load"))

    async def time(self, case: Case, variant: str, baseline: Baseline | None = None) -> tuple[float, ...]:
        """The seconds of a few calls, unchecked; none if it fails."""
        if self._downs_the_machine(case, variant):
            return ()
        reply = await self.perform(Order("time", case, (variant,), baseline=baseline), variant)
        return reply.times[0] if reply.ok else ()

    def _own_fault(self, order: Order, reply: Reply) -> TuituneError:
        what = f"internal error at {order.case.key}: {reply.cause}"
        self._writer.note(what, "\n".join([*order.field, reply.log]))
        return TuituneError(f"{what}; no variant is blamed, and `tuitune report` has what a bug report needs")

    async def _take_steps(self, order: Order, marked: str) -> tuple[Action | None, Reply]:
        """Each step has a time limit of its own. Returns the last one taken, and how it went."""
        expected, compiling = self._expected_seconds(order), self._builders.time_limit
        running = (self._limits.run + 60 * expected) * len(order.field)
        steps: dict[Action, float] = {"prepare": self._limits.start + 20 * expected}
        if order.action != "prepare":
            steps["load"] = compiling * len(order.field)
            steps.setdefault(order.action, running + compiling * (order.action == "binaries"))
        for step, limit in steps.items():
            if step == "load":
                self._writer.mark(order.case.key, marked)
            asking = self.runner.ask(order._replace(action=step), limit)
            try:
                if step in ("trial", "race"):
                    reply, _ = await asyncio.gather(asking, self._meanwhile())
                else:
                    reply = await asking
            except CannotStart as error:
                return None, error.reply
            if not reply.ok:
                break
        return step, reply

    async def _prove_device(self, case: Case, default: str) -> None:
        """Leaves a fresh runner in which something has just worked, or raises."""
        # One failure may be an accident, so it costs no waiting.
        delays, waited = [0.0, *self._limits.back_off], False
        while not (reply := await self._try_device(case, default)).ok:
            ensure_not_upgraded()
            ensure_room(self._scratch)
            if not delays:
                raise DeviceFault(f"the device has stopped working ({reply.cause})")
            if delay := delays.pop(0):
                if reply.outcome == "build" and not self._writer.database.outcomes["ok"]:
                    self._writer.note("not even the simplest kernel builds", reply.log)
                    raise DeviceFault(f"no variant builds on this device ({reply.cause}); check its driver")
                self._writer.note(
                    f"the device does not work ({reply.cause}); trying again in {delay:g} s", reply.log
                )
                await asyncio.sleep(delay)
                waited = True
        if waited:
            self._builders.reinstate()
            self._writer.note("the device works again")

    async def _try_device(self, case: Case, default: str) -> Reply:
        await self.runner.stop()
        if not (reply := await self._start_runner()).ok:
            return reply
        for control, variant in filter(None, [(case, default), self._last_default]):
            state = self._cases[control.key]
            works = any(trial.variant == variant for trial in state.ranking())
            if works and not self._downs_the_machine(control, variant):
                if not (reply := await self.perform(self._trial(state.case, variant), variant)).ok:
                    return reply
                break
        reply = await self.perform(Order("prepare", case))
        if reply.too_large and not self._has_worked(case):
            raise TooLarge(reply.cause)
        return reply

    async def _start_runner(self) -> Reply:
        try:
            await self.runner.start()
        except CannotStart as error:
            if error.reply.is_accident:
                return Reply()  # `perform` deals with that
            if not self._builders.count:
                return error.reply
            await self._builders.give_way()
            if (reply := await self._start_runner()).ok:
                self._writer.note("the device takes no further context, so the runner builds by itself")
            return reply
        return Reply()

    def _trial(self, case: Case, variant: str, baseline: Baseline | None = None) -> Order:
        ranking = self._cases[case.key].ranking()
        return Order("trial", case, (variant,), ranking[0].seconds if ranking else None, baseline)

    def _downs_the_machine(self, case: Case, variant: str) -> bool:
        return self._cases[case.key].machine_crashes[variant] >= _MACHINE_CRASHES

    def _has_worked(self, case: Case) -> bool:
        return bool(self._cases[case.key].ranking())

    def _expected_seconds(self, order: Order) -> float:
        """The time of the order's slowest variant, or else of the case's best."""
        case = order.case
        ranking = self._cases[case.key].ranking()
        known = [trial for trial in ranking if trial.variant in order.variants] or ranking[:1]
        if known:
            return known[-1].seconds or 0
        return self.pace.get(case.key, case.flops / 1e9)  # unmeasured: assume 1 GFLOP/s
