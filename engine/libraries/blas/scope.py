"""Which BLAS calls the user asks for: by routine, precision, form and size, or from a workload."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.blas.cases import case_of, problems_of
from tuitune.engine.libraries.scope import Field, Scope
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import BLAS_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import (
    Problem,
    default_shapes,
    format_shape,
    parse_batch,
    parse_size,
    stack_shapes,
)
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES, Routine, Shape

_FLOPS_PER_BYTE = 5  # a call that does fewer waits for memory


class Calls(NamedTuple):
    """All the calls of one problem."""

    problem: Problem
    times: int
    line: int  # the first that names it

    @property
    def cost(self) -> int:
        """An estimate that needs no device, so that every run and shard has the same order."""
        return self.times * max(self.problem.flops, _FLOPS_PER_BYTE * sum(self.problem.operand_bytes))


class Workload(NamedTuple):
    path: Path
    calls: tuple[Calls, ...]  # the most costly first
    notes: tuple[str, ...] = ()  # how the file was read, and what was left out
    is_log: bool = False  # nobody can edit one, so calls that the device cannot make are skipped


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


@dataclass(frozen=True)
class BlasScope(Scope):
    """Without routines it has the first seven, and without precisions BLAS's four, or a workload's own."""

    routines: tuple[str, ...] = ()
    precisions: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()
    sizes: tuple[Shape, ...] = ()
    workload: Workload | None = None  # its calls are the cases, and the rest only filters them
    batches: tuple[int, ...] = ()  # for the routines that take stacks

    fields = (
        Field(
            "routines",
            "Routines",
            "The BLAS routines to tune.",
            tuple((name, name) for name in ROUTINES),
            usual=tuple(DEFAULT_ROUTINES),
        ),
        Field(
            "precisions",
            "Precisions",
            "Each precision gets winners of its own.",
            tuple((letter, precision.name) for letter, precision in PRECISIONS.items()),
            usual=tuple(BLAS_PRECISIONS),
        ),
        Field(
            "sizes",
            "Sizes",
            "N, MxN or MxNxK, as in: 1024 512x256x64",
            parse=lambda text: tuple(map(parse_size, _words(text))),
            show=lambda sizes: " ".join(map(format_shape, sizes)),
            blank="chosen to suit the device",
        ),
        Field(
            "forms",
            "Forms",
            "Sides, triangles and transposes, as in: NN NT LLN",
            parse=lambda text: tuple(_words(text.upper())),
            show=" ".join,
            blank="all",
        ),
        Field(
            "batches",
            "Batches",
            "How many products a stack of GEMMs has, as in: 64 1000",
            parse=lambda text: tuple(map(parse_batch, _words(text))),
            show=lambda batches: " ".join(map(str, batches)),
            blank="single products",
        ),
    )

    @classmethod
    def around(cls, cases: Sequence[Case]) -> Self:
        """The smallest that holds their calls."""
        calls = [(problem, case.named) for case in cases for problem in problems_of(case) if problem.is_real]
        routines = tuple(name for name in ROUTINES if any(problem.routine == name for problem, _ in calls))
        forms = tuple(dict.fromkeys(problem.form for problem, _ in calls))
        all_forms = {form for name in routines for form in ROUTINES[name].forms}
        batches = tuple(dict.fromkeys(problem.batch for problem, _ in calls))
        return cls(
            batches=() if batches == (1,) else batches,
            routines=routines,
            precisions=tuple(dict.fromkeys(problem.precision for problem, _ in calls)),
            forms=() if set(forms) == all_forms else forms,
            sizes=tuple(dict.fromkeys(shortened(problem.shape) for problem, named in calls if named)),
        )

    @property
    def file(self) -> Path | None:
        return self.workload.path if self.workload else None

    def notes(self, device: Device) -> list[str]:
        if not (workload := self.workload):
            return list(self._left_out())
        notes = list(workload.notes)
        selected = self.selected_calls() if workload.is_log else []
        if large := [calls for calls in selected if calls.problem.why_too_large(device)]:
            total = sum(calls.times for calls in large)
            notes.append(f"skipped calls too large for {device.name}: {total:,}, such as {large[0].problem}")
        return notes

    def check(self, field: str | None = None) -> None:
        if field in (None, "forms"):
            self._forms()
        if field in (None, "batches"):
            self._routines()
        if field is None:
            self.selected_calls()

    def cases(self, device: Device, sizes: int) -> Iterator[Case]:
        """One for each call. Raises TuituneError if the device cannot make one of them."""
        if self.workload:
            return self._cases_of_workload(self.workload, device)
        return self._cases_of_sizes(device, sizes)

    def _routines(self) -> list[Routine]:
        """Those that are selected and exist in a selected precision. Raises UsageError if none does."""
        named = self.routines or (ROUTINES if self.workload else DEFAULT_ROUTINES)
        routines = [routine for routine in ROUTINES.values() if routine.name in named]
        if max(self.batches, default=1) > 1:
            if not (stacked := [routine for routine in routines if routine.takes_stacks]):
                raise UsageError("--batch fits no selected routine; only gemm takes stacks")
            routines = routines if self.routines or 1 in self.batches else stacked
        if existing := [one for one in routines if set(one.precisions) & set(self.precisions or PRECISIONS)]:
            return existing
        names = ", ".join(PRECISIONS[letter].name for letter in routines[0].precisions)
        raise UsageError(f"{routines[0].name} has none of the selected precisions; choose from {names}")

    def _left_out(self) -> Iterator[str]:
        """What is named, and exists with nothing else that is."""
        routines = self._routines()
        for name in self.routines:
            if ROUTINES[name] not in routines:
                yield f"{name} is left out, since it has none of the selected precisions"
        for letter in self.precisions:
            if not any(letter in routine.precisions for routine in routines):
                yield f"{PRECISIONS[letter].name} is left out, since none of the selected routines has it"

    def _forms(self) -> list[tuple[str, str]]:
        """The routines and forms selected. Raises UsageError for a form that fits none of the routines."""
        routines = self._routines()
        offered = dict.fromkeys(form for routine in routines for form in routine.forms)
        for form in self.forms:
            if form not in offered:
                raise UsageError(f"--form {form} fits no selected routine; choose from {', '.join(offered)}")
        return [(r.name, form) for r in routines for form in r.forms if form in (self.forms or offered)]

    def selected_calls(self) -> list[Calls]:
        """Of the workload, if there is one. Raises UsageError if the flags leave none."""
        if not (workload := self.workload):
            return []
        forms = set(self._forms())

        def is_selected(problem: Problem) -> bool:
            shapes = [ROUTINES[problem.routine].shape_from(size) for size in self.sizes]
            return (
                (problem.routine, problem.form) in forms
                and problem.precision in (self.precisions or PRECISIONS)
                and (not shapes or problem.shape in shapes)
                and (not self.batches or not problem.definition.takes_stacks or problem.batch in self.batches)
            )

        if selected := [calls for calls in workload.calls if is_selected(calls.problem)]:
            return selected
        raise UsageError(f"no row of {workload.path} fits the other flags; leave some of them out")

    def _cases_of_workload(self, workload: Workload, device: Device) -> Iterator[Case]:
        selected = self.selected_calls()
        if workload.is_log:
            selected = [calls for calls in selected if not calls.problem.why_too_large(device)] or selected
        supported = [calls for calls in selected if device.supports(PRECISIONS[calls.problem.precision])]
        if not supported:
            raise TuituneError(f"{device.name} has no double precision; choose another --device")
        for problem, _, line in supported:
            if cause := problem.why_too_large(device):
                raise TuituneError(
                    f"{workload.path}, line {line}: {problem} is too large for {device.name}: {cause}; "
                    + ("choose another --device" if workload.is_log else "remove the row")
                )
        for problem, times, _ in selected:
            yield case_of(problem, named=True, calls=times)

    def _cases_of_sizes(self, device: Device, count: int) -> Iterator[Case]:
        """Every routine at its first size comes before any at its second."""
        supported = [letter for letter, precision in PRECISIONS.items() if device.supports(precision)]
        usual = [letter for letter in BLAS_PRECISIONS if letter in supported]
        precisions = [letter for letter in PRECISIONS if letter in (self.precisions or usual)]
        series = [
            Problem(routine, precision, form, (), batch)
            for precision in precisions
            for routine, form in self._forms()
            if precision in ROUTINES[routine].precisions
            for batch in (self.batches if self.batches and ROUTINES[routine].takes_stacks else (1,))
        ]
        if not any(one.precision in supported for one in series):
            raise TuituneError(f"{device.name} has no double precision; select --float or --complex")
        count = len(self.sizes) or count
        for index in range(count):
            for one in series:
                problem = one._replace(shape=self._shapes(device, one, count)[index])
                if one.precision in supported and (cause := problem.why_too_large(device)):
                    smaller = "--size or --batch" if one.batch > 1 else "--size"
                    raise TuituneError(
                        f"{problem} is too large for {device.name}: {cause}; choose a smaller {smaller}"
                    )
                yield case_of(problem, named=bool(self.sizes))

    def _shapes(self, device: Device, series: Problem, count: int) -> list[Shape]:
        if self.sizes:
            return list(map(series.definition.shape_from, self.sizes))
        if series.batch > 1:
            return stack_shapes(device, series.precision, series.batch, count)
        return default_shapes(device, series.routine, series.precision, count)


def shortened(shape: Shape) -> Shape:
    """A square or a cube as one number."""
    return shape[:1] if len(set(shape)) == 1 else shape
