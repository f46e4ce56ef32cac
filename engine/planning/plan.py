"""From what the user selected to the cases of a run, and from those to records."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from tuitune.engine.errors import UsageError
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, library, tunable_for
from tuitune.engine.libraries.scope import Scope
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Case, Closed, Planned, Record
from tuitune.kernels.model.device import Device


class Effort(NamedTuple):
    sizes: int
    variants: int


EFFORTS = {"quick": Effort(1, 6), "standard": Effort(3, 40), "thorough": Effort(5, 200)}
_WHOLE_SCOPE = library(DEFAULT_LIBRARY).whole_scope


class Request(NamedTuple):
    """What one run is to do on one device."""

    cases: tuple[Case, ...]
    variants: int = 0  # for each case; 0: as many as the plan says
    budget: float | None = None  # seconds
    rebuild: bool = False
    store_kernels: bool = False
    may_leave: bool = False  # a case early, once more variants have stopped helping

    @property
    def library(self) -> str:
        return self.cases[0].library if self.cases else DEFAULT_LIBRARY


class Selection(NamedTuple):
    """What the user asks for: which cases of which library, and how much work on each."""

    scope: Scope = _WHOLE_SCOPE
    library: str = DEFAULT_LIBRARY
    effort: str = "standard"
    variants: int | None = None
    budget: float | None = None
    rebuild: bool = False
    store_kernels: bool = False
    shard: tuple[int, int] | None = None

    def request(self, device: Device) -> Request:
        """Whether the library is installed is asked where the run starts, which may be another host."""
        self._check_flags()
        tunable, effort = library(self.library)(device), EFFORTS[self.effort]
        cases = tunable.cases(self.scope, effort.sizes, self.shard)
        allowance = tunable.allowance(self.scope, effort.variants)
        return Request(
            cases=tuple(cases),
            variants=self.variants or allowance.variants,
            budget=self.budget or allowance.seconds,
            rebuild=self.rebuild,
            store_kernels=self.store_kernels,
            may_leave=not self.variants,
        )

    def notes(self, device: Device) -> list[str]:
        return library(self.library)(device).notes(self.scope)

    def _check_flags(self) -> None:
        kind = library(self.library)
        for name, reason in kind.unfit_flags:
            if getattr(self, name):
                raise UsageError(
                    f"--{name.replace('_', '-')} is not for {kind.title}: {reason}; leave it out"
                )


def unfinished(database: Database) -> Request | None:
    """The request that continues the latest run or, if that is finished, the rest of the plan."""
    run = database.started
    store_kernels = bool(run and run.store_kernels)
    if (
        run
        and not database.run_progress().complete
        and (cases := one_library(database, database.select(run.cases)))
    ):
        return Request(cases, run.variants, store_kernels=store_kernels, may_leave=run.may_leave)
    cases = one_library(database, [state for state in database.cases.values() if not state.is_settled()])
    return Request(cases, store_kernels=store_kernels, may_leave=True) if cases else None


def one_library(database: Database, states: Iterable[CaseState]) -> tuple[Case, ...]:
    """The cases of the first library among them that can be tuned here, since a run is for one."""
    device = database.device
    known = [state.case for state in states if device and tunable_for(state.case, device)]
    names = list(dict.fromkeys(case.library for case in known))
    first = min(names, key=lambda name: bool(library(name).why_missing()), default=None)
    return tuple(case for case in known if case.library == first)


def joined(database: Database, request: Request, tunable: Tunable) -> Request:
    """The request together with what the plan has for its cases, and with the cases that build on those."""
    cases = {case.key: case for case in request.cases}
    for key, state in database.cases.items():
        if key in cases:
            # What has failed may have been too large, and would then fail again with any other shape.
            if not (request.rebuild or state.closed):
                cases[key] = tunable.joined(state.case, cases[key])
        elif any(other in cases for other in state.case.after) and tunable.knows(state.case):
            cases.setdefault(key, state.case)
    return request._replace(cases=tuple(cases.values()))


def plan_records(database: Database, request: Request, tunable: Tunable) -> list[Record]:
    """What must be added to the plan for a request."""
    records: list[Record] = []
    open_keys: set[str] = set()
    for case in request.cases:
        state = database.cases.get(case.key)
        afresh = state is not None and (request.rebuild or _must_start_afresh(state, case, tunable))
        # So that progress does not go back when a winner that it builds on changes.
        afresh |= bool(state and state.case.given and open_keys.intersection(case.after))
        renewed = state is None or afresh or tunable.is_outdated(state)
        is_too_short = bool(state and _was_left_too_early(state, request))
        if not state or renewed or is_too_short or not state.is_settled(request.variants):
            open_keys.add(case.key)
        planned = state.variants if state else 0
        variants, may_leave = planned, bool(state and state.may_leave)
        is_replaced = request.rebuild or bool(state and tunable.is_other_work(state.case, case))
        if request.variants and (is_replaced or is_too_short or request.variants > planned):
            variants, may_leave = request.variants, request.may_leave
        # New trials need today's stamp, even where the old ones hold under theirs.
        is_new = not state or renewed or is_too_short or variants > planned or state.stamp is None
        is_new |= bool(state and case.key in open_keys and state.stamp != tunable.stamp(case))
        if is_new or (
            state and (case.calls not in (0, state.case.calls) or case.origin != state.case.origin)
        ):
            record = tunable.plan(case._replace(given=()), state, max(1, variants), afresh)
            records.append(record._replace(may_leave=may_leave))
        if is_new and (reason := tunable.why_unsupported(case)):
            records.append(Closed(at=time.time(), case=case.key, verdict="unsupported", reason=reason))
    return records


def is_satisfied(database: Database, request: Request, tunable: Tunable) -> bool:
    return not keys_with_work(database, request, tunable)


def keys_with_work(database: Database, request: Request, tunable: Tunable) -> set[str]:
    """The cases for which a run would have something to do."""
    request = joined(database, request, tunable)
    # New counts of calls are not work.
    uncounted = request._replace(cases=tuple(case._replace(calls=0) for case in request.cases))
    keys = {one.case.key for one in plan_records(database, uncounted, tunable) if isinstance(one, Planned)}
    return keys | {
        state.case.key
        for state in database.select(case.key for case in request.cases if case.key not in keys)
        if not state.is_settled(request.variants)
        or (request.store_kernels and lacks_binaries(database, state, tunable))
    }


def lacks_binaries(database: Database, state: CaseState, tunable: Tunable) -> bool:
    """A binary is for one text of the source, so even a new comment calls for another."""
    if not (winner := state.winner) or state.closed or not tunable.accepts(state.case, winner.variant):
        return False
    needed = tunable.fingerprints(state.case, winner.variant)
    return state.stored != winner.variant or not all(one in database.binaries for one in needed)


def _was_left_too_early(state: CaseState, request: Request) -> bool:
    """For a user who names the count of variants."""
    return bool(state.settles) and not request.may_leave and request.variants > state.confirmed


def _must_start_afresh(state: CaseState, asked: Case, tunable: Tunable) -> bool:
    if tunable.is_other_work(state.case, asked) or (state.families and not tunable.current_families(state)):
        return True
    if state.closed and state.closed.verdict == "unsupported":
        return not tunable.why_unsupported(asked)
    if state.stamp and state.trials and tunable.is_incomplete(state.case, state.stamp):
        return True
    # Where nothing has worked, the user may have mended the cause since.
    failed = bool(state.closed and state.closed.verdict == "failed")
    return failed or (bool(state.trials) and all(trial.outcome == "build" for trial in state.trials.values()))
