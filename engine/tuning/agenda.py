"""What to do next. Work goes breadth first: every case gets a good variant early, then depth."""

import bisect
import heapq
import math
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.search.bayesian import propose
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Case
from tuitune.engine.tuning.neighbours import Neighbours

# After this many trials a case holds a rematch, and waits for the other cases to catch up.
_MILESTONES = (6, 20, 40, 100, 200)
_IMPORTS = 2  # imported winners that a case tries
_NEIGHBOURS = 3  # winners of the nearest other cases that a case tries
_EARLY_TRIALS = 10  # after these, a neighbour's winner gets only the first trial past each milestone
_BUILD_FAILURES = 5  # with no variant built after so many, a case has failed
_WORTHWHILE = 1.02  # a variant has helped if the best before it took this much longer
_BRIEF_PATIENCE = 20  # with no more than this, the search stays near the best variants


@cache
def next_milestone(trials: int) -> int:
    last = _MILESTONES[-1]
    return next((milestone for milestone in _MILESTONES if milestone > trials), (trials // last + 1) * last)


class _Turn(NamedTuple):
    """A case's place in the line for trials. The least goes first."""

    out_of_focus: bool
    milestone: int
    place_in_round: int
    place: int  # in the request


class Agenda:
    """Follows from the database alone, so a run that is resumed goes on as it would have.

    It is asked before every trial, so it looks again only at the cases that have changed.
    """

    def __init__(
        self,
        database: Database,
        tunable: Tunable,
        keys: Collection[str],
        variants: int,
        may_leave: bool = False,
    ) -> None:
        self._database, self._tunable = database, tunable
        self._variants, self._may_leave = variants, may_leave
        self._states = database.select(dict.fromkeys(keys))
        self._places = {state.case.key: place for place, state in enumerate(self._states)}
        self._dependants = [state for state in self._states if state.case.after]
        self._later_places = _sizes_together([state.case for state in self._states], tunable)
        self._neighbours = Neighbours(database, tunable)
        self._exhausted: set[str] = set()
        self._first_variants: dict[object, list[str]] = {}
        self._imports: dict[str, list[str]] = {}
        self._neighbours_variants: dict[tuple[str, int], list[str]] = {}
        self._focus = ""

        self._changed = set(self._places)
        database.report_changes_to(self._changed)
        self._open: dict[int, int] = {}  # places, each with the work that it should still take
        self._due: set[int] = set()  # for a rematch
        self._turns: dict[int, _Turn] = {}  # of the cases that want a trial, with none under way
        self._line: list[_Turn] = []  # the same, sorted
        self._work_left = 0

    @property
    def focus(self) -> str:
        """A row of the grid that goes before the others."""
        return self._focus

    @focus.setter
    def focus(self, row: str) -> None:
        self._focus = row
        self._changed.update(self._places)

    @property
    def open(self) -> list[CaseState]:
        self._catch_up()
        return [self._states[place] for place in sorted(self._open)]

    @property
    def is_done(self) -> bool:
        self._catch_up()
        return not self._open

    @property
    def work_left(self) -> int:
        """Trials, and one last rematch for each case, if no further trial helps."""
        self._catch_up()
        return self._work_left

    def default(self, state: CaseState) -> str:
        return self._firsts(state)[0]

    def incumbent(self, state: CaseState) -> str | None:
        if not state.winner or (variant := state.winner.variant) in state.banned:
            return None
        return variant if self._tunable.may_try(state.case, variant) else None

    def is_exhausted(self, state: CaseState) -> bool:
        if state.case.key in self._exhausted:
            return True
        return len(state.trials) >= _BUILD_FAILURES and all(
            t.outcome == "build" for t in state.trials.values()
        )

    def is_finished(self, state: CaseState) -> bool:
        """Whether this run will try no more variants on the case."""
        return len(state.trials) >= self._goal(state) or self.is_exhausted(state)

    def settles(self, state: CaseState) -> int:
        """The count of variants that the case's trials stand for, if it is to be left early; else 0."""
        goal = state.goal(self._variants)
        return goal if self._enough(state) <= len(state.trials) < goal else 0

    def newly_unblocked(self) -> list[tuple[CaseState, Case]]:
        """The cases that can start now that the winners they build on are settled, each with those."""
        prerequisites = ((state, self._prerequisites(state)) for state in self._dependants)
        return [
            (state, state.case._replace(given=given))
            for state, given in prerequisites
            if given and given != state.case.given and not state.closed
        ]

    def due_for_rematch(self) -> CaseState | None:
        self._catch_up()
        return self._states[min(self._due)] if self._due else None

    def next_trial(self, pending: Mapping[str, Collection[str]], room: int) -> tuple[CaseState, str] | None:
        """`pending` holds the variants already under way for each case, out of `room` in all."""
        self._catch_up()
        busy = {self._places[key]: len(variants) for key, variants in pending.items() if variants}
        turns = heapq.merge(
            (turn for turn in self._line if turn.place not in busy),
            sorted(filter(None, (self._turn(place, count) for place, count in busy.items()))),
        )
        states = (self._states[turn.place] for turn in turns)
        ready = (state for state in states if self._prerequisites(state) == state.case.given)
        first = list(islice(ready, room))
        # The fewer variants of one case are under way, the more each proposal has learnt from.
        most = max(3, -(-room // max(1, len(first))))
        for state in chain(first, ready):
            waiting = pending.get(state.case.key, ())
            if len(waiting) >= most:
                continue
            if not self.is_exhausted(state) and (variant := self._next_variant(state, waiting)):
                return state, variant
            if not waiting:
                self._exhausted.add(state.case.key)
                self._changed.add(state.case.key)
        return None

    def _catch_up(self) -> None:
        while self._changed:
            if (place := self._places.get(self._changed.pop())) is None:
                continue
            state = self._states[place]
            self._due.discard(place)
            self._work_left -= self._open.pop(place, 0)
            if not state.is_settled(self._variants):
                self._open[place] = 1 + max(0, self._enough(state, helped_at_least=1) - len(state.trials))
                self._work_left += self._open[place]
                if self._is_due(state):
                    self._due.add(place)
            if turn := self._turns.pop(place, None):
                del self._line[bisect.bisect_left(self._line, turn)]
            if turn := self._turn(place, under_way=0):
                self._turns[place] = turn
                bisect.insort(self._line, turn)

    def _goal(self, state: CaseState) -> int:
        """No case fails for want of trials while it has a stand-in left."""
        goal = self._enough(state)
        return max(goal, len(state.trials) + 1) if self._stand_ins(state) else goal

    def _enough(self, state: CaseState, helped_at_least: int = 0) -> int:
        """The count of trials at which the case ends, unless one of them helps."""
        goal = state.goal(self._variants)
        patience = self._patience(state)
        if not patience or not (helped := max(helped_at_least, _last_helpful_trial(state))):
            return goal
        return min(goal, max(_MILESTONES[0], helped + patience))

    def _patience(self, state: CaseState) -> int:
        may_leave = self._may_leave and state.may_leave
        return self._tunable.patience(state.case, state.goal(self._variants)) if may_leave else 0

    def _stand_ins(self, state: CaseState) -> list[str]:
        if not state.trials or state.ranking():
            return []
        if not (trial := state.trials.get(self.default(state))) or trial.outcome != "launch":
            return []
        taken = state.trials.keys() | state.banned
        return [variant for variant in self._tunable.stand_ins(state.case) if variant not in taken]

    def _is_due(self, state: CaseState) -> bool:
        at_milestone = len(state.trials) >= next_milestone(state.confirmed)
        return self.is_finished(state) or (at_milestone and bool(state.ranking()))

    def _turn(self, place: int, under_way: int) -> _Turn | None:
        state = self._states[place]
        begun = len(state.trials) + under_way
        if place not in self._open or begun >= self._goal(state):
            return None
        milestone = next_milestone(begun)
        place_in_round = self._later_places[state.case.key] if milestone > _MILESTONES[0] else place
        return _Turn(state.case.row != self._focus, milestone, place_in_round, place)

    def _prerequisites(self, state: CaseState) -> tuple[str, ...] | None:
        """The winners that a case builds on; None while this run may still change them."""
        if not state.case.after:
            return ()
        awaited = (one for one in self._database.select(state.case.after) if one.case.key in self._places)
        if not all(one.is_settled(self._variants) for one in awaited):
            return None
        return self._database.winners_after(state.case)

    def _next_variant(self, state: CaseState, waiting: Collection[str]) -> str | None:
        case = state.case
        for variant in self._known_variants(state, len(state.trials) + len(waiting)):
            taken = variant in state.trials or variant in waiting or variant in state.banned
            if not taken and self._tunable.may_try(case, variant):
                return variant
        times = {variant: trial.seconds for variant, trial in state.trials.items()} | dict.fromkeys(
            state.banned
        )
        is_brief = 0 < self._patience(state) <= _BRIEF_PATIENCE
        return propose(self._tunable.spaces(case), times, waiting, zlib.crc32(case.key.encode()), is_brief)

    def _known_variants(self, state: CaseState, begun: int) -> Iterator[str]:
        default, *others = self._firsts(state)
        yield default
        if state.winner:
            yield state.winner.variant
        yield from self._stand_ins(state)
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
            variants = [*(offer.variant for offer in state.standing_offers()), *self._neighbours.seeds(case)]
            self._imports[case.key] = self._first_fitting(case, variants, _IMPORTS)
        return self._imports[case.key]

    def _neighbours_winners(self, state: CaseState, milestone: int) -> list[str]:
        """Looked for once between two milestones, unless there were none."""
        case, known = state.case, self._neighbours_variants
        if not known.get((case.key, milestone)):
            known[case.key, milestone] = self._first_fitting(
                case, self._neighbours.winners(case), _NEIGHBOURS
            )
        return known[case.key, milestone]

    def _first_fitting(self, case: Case, variants: Iterable[str], count: int) -> list[str]:
        fitting = (variant for variant in dict.fromkeys(variants) if self._tunable.may_try(case, variant))
        return list(islice(fitting, count))

    def _firsts(self, state: CaseState) -> list[str]:
        if state.case not in self._first_variants:
            self._first_variants[state.case] = self._tunable.first_variants(state.case)
        return self._first_variants[state.case]


def _last_helpful_trial(state: CaseState) -> int:
    """Counted from 1; 0 if none has worked. Small gains count once they add up."""
    last, to_beat = 0, math.inf
    for number, trial in enumerate(state.trials.values(), 1):
        if trial.seconds and trial.seconds * _WORTHWHILE < to_beat and trial.variant not in state.banned:
            last, to_beat = number, trial.seconds
    return last


def _sizes_together(cases: Sequence[Case], tunable: Tunable) -> dict[str, int]:
    """Each case's place after the first round. Large sizes keep the runner busy and small ones the
    builders, so a series' default sizes go together. Sizes that the user named keep their order."""
    firsts: dict[str, int] = {}
    return {
        case.key: place if case.named else firsts.setdefault(tunable.describe(case).series, place)
        for place, case in enumerate(cases)
    }
