"""Verifies and re-times winners and imported offers beside the default, in a worker."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.caches import refuse_unfit_tmpdir
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.resources import builder_count
from tuitune.engine.host.scratch import scratch_folder
from tuitune.engine.libraries.registry import LIBRARIES, library
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case, Demoted, Disqualified, Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.blame import DeviceFault, Supervisor, TooLarge
from tuitune.engine.tuning.pipeline import built_in_batches
from tuitune.engine.tuning.rematch import is_slower
from tuitune.engine.workers.messages import Limits, Order, Reply, Setup
from tuitune.engine.workers.pool import Builders, Worker

_RACES = 3  # that a variant must lose in a row, so that a disturbed moment demotes nothing


class Finding(NamedTuple):
    """`wrong` is any failure of the variant itself. `skipped` leaves it as it was."""

    case: Case
    variant: str
    verdict: Literal["confirmed", "slower", "wrong", "skipped"]
    seconds: float | None = None
    default_seconds: float | None = None
    cause: str = ""
    before: Winner | None = None  # as it was on record here; an offer has none


def check(
    writer: DatabaseWriter,
    listing: Listing,
    tell: Callable[[Finding], None],
    offers_only: bool = False,
    only: Sequence[CaseState] | None = None,
) -> None:
    """Each verdict is on disk before it is told, so an interrupted check loses nothing."""

    async def check_all(tunable: Tunable, states: list[CaseState], scratch: Path) -> None:
        setup, limits = Setup(bench=tunable.bench, listing=listing, scratch=os.fsencode(scratch)), Limits()
        runner, builders = Worker(setup, limits), Builders(setup, limits, builder_count(listing.device))
        supervisor = Supervisor(runner, builders, writer, limits, scratch)
        try:
            await Checker(writer, tunable, supervisor, builders).check(states, tell, offers_only)
        finally:
            await asyncio.gather(runner.stop(), builders.stop())

    refuse_unfit_tmpdir(listing.device)
    chosen = list(writer.database.cases.values()) if only is None else only
    with scratch_folder() as scratch:
        try:
            for name in LIBRARIES:
                if states := [state for state in chosen if state.case.library == name]:
                    asyncio.run(check_all(library(name)(listing.device), states, scratch))
        except DeviceFault as error:
            raise TuituneError(
                f"{error}; no winner is demoted for that, so run `tuitune check` later"
            ) from None


class Checker:
    def __init__(
        self, writer: DatabaseWriter, tunable: Tunable, supervisor: Supervisor, builders: Builders
    ) -> None:
        self._writer, self._tunable, self._supervisor, self._builders = writer, tunable, supervisor, builders

    async def check(
        self, states: Sequence[CaseState], tell: Callable[[Finding], None], offers_only: bool
    ) -> None:
        needs = partial(self._builds, offers_only=offers_only)
        async for state in built_in_batches(self._builders, states, needs):
            if not offers_only and (held := self._held(state)):
                tell((await self._try(state, held))._replace(before=held))
            while claim := self._next_offer(state):
                tell(finding := await self._try(state, claim))
                if finding.verdict == "skipped":
                    break

    def _builds(self, state: CaseState, offers_only: bool) -> list[tuple[Case, str]]:
        claims = filter(None, [None if offers_only else self._held(state), self._next_offer(state)])
        return [
            (claim.case, variant)
            for claim in claims
            if not self._why_untestable(claim.case) and self._tunable.accepts(claim.case, claim.variant)
            for variant in dict.fromkeys([claim.variant, self._tunable.first_variants(claim.case)[0]])
            if not state.machine_crashes[variant]
        ]

    def _held(self, state: CaseState) -> Winner | None:
        """One that was found for other winners is not in use, and would be blamed for their faults."""
        winner = state.winner
        if not winner or winner.case.given != self._writer.database.winners_after(winner.case):
            return None
        return winner._replace(trials=state.confirmed, exhausted=state.exhausted, settles=state.settles)

    def _next_offer(self, state: CaseState) -> Winner | None:
        """The best offer as the winner that it would be, unless it is that already."""
        offers, winner = state.standing_offers(), state.winner
        if state.has_own_winner or not offers or not self._tunable.knows(case := offers[0].case):
            return None
        stamp = self._tunable.stamp(case)
        # A search counts as done under another driver, but not for other kernels.
        searches = [o for o in state.offers if self._tunable.has_same_source(case, o.variant, o.stamp)]
        trials, exhausted = max((o.trials for o in searches), default=0), any(o.exhausted for o in searches)
        is_outdated = (
            winner
            and state.stamp == stamp
            and not self._tunable.is_current(case, winner.variant, winner.stamp)
        )
        if winner and winner.variant == offers[0].variant and winner.trials >= trials and not is_outdated:
            return None
        return Winner(
            at=0,
            case=case,
            variant=offers[0].variant,
            seconds=0,
            default_seconds=None,
            stamp=stamp,
            trials=trials,
            exhausted=exhausted,
            settles=max((o.settles for o in searches), default=0),
            imported=True,
        )

    async def _try(self, state: CaseState, claim: Winner) -> Finding:
        case, variant = claim.case, claim.variant
        if cause := self._why_untestable(case):
            return Finding(case, variant, "skipped", cause=cause)
        try:  # programs build the user's files as they are now
            claim = claim._replace(case=(case := self._tunable.renewed(case)))
        except TuituneError as error:
            return Finding(case, variant, "skipped", cause=str(error))
        if not self._tunable.accepts(case, variant):
            return self._disqualify(claim, Reply("build", "its family does not accept it"))
        default = self._tunable.first_variants(case)[0]
        await self._supervisor.runner.retire_if_worn()
        if state.machine_crashes[variant]:
            return await self._find_fault(claim, default)
        race = Order("race", case, tuple(dict.fromkeys([variant, default])))
        for _ in range(_RACES):
            reply = await self._supervisor.perform(race, variant)
            if not reply.ok:
                return await self._find_fault(claim, default)
            if not (lost := is_slower(reply.times[0], reply.times[-1])):
                break
        seconds, default_seconds = median(reply.times[0]), median(reply.times[-1])
        timed = claim._replace(at=time.time(), seconds=seconds, default_seconds=default_seconds)
        if not lost:
            self._writer.write(timed)
            return Finding(case, variant, "confirmed", seconds, default_seconds)
        cause = f"it is slower than the default, taking {seconds / default_seconds:.2f} times as long"
        # The default has just won a rematch, so the case stays settled.
        is_vacant = not state.winner or state.winner.variant == variant
        successor = [timed._replace(variant=default, seconds=default_seconds)] * is_vacant
        self._writer.write(Demoted(at=timed.at, case=case.key, variant=variant, cause=cause), *successor)
        return Finding(case, variant, "slower", seconds, default_seconds, cause)

    def _why_untestable(self, case: Case) -> str | None:
        tunable = self._tunable
        if not tunable.knows(case):
            return "it is no real case"
        return tunable.why_missing() or tunable.why_unsupported(case) or tunable.why_too_large(case)

    async def _find_fault(self, claim: Winner, default: str) -> Finding:
        """Runs it apart from the default. A device that is busy or broken must not cost a good winner."""
        case, variant = claim.case, claim.variant
        try:
            reply = await self._supervisor.run_trial(case, variant, default)
            control = (
                reply if variant == default else await self._supervisor.run_trial(case, default, default)
            )
        except TooLarge as error:
            return self._skip(claim, str(error))
        if reply.ok:
            seconds = median(reply.times[0])
            default_seconds = median(control.times[0]) if control.ok else None
            self._writer.write(
                claim._replace(at=time.time(), seconds=seconds, default_seconds=default_seconds)
            )
            return Finding(case, variant, "confirmed", seconds, default_seconds)
        if reply.outcome == "wrong" or (control.ok and not reply.too_large):
            return self._disqualify(claim, reply)
        return self._skip(claim, reply.cause, reply.log)

    def _skip(self, claim: Winner, cause: str, log: str = "") -> Finding:
        self._writer.note(f"{claim.case.key} could not be checked: {cause}", log)
        return Finding(claim.case, claim.variant, "skipped", cause=f"it cannot run now: {cause}")

    def _disqualify(self, claim: Winner, reply: Reply) -> Finding:
        self._writer.write(
            Disqualified(
                at=time.time(),
                case=claim.case.key,
                variant=claim.variant,
                outcome=reply.outcome,
                cause=reply.cause,
                log=reply.log,
            )
        )
        return Finding(claim.case, claim.variant, "wrong", cause=reply.cause)
