"""The variants that are under way: proposed, then built, and at last tried."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.tuning.rematch import contenders
from tuitune.engine.workers.pool import Builders

_DEPTH = 5  # variants for each builder: so that they seldom run dry during a string of rematches


class Pending(NamedTuple):
    case: Case
    variant: str
    built: asyncio.Task[bool]


class Pipeline:
    def __init__(
        self, agenda: Agenda, builders: Builders, cases: Mapping[str, CaseState], takes_turns: bool
    ) -> None:
        """Where the device is the host's own cores, building and timing take turns."""
        self._agenda, self._builders, self._cases, self._takes_turns = agenda, builders, cases, takes_turns
        self.pending: list[Pending] = []
        self._contender_builds: dict[Case, list[asyncio.Task[bool]]] = {}

    async def between_orders(self) -> None:
        """Proposes only if that keeps the runner from nothing, and returns once it may take an order."""
        has_work = self.pending if self._takes_turns else self._first_ready()
        if not (has_work or self._agenda.due_for_rematch()):
            await self.fill()
        if self._takes_turns and self.pending:
            await asyncio.wait([one.built for one in self.pending])

    async def during_an_order(self) -> None:
        """The search takes about as long as a short trial, so here it costs the runner nothing."""
        if self.pending and not self._takes_turns:  # an empty one may have been stopped
            await self.fill()

    @contextlib.asynccontextmanager
    async def next_built(self) -> AsyncIterator[Pending]:
        """The variant is under way, and so is not proposed again, until the block ends."""
        while not (ready := self._first_ready()):
            unfinished = [one.built for one in self.pending if not one.built.done()]
            await asyncio.wait(unfinished, return_when=asyncio.FIRST_COMPLETED)
        try:
            yield ready
        finally:
            self.pending = [one for one in self.pending if one is not ready]

    async def stop(self) -> None:
        builds = [*(one.built for one in self.pending), *chain(*self._contender_builds.values())]
        self.pending, self._contender_builds = [], {}
        for build in builds:
            build.cancel()
        await asyncio.gather(*builds, return_exceptions=True)
        await self._builders.stop()

    async def fill(self) -> None:
        count = self._builders.count
        room = max(1, count if self._takes_turns else _DEPTH * count)
        under_way = defaultdict(list)
        for one in self.pending:
            under_way[one.case.key].append(one.variant)
        while len(self.pending) < room and (chosen := self._agenda.next_trial(under_way, count)):
            state, variant = chosen
            under_way[state.case.key].append(variant)
            built = asyncio.create_task(self._build(state.case, variant, self._build_contenders(state)))
            self.pending.append(Pending(state.case, variant, built))
            await asyncio.sleep(0)  # dozens of proposals in a row would hold up a pause

    def _build_contenders(self, state: CaseState) -> list[asyncio.Task[bool]]:
        """Trials and rematches also run a case's best variants so far. After a restart, or once the caches
        have been emptied, the runner would have to compile those itself, one at a time."""
        if state.case not in self._contender_builds:
            variants = contenders(state, self._agenda.default(state), self._agenda.incumbent(state))
            self._contender_builds[state.case] = [
                asyncio.create_task(self._builders.build(state.case, variant))
                for variant in variants
                if variant in state.trials  # any other is about to be proposed
            ]
        return self._contender_builds[state.case]

    async def _build(self, case: Case, variant: str, contender_builds: list[asyncio.Task[bool]]) -> bool:
        built = await self._builders.build(case, variant)
        for build in contender_builds:
            await build
        return built

    def _first_ready(self) -> Pending | None:
        """Whichever is built, except that a case starts with its first variant, the default."""
        seen = set()
        for one in self.pending:
            key = one.case.key
            if one.built.done() and (key not in seen or self._cases[key].trials):
                return one
            seen.add(key)
        return None


async def built_in_batches(
    builders: Builders, states: Sequence[CaseState], needs: Callable[[CaseState], Iterable[tuple[Case, str]]]
) -> AsyncIterator[CaseState]:
    """For work whose variants are known beforehand. Nothing builds while the caller has a state."""
    size = max(1, _DEPTH * builders.count)
    for start in range(0, len(states), size):
        batch = states[start : start + size]
        await builders.build_all(need for state in batch for need in needs(state))
        await builders.stop()  # the runner may need their memory, or the device's only context
        for state in batch:
            yield state
