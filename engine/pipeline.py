"""The variants that are under way: proposed, then built, and at last tried."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from tuitune.engine.agenda import Agenda
from tuitune.engine.database import CaseState
from tuitune.engine.messages import Order
from tuitune.engine.records import Case
from tuitune.engine.workers import Builders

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
        pending, self.pending = self.pending, []
        for one in pending:
            one.built.cancel()
        await asyncio.gather(*(one.built for one in pending), return_exceptions=True)
        await self._builders.stop()

    async def fill(self) -> None:
        count = self._builders.count
        room = max(1, count if self._takes_turns else _DEPTH * count)
        under_way = defaultdict(list)
        for one in self.pending:
            under_way[one.case.key].append(one.variant)
        while len(self.pending) < room and (chosen := self._agenda.next_trial(under_way, count)):
            case, variant = chosen[0].case, chosen[1]
            under_way[case.key].append(variant)
            built = asyncio.create_task(self._builders.build(Order("build", case, (variant,))))
            self.pending.append(Pending(case, variant, built))
            await asyncio.sleep(0)  # dozens of proposals in a row would hold up a pause

    def _first_ready(self) -> Pending | None:
        """Whichever is built, except that a case starts with its first variant, the default."""
        seen = set()
        for one in self.pending:
            key = one.case.key
            if one.built.done() and (key not in seen or self._cases[key].trials):
                return one
            seen.add(key)
        return None
