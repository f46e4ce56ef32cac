"""The winners of the cases that are most like a given one, which are worth trying on it."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable

from tuitune.engine.libraries.registry import describe
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case, Seed, Winner

_WINDOW = 200  # only so many are compared: those nearest in flops


class Neighbours:
    def __init__(self, database: Database, tunable: Tunable) -> None:
        self._cases, self._tunable = database.cases, tunable
        self._changed = set(database.cases)
        database.report_changes_to(self._changed)
        self._listed: set[str] = set()
        self._won: dict[tuple[str, str], list[Case]] = defaultdict(list)  # by library and column
        self._seeds: dict[str, list[Seed]] = defaultdict(list)  # by series; nothing is imported during a run
        for seed in sorted(database.seeds, key=lambda seed: (seed.case.flops, seed)):
            self._seeds[describe(seed.case).series].append(seed)

    def winners(self, case: Case) -> list[str]:
        """Of the other cases in this database, the nearest first."""
        self._catch_up()
        won = self._won[case.library, case.column]
        window = _window(bisect.bisect(won, case.flops, key=lambda other: other.flops), len(won))
        winners = (self._cases[other.key].winner for other in won[window] if other.key != case.key)
        return self._nearest_first(case, filter(None, winners))

    def seeds(self, case: Case) -> list[str]:
        """Imported from other device models, the nearest first."""
        seeds = self._seeds[self._tunable.describe(case).series]
        window = _window(bisect.bisect(seeds, case.flops, key=lambda seed: seed.case.flops), len(seeds))
        return self._nearest_first(case, seeds[window])

    def _catch_up(self) -> None:
        for key in self._changed - self._listed:
            if winner := self._cases[key].winner:
                self._listed.add(key)
                won = self._won[winner.case.library, winner.case.column]
                bisect.insort(won, winner.case, key=lambda case: (case.flops, case.key))
        self._changed.clear()

    def _nearest_first(self, case: Case, results: Iterable[Winner | Seed]) -> list[str]:
        ranked = [(self._tunable.distance(case, one.case), one.variant) for one in results]
        return [
            variant for distance, variant in sorted(ranked, key=lambda pair: pair[0]) if distance < math.inf
        ]


def _window(middle: int, length: int) -> slice:
    start = max(0, min(middle - _WINDOW // 2, length - _WINDOW))
    return slice(start, start + _WINDOW)
