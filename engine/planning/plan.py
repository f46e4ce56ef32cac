"""From what the user selected to the cases of a run, and from those to records."""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.tunable import Tunable, library, tunable_for
from tuitune.engine.planning.shapes import Calls, Workload
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Case, Closed, Planned, Record, Stamp
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem, default_shapes
from tuitune.kernels.model.routines import ROUTINES, Shape


class Effort(NamedTuple):
    sizes: int
    variants: int


EFFORTS = {"quick": Effort(1, 6), "standard": Effort(3, 40), "thorough": Effort(5, 200)}


class Request(NamedTuple):
    """What one run is to do on one device."""

    cases: tuple[Case, ...]
    variants: int = 0  # for each case; 0: as many as the plan says
    budget: float | None = None  # seconds
    rebuild: bool = False
    store_kernels: bool = False

    @property
    def library(self) -> str:
        return self.cases[0].library if self.cases else "tuitune"


class Selection(NamedTuple):
    """What the user asks for. An empty tuple selects everything."""

    routines: tuple[str, ...] = ()
    precisions: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()
    sizes: tuple[Shape, ...] = ()
    effort: str = "standard"
    variants: int | None = None
    budget: float | None = None
    rebuild: bool = False
    store_kernels: bool = False
    shard: tuple[int, int] | None = None
    workload: Workload | None = None  # its calls are the cases, and the rest only filters them
    library: str = "tuitune"

    def request(self, device: Device) -> Request:
        self.check_library()
        selected = self._workload_cases(self.workload, device) if self.workload else self._cases(device)
        calls = {case.key: case for case in selected if self._in_shard(case)}
        cases = library(self.library)(device).cases(list(calls.values()))
        variants = self.variants or EFFORTS[self.effort].variants
        return Request(tuple(cases), variants, self.budget, self.rebuild, self.store_kernels)

    def check_library(self) -> None:
        """Raises TuituneError if the library is missing, or UsageError if a flag is not for it."""
        kind = library(self.library)
        for name, reason in kind.unfit_flags:
            if getattr(self, name):
                raise UsageError(
                    f"--{name.replace('_', '-')} is not for {kind.title}: {reason}; leave it out"
                )
        if cause := kind.why_missing():
            raise TuituneError(cause)

    def groups(self) -> list[tuple[str, str]]:
        """The routines and forms selected. Raises UsageError for a form that fits none of the routines."""
        routines = [routine for routine in ROUTINES.values() if routine.name in (self.routines or ROUTINES)]
        offered = dict.fromkeys(form for routine in routines for form in routine.forms)
        for form in self.forms:
            if form not in offered:
                raise UsageError(f"--form {form} fits no selected routine; choose from {', '.join(offered)}")
        return [(r.name, form) for r in routines for form in r.forms if form in (self.forms or offered)]

    def calls(self, workload: Workload) -> list[Calls]:
        """The workload's calls that are selected. Raises UsageError if there are none."""
        groups = set(self.groups())

        def is_selected(problem: Problem) -> bool:
            shapes = [ROUTINES[problem.routine].shape_from(size) for size in self.sizes]
            return (
                (problem.routine, problem.form) in groups
                and problem.precision in (self.precisions or PRECISIONS)
                and (not shapes or problem.shape in shapes)
            )

        if selected := [calls for calls in workload.calls if is_selected(calls.problem)]:
            return selected
        raise UsageError(f"no row of {workload.path} fits the other flags; leave some of them out")

    def _workload_cases(self, workload: Workload, device: Device) -> Iterator[Case]:
        selected = self.calls(workload)
        supported = [calls for calls in selected if device.supports(PRECISIONS[calls.problem.precision])]
        if not supported:
            raise TuituneError(f"{device.name} has no double precision; choose another --device")
        for problem, _, line in supported:
            if cause := problem.why_too_large(device):
                raise TuituneError(
                    f"{workload.path}, line {line}: {problem} is too large for {device.name}: {cause}; "
                    "remove the row"
                )
        for problem, times, _ in selected:
            yield Case.of(problem, named=True)._replace(calls=times)

    def _cases(self, device: Device) -> Iterator[Case]:
        """Every routine at its first size comes before any at its second."""
        supported = [letter for letter, precision in PRECISIONS.items() if device.supports(precision)]
        precisions = [letter for letter in PRECISIONS if letter in (self.precisions or supported)]
        if not set(precisions) & set(supported):
            raise TuituneError(f"{device.name} has no double precision; select --float or --complex")
        count = len(self.sizes) or EFFORTS[self.effort].sizes
        for index in range(count):
            for precision in precisions:
                for routine, form in self.groups():
                    if self.sizes:
                        shape = ROUTINES[routine].shape_from(self.sizes[index])
                    else:
                        shape = default_shapes(device, routine, precision, count)[index]
                    problem = Problem(routine, precision, form, shape)
                    if precision in supported and (cause := problem.why_too_large(device)):
                        raise TuituneError(
                            f"{problem} is too large for {device.name}: {cause}; choose a smaller --size"
                        )
                    yield Case.of(problem, named=bool(self.sizes))

    def _in_shard(self, case: Case) -> bool:
        """All sizes of a form go together, since they share builds and seed each other."""
        index, count = self.shard or (0, 1)
        return zlib.crc32(f"{case.routine} {case.precision} {case.form}".encode()) % count == index


def unfinished(database: Database) -> Request | None:
    """The request that continues the latest run or, if that is finished, the rest of the plan."""
    run = database.started
    store_kernels = bool(run and run.store_kernels)
    if (
        run
        and not database.run_progress().complete
        and (cases := one_library(database, database.select(run.cases)))
    ):
        return Request(cases, run.variants, store_kernels=store_kernels)
    cases = one_library(database, [state for state in database.cases.values() if not state.is_settled()])
    return Request(cases, store_kernels=store_kernels) if cases else None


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
        state, stamp = database.cases.get(case.key), tunable.stamp(case)
        afresh = state is not None and (request.rebuild or _must_start_afresh(state, stamp, case))
        # So that progress does not go back when a winner that it builds on changes.
        afresh |= bool(state and state.case.given and open_keys.intersection(case.after))
        if not state or afresh or not state.is_settled(request.variants):
            open_keys.add(case.key)
        planned = state.variants if state else 0
        variants = max(1, request.variants or planned, 0 if request.rebuild else planned)
        is_new = state is None or afresh or variants > planned or state.stamp is None
        if is_new or (state and case.calls not in (0, state.case.calls)):
            records.append(Planned(case._replace(given=()), variants, stamp, afresh))
        if is_new and (reason := tunable.why_unsupported(case)):
            records.append(Closed(time.time(), case.key, "unsupported", reason))
    return records


def is_satisfied(database: Database, request: Request, tunable: Tunable) -> bool:
    """Whether a run would have nothing to do."""
    request = joined(database, request, tunable)
    # New counts of calls are not work.
    uncounted = request._replace(cases=tuple(case._replace(calls=0) for case in request.cases))
    if plan_records(database, uncounted, tunable):
        return False
    return all(
        state.is_settled(request.variants) and not (request.store_kernels and lacks_binaries(state))
        for state in database.select(case.key for case in request.cases)
    )


def lacks_binaries(state: CaseState) -> bool:
    return bool(state.winner and not state.closed and state.stored != state.winner.variant)


def _must_start_afresh(state: CaseState, stamp: Stamp, asked: Case) -> bool:
    if state.stamp not in (None, stamp) or asked.mix != state.case.mix:
        return True
    if asked.named and asked.shape != state.case.shape:  # it had shrunk, and now the user insists
        return True
    # Where nothing has worked, the user may have mended the cause since.
    failed = bool(state.closed and state.closed.verdict == "failed")
    return failed or (bool(state.trials) and all(trial.outcome == "build" for trial in state.trials.values()))
