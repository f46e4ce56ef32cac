"""What to do next. Work goes breadth first: every case gets a good variant early, then depth."""

import zlib
from collections.abc import Collection, Iterator, Mapping

from tuitune.engine.database import CaseState, Database
from tuitune.engine.search import propose
from tuitune.engine.tunable import Tunable

# After this many trials a case holds a rematch, and waits for the other cases to catch up.
_MILESTONES = (6, 20, 40, 100, 200)
_SEEDS = 3  # winners of the nearest other cases that a case tries
_BUILD_FAILURES = 5  # with no variant built after so many, a case has failed


def next_milestone(trials: int) -> int:
    last = _MILESTONES[-1]
    return next((milestone for milestone in _MILESTONES if milestone > trials), (trials // last + 1) * last)


class Agenda:
    """Follows from the database alone, so a run that is resumed goes on as it would have."""

    def __init__(self, database: Database, tunable: Tunable, keys: Collection[str], variants: int) -> None:
        self._database, self._tunable, self._variants = database, tunable, variants
        self._states = database.select(keys)
        self._exhausted: set[str] = set()
        self._openings: dict[object, list[str]] = {}
        self.focus = ""  # a routine that goes before the others

    @property
    def open(self) -> list[CaseState]:
        return [state for state in self._states if not state.is_settled(self._variants)]

    def default(self, state: CaseState) -> str:
        return self._opening_variants(state)[0]

    def is_exhausted(self, state: CaseState) -> bool:
        if state.case.key in self._exhausted:
            return True
        return len(state.trials) >= _BUILD_FAILURES and all(
            t.outcome == "build" for t in state.trials.values()
        )

    def is_finished(self, state: CaseState) -> bool:
        """Whether this run will try no more variants on the case."""
        return len(state.trials) >= state.goal(self._variants) or self.is_exhausted(state)

    def due_for_rematch(self) -> CaseState | None:
        for state in self.open:
            if self.is_finished(state) or (
                len(state.trials) >= next_milestone(state.confirmed) and state.ranking()
            ):
                return state
        return None

    def next_trial(self, pending: Mapping[str, Collection[str]], room: int) -> tuple[CaseState, str] | None:
        """`pending` holds the variants already under way for each case, out of `room` in all."""

        def begun(state: CaseState) -> int:
            return len(state.trials) + len(pending.get(state.case.key, ()))

        states = [s for s in self.open if begun(s) < s.goal(self._variants) and not self.is_exhausted(s)]
        states.sort(key=lambda state: (state.case.routine != self.focus, next_milestone(begun(state))))
        # The fewer variants of one case are under way, the more each proposal has learnt from.
        most = max(3, -(-room // max(1, len(states))))
        for state in states:
            waiting = pending.get(state.case.key, ())
            if len(waiting) >= most:
                continue
            if variant := self._next_variant(state, waiting):
                return state, variant
            if not waiting:
                self._exhausted.add(state.case.key)
        return None

    def _next_variant(self, state: CaseState, waiting: Collection[str]) -> str | None:
        case = state.case
        for variant in self._known_variants(state):
            taken = variant in state.trials or variant in waiting or variant in state.banned
            if not taken and self._tunable.accepts(case, variant):
                return variant
        times = {variant: trial.seconds for variant, trial in state.trials.items()} | dict.fromkeys(
            state.banned
        )
        return propose(self._tunable.spaces(case), times, waiting, zlib.crc32(case.key.encode()))

    def _known_variants(self, state: CaseState) -> Iterator[str]:
        default, *others = self._opening_variants(state)
        yield default
        if state.winner:
            yield state.winner.variant
        yield from others[:1]
        yield from self._neighbours_winners(state)
        yield from others[1:7]

    def _neighbours_winners(self, state: CaseState) -> list[str]:
        case = state.case

        def distance(other: CaseState) -> float:
            size = abs(max(other.case.shape).bit_length() - max(case.shape).bit_length())
            return size + (other.case.form != case.form) / 2 + (other.case.routine != case.routine)

        neighbours = [
            other
            for other in self._database.cases.values()
            if other.winner
            and other.case.precision == case.precision
            and other.case.shape
            and other is not state
        ]
        variants = dict.fromkeys(
            other.winner.variant for other in sorted(neighbours, key=distance) if other.winner
        )
        fitting = (variant for variant in variants if self._tunable.accepts(case, variant))
        return [variant for _, variant in zip(range(_SEEDS), fitting, strict=False)]

    def _opening_variants(self, state: CaseState) -> list[str]:
        if state.case not in self._openings:
            self._openings[state.case] = self._tunable.openings(state.case)
        return self._openings[state.case]
