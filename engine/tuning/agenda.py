"""What to do next. Work goes breadth first: every case gets a good variant early, then depth."""

import heapq
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from tuitune.engine.libraries.registry import describe
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.search.bayesian import propose
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Case, Seed

# After this many trials a case holds a rematch, and waits for the other cases to catch up.
_MILESTONES = (6, 20, 40, 100, 200)
_IMPORTS = 2  # imported winners that a case tries
_NEIGHBOURS = 3  # winners of the nearest other cases that a case tries
_MOST_NEIGHBOURS = 200  # that are looked through for those
_EARLY_TRIALS = 10  # after these, a neighbour's winner gets only the first trial past each milestone
_BUILD_FAILURES = 5  # with no variant built after so many, a case has failed


@cache
def next_milestone(trials: int) -> int:
    last = _MILESTONES[-1]
    return next((milestone for milestone in _MILESTONES if milestone > trials), (trials // last + 1) * last)


class Agenda:
    """Follows from the database alone, so a run that is resumed goes on as it would have."""

    def __init__(self, database: Database, tunable: Tunable, keys: Collection[str], variants: int) -> None:
        self._database, self._tunable, self._variants = database, tunable, variants
        self._keys, self._states = set(keys), database.select(keys)
        self._dependants = [state for state in self._states if state.case.after]
        self._later_places = _sizes_together([state.case for state in self._states], tunable)
        self._seeds: dict[str, list[Seed]] = defaultdict(list)  # by series
        for seed in database.seeds:
            self._seeds[describe(seed.case).series].append(seed)
        self._exhausted: set[str] = set()
        self._first_variants: dict[object, list[str]] = {}
        self._imports: dict[str, list[str]] = {}
        self._neighbours: dict[tuple[str, int], list[str]] = {}
        self.focus = ""  # a row of the grid that goes before the others

    @property
    def open(self) -> list[CaseState]:
        return [state for state in self._states if not state.is_settled(self._variants)]

    @property
    def is_done(self) -> bool:
        return all(state.is_settled(self._variants) for state in self._states)

    def default(self, state: CaseState) -> str:
        return self._firsts(state)[0]

    def incumbent(self, state: CaseState) -> str | None:
        if not state.winner or (variant := state.winner.variant) in state.banned:
            return None
        return variant if self._tunable.accepts(state.case, variant) else None

    def is_exhausted(self, state: CaseState) -> bool:
        if state.case.key in self._exhausted:
            return True
        return len(state.trials) >= _BUILD_FAILURES and all(
            t.outcome == "build" for t in state.trials.values()
        )

    def is_finished(self, state: CaseState) -> bool:
        """Whether this run will try no more variants on the case."""
        return len(state.trials) >= state.goal(self._variants) or self.is_exhausted(state)

    def newly_unblocked(self) -> list[tuple[CaseState, Case]]:
        """The cases that can start now that the winners they build on are settled, each with those."""
        prerequisites = ((state, self._prerequisites(state)) for state in self._dependants)
        return [
            (state, state.case._replace(given=given))
            for state, given in prerequisites
            if given and given != state.case.given and not state.closed
        ]

    def due_for_rematch(self) -> CaseState | None:
        for state in self._states:
            # Most of a large plan is level with its last rematch, and this runs before every trial.
            if len(state.trials) == state.confirmed and state.case.key not in self._exhausted:
                continue
            at_milestone = len(state.trials) >= next_milestone(state.confirmed)
            if not state.is_settled(self._variants) and (
                self.is_finished(state) or (at_milestone and state.ranking())
            ):
                return state
        return None

    def next_trial(self, pending: Mapping[str, Collection[str]], room: int) -> tuple[CaseState, str] | None:
        """`pending` holds the variants already under way for each case, out of `room` in all."""
        rounds: dict[tuple[bool, int], list[CaseState]] = defaultdict(list)
        for state in self.open:
            begun = len(state.trials) + len(pending.get(state.case.key, ()))
            if begun < state.goal(self._variants) and self._prerequisites(state) == state.case.given:
                rounds[state.case.row != self.focus, next_milestone(begun)].append(state)
        for (_, milestone), alike in rounds.items():
            if milestone > _MILESTONES[0]:
                alike.sort(key=lambda state: self._later_places[state.case.key])
        states = [state for turn in sorted(rounds) for state in rounds[turn]]
        # The fewer variants of one case are under way, the more each proposal has learnt from.
        most = max(3, -(-room // max(1, len(states))))
        for state in states:
            waiting = pending.get(state.case.key, ())
            if len(waiting) >= most:
                continue
            if not self.is_exhausted(state) and (variant := self._next_variant(state, waiting)):
                return state, variant
            if not waiting:
                self._exhausted.add(state.case.key)
        return None

    def _prerequisites(self, state: CaseState) -> tuple[str, ...] | None:
        """The winners that a case builds on; None while this run may still change them."""
        if not state.case.after:
            return ()
        awaited = (one for one in self._database.select(state.case.after) if one.case.key in self._keys)
        if not all(one.is_settled(self._variants) for one in awaited):
            return None
        return self._database.winners_after(state.case)

    def _next_variant(self, state: CaseState, waiting: Collection[str]) -> str | None:
        case = state.case
        for variant in self._known_variants(state, len(state.trials) + len(waiting)):
            taken = variant in state.trials or variant in waiting or variant in state.banned
            if not taken and self._tunable.accepts(case, variant):
                return variant
        times = {variant: trial.seconds for variant, trial in state.trials.items()} | dict.fromkeys(
            state.banned
        )
        return propose(self._tunable.spaces(case), times, waiting, zlib.crc32(case.key.encode()))

    def _known_variants(self, state: CaseState, begun: int) -> Iterator[str]:
        default, *others = self._firsts(state)
        yield default
        if state.winner:
            yield state.winner.variant
        yield from self._imported(state)
        yield from others[:1]
        # Neighbours keep finding new winners. Trying them all would leave no trials for the search.
        if begun < _EARLY_TRIALS or next_milestone(begun - 1) == begun:
            yield from self._neighbours_winners(state, next_milestone(begun))
        yield from others[1:7]

    def _imported(self, state: CaseState) -> list[str]:
        """Nothing is imported during a run, so these are the same for all of it."""
        case = state.case
        if case.key not in self._imports:
            seeds = self._seeds[self._tunable.describe(case).series]
            nearest = heapq.nsmallest(
                _MOST_NEIGHBOURS, seeds, lambda seed: (self._tunable.distance(case, seed.case), seed)
            )
            variants = [*(offer.variant for offer in state.standing_offers()), *(s.variant for s in nearest)]
            self._imports[case.key] = self._first_fitting(case, variants, _IMPORTS)
        return self._imports[case.key]

    def _neighbours_winners(self, state: CaseState, milestone: int) -> list[str]:
        """Looked for once between two milestones, since it takes a pass over all the cases."""
        case = state.case
        if not self._neighbours.get((case.key, milestone)):
            winners = (
                other.winner
                for other in self._database.cases.values()
                if other.winner and other.case.library == case.library and other is not state
            )
            nearest = heapq.nsmallest(
                _MOST_NEIGHBOURS, winners, lambda winner: self._tunable.distance(case, winner.case)
            )
            variants = (one.variant for one in nearest if self._tunable.distance(case, one.case) < math.inf)
            self._neighbours[case.key, milestone] = self._first_fitting(case, variants, _NEIGHBOURS)
        return self._neighbours[case.key, milestone]

    def _first_fitting(self, case: Case, variants: Iterable[str], count: int) -> list[str]:
        fitting = (variant for variant in dict.fromkeys(variants) if self._tunable.accepts(case, variant))
        return list(islice(fitting, count))

    def _firsts(self, state: CaseState) -> list[str]:
        if state.case not in self._first_variants:
            self._first_variants[state.case] = self._tunable.first_variants(state.case)
        return self._first_variants[state.case]


def _sizes_together(cases: Sequence[Case], tunable: Tunable) -> dict[str, int]:
    """Each case's place after the first round. Large sizes keep the runner busy and small ones the
    builders, so a series' default sizes go together. Sizes that the user named keep their order."""
    firsts: dict[str, int] = {}
    return {
        case.key: place if case.named else firsts.setdefault(tunable.describe(case).series, place)
        for place, case in enumerate(cases)
    }
