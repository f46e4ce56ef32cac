"""Runs variants on the runner, and decides who is to blame when one fails."""

import asyncio
from statistics import median

from tuitune.engine.journal import Journal
from tuitune.engine.messages import Limits, Order, Reply
from tuitune.engine.records import Case
from tuitune.engine.workers import Builders, CannotStart, Worker


class DeviceFault(Exception):
    """Nothing works any more. The run stops, and can be resumed."""


class TooLarge(Exception):
    """The case's shape, not a variant, is at fault."""


class Referee:
    def __init__(self, runner: Worker, builders: Builders, journal: Journal, limits: Limits) -> None:
        self.runner, self._builders, self._journal, self._limits = runner, builders, journal, limits
        self.pace: dict[str, float] = {}  # for each case, the seconds that a call is expected to take
        self._last_good: tuple[Case, str] | None = None

    async def judge(self, case: Case, variant: str, default: str, suspect: bool = False) -> Reply:
        """A trial. A failure counts only if it recurs in a fresh worker on a device that works.

        A suspect has failed once already, in a builder.
        """
        await self.runner.retire_if_worn()
        if suspect or not (reply := await self._trial(case, variant)).ok:
            for _ in range(3):
                await self._prove_device(case, variant, default)
                reply = await self._trial(case, variant)
                # SIGKILL comes from outside: from an administrator, or for want of memory.
                if "signal 9 " not in reply.cause:
                    break
        if reply.too_large and variant == default and not self._has_worked(case):
            raise TooLarge(reply.cause)
        if reply.ok:
            self._last_good = case, variant
        return reply

    async def perform(self, order: Order) -> Reply:
        """Carries out an order, with a time limit of its own for each step."""
        case = order.case
        setting_up = self._limits.start + 20 * self._expected_seconds(case)
        running = self._limits.run + 60 * self._expected_seconds(case)
        try:
            for step, limit in (("prepare", setting_up), ("load", self._builders.time_limit)):
                if not (reply := await self.runner.ask(order._replace(action=step), limit)).ok:  # type: ignore[arg-type]
                    return reply
            compiling = self._builders.time_limit if order.action == "binaries" else 0
            return await self.runner.ask(order, running * max(1, len(order.variants)) + compiling)
        except CannotStart as error:
            return Reply("launch", str(error))

    async def time(self, case: Case, variant: str) -> float | None:
        """Seconds for a call, unchecked; None if it fails."""
        reply = await self.perform(Order("time", case, (variant,)))
        return median(reply.times[0]) if reply.ok else None

    async def _trial(self, case: Case, variant: str) -> Reply:
        ranking = self._journal.database.cases[case.key].ranking()
        return await self.perform(Order("trial", case, (variant,), ranking[0].seconds if ranking else None))

    async def _prove_device(self, case: Case, variant: str, default: str) -> None:
        """Leaves a fresh runner in which something has just worked, or raises."""
        state = self._journal.database.cases[case.key]
        good = [trial.variant for trial in state.ranking()]
        control = (case, default) if default in good else self._last_good
        # One failure may be an accident, such as a kill from outside, so it costs no waiting.
        for delay in (0.0, *self._limits.back_off, None):
            await self.runner.stop()
            try:
                reply = await self._trial(*control) if control else Reply()
                if reply.ok:
                    reply = await self.runner.ask(Order("prepare", case), self._limits.start)
            except CannotStart as error:
                reply = Reply("launch", str(error))
            if reply.ok:
                return
            if reply.too_large and not good:
                raise TooLarge(reply.cause)
            if delay is None:
                raise DeviceFault(f"the device has stopped working ({reply.cause})")
            if delay and reply.cause.startswith("cannot open the device") and self._builders.count:
                await self._builders.give_way()
                self._journal.note("the device takes no further context, so the runner builds by itself")
            elif delay:
                self._journal.note(
                    f"the device does not work ({reply.cause}); trying again in {delay:g} s", reply.log
                )
            await asyncio.sleep(delay)

    def _has_worked(self, case: Case) -> bool:
        return bool(self._journal.database.cases[case.key].ranking())

    def _expected_seconds(self, case: Case) -> float:
        ranking = self._journal.database.cases[case.key].ranking()
        if ranking:
            return ranking[0].seconds or 0
        return self.pace.get(case.key, case.flops / 1e9)  # unmeasured: assume 1 GFLOP/s
