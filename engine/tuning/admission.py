"""What a variant must show, beyond its trial, before it may win."""

import time
from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case, Disqualified
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.blame import Supervisor
from tuitune.engine.tuning.rematch import is_slower
from tuitune.engine.workers.messages import Order
from tuitune.engine.workers.pool import Builders

_RACES = 2  # that a variant must lose in a row, so that a disturbed moment costs no winner


class Admission:
    def __init__(
        self, tunable: Tunable, supervisor: Supervisor, builders: Builders, writer: DatabaseWriter
    ) -> None:
        self._tunable, self._supervisor, self._builders, self._writer = tunable, supervisor, builders, writer
        self._passed_over: dict[Case, set[str]] = defaultdict(set)  # after a resume, they are heard again

    def barred(self, state: CaseState, default: str) -> set[str]:
        """The variants that are right, but slower somewhere than a default that works."""
        return set() if default in state.banned else self._passed_over[state.case]

    async def admit(self, state: CaseState, variant: str, default: str, default_works: bool) -> bool:
        """If not, the variant has been disqualified or passed over."""
        case, incumbent = state.case, state.winner
        has_won = incumbent and (incumbent.variant, incumbent.case) == (variant, case)
        is_admitted = incumbent and has_won and self._tunable.is_current(case, variant, incumbent.stamp)
        if variant == default or is_admitted:
            return True
        for name, part in self._tunable.admission_races(case).items() if default_works else ():
            if cause := await self._why_behind(part, variant, default):
                self._passed_over[case].add(variant)
                text = f"{case.key}: the fastest overall is passed over: {cause} on {name}"
                self._writer.note(text, variant)
                return False
        return await self._is_right(self._tunable.admission_checks(case), variant, default)

    async def _why_behind(self, part: Case, variant: str, default: str) -> str | None:
        for _ in range(_RACES):
            reply = await self._supervisor.perform(Order("race", part, (variant, default)), variant)
            if reply.ok and not is_slower(*reply.times):
                return None
        if not reply.ok:
            return f"it cannot be timed beside the default ({reply.cause})"
        return f"it takes {median(reply.times[0]) / median(reply.times[1]):.2f} times as long as the default"

    async def _is_right(self, checks: Mapping[str, Case], variant: str, default: str) -> bool:
        await self._builders.build_all((one, variant) for one in checks.values())
        for name, check in checks.items():
            if (
                reply := await self._supervisor.run_and_confirm(Order("check", check, (variant,)), default)
            ).ok:
                continue
            cause = f"in {name}: {reply.cause}"
            control = await self._supervisor.run_and_confirm(Order("check", check, (default,)), default)
            if not reply.outcome == control.outcome == "wrong":
                self._writer.write(
                    Disqualified(
                        at=time.time(),
                        case=check.key,
                        variant=variant,
                        outcome=reply.outcome,
                        cause=cause,
                        log=reply.log,
                    )
                )
                return False
            self._writer.note(
                f"{check.key}: the default is wrong too, so no variant is blamed {cause}", reply.log
            )
        return True
