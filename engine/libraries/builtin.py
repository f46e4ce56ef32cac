"""Our own kernel families, as the engine tunes them."""

from collections.abc import Sequence
from operator import gt
from typing import TYPE_CHECKING, ClassVar

from tuitune.engine.libraries.blas import default_plan
from tuitune.engine.libraries.blas.cases import case_of, problem_of
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.blas.tunable import BlasTunable
from tuitune.engine.libraries.tunable import family_space
from tuitune.engine.store.records import Case, Stamp
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import BLAS_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import MAX_SIZE, Problem, format_shape
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES, Operation, Routine
from tuitune.kernels.model.variant import Variant, family_of
from tuitune.kernels.smaller_groups import in_smaller_groups

if TYPE_CHECKING:
    from tuitune.engine.search.space import Space


class BuiltinKernels(BlasTunable):
    bench = "tuitune.engine.opencl.bench.builtin_bench:BuiltinBench"
    title = "tuitune"
    rows: ClassVar = {name: (name,) for name in ROUTINES}
    columns: ClassVar = {letter: precision.name for letter, precision in PRECISIONS.items()}
    first_cell = "gemm", "s"
    is_shareable = True

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.catalog = Catalog(device)

    @classmethod
    def usage(cls, rows: Sequence[str], folder: str | None) -> list[str]:
        routines = [ROUTINES[name] for name in (cls.first_cell[0], *ROUTINES) if name in rows]
        setting = [f"import os; os.environ['TUITUNE_DB'] = {folder!r}"] if folder else []
        return [*setting, "from tuitune import blas", *map(_example, routines[:1])]

    def cases(self, scope: BlasScope, sizes: int, shard: tuple[int, int] | None) -> list[Case]:
        cases = super().cases(scope, sizes, shard)
        return (
            cases if scope.sizes or scope.workload else default_plan.from_squares(cases, self.device, sizes)
        )

    @classmethod
    def has_cell(cls, row: str, column: str) -> bool:
        return column in ROUTINES[row].precisions

    @classmethod
    def is_usual(cls, row: str, column: str) -> bool:
        return row in DEFAULT_ROUTINES and column in BLAS_PRECISIONS

    @classmethod
    def knows(cls, case: Case) -> bool:
        return problem_of(case).is_real

    @classmethod
    def case_with_key(cls, key: str) -> Case | None:
        try:
            return case_of(Problem.parse(key))
        except ValueError:
            return None

    @classmethod
    def validated(cls, case: Case) -> Case:
        problem = problem_of(case)
        if problem.routine not in ROUTINES:
            raise ValueError(f"there is no routine {problem.routine!r:.40}")
        if not all(0 < size <= MAX_SIZE for size in problem.shape):
            raise ValueError(f"the size {format_shape(problem.shape):.80} is outside 1 to {MAX_SIZE}")
        if not problem.is_real:
            raise ValueError(f"{str(problem)!r:.80} is not a precision, a routine, a form and a shape")
        if not (planned := cls.case_with_key(case.key)):
            raise ValueError("the case's name is not a routine, a form and a possible size")
        # A case keeps its key when its shape shrinks. An export has the batch only there.
        whole = problem_of(planned)
        problem = problem._replace(batch=whole.batch)
        if (
            planned.key != case.key
            or whole.series != problem.series
            or any(map(gt, problem.shape, whole.shape))
        ):
            raise ValueError(f"the case's name does not fit its routine, form and size, {problem}")
        return case_of(problem, case.named, max(0, case.calls))._replace(key=case.key)

    def shrunk(self, case: Case, factor: int) -> Case:
        smaller = case_of(problem_of(case).divided(factor))
        return case._replace(details=smaller.details, flops=smaller.flops)

    def why_unsupported(self, case: Case) -> str | None:
        if cause := super().why_unsupported(case):
            return cause
        if not any(self.catalog.first_variants(problem_of(case))):
            return "no variant fits the device's work-group size and local memory"
        return None

    def first_variants(self, case: Case) -> list[str]:
        return list(dict.fromkeys(map(str, self.catalog.first_variants(problem_of(case)))))

    def stand_ins(self, case: Case) -> list[str]:
        return list(map(str, in_smaller_groups(self.device, problem_of(case))))

    def patience(self, case: Case, variants: int) -> int:
        return default_plan.patience(case, self.device, variants)

    def spaces(self, case: Case) -> list["Space"]:
        problem = problem_of(case)
        target, spaces = self.catalog.target(problem.precision), []
        for family in self.catalog.families(problem):
            if default := next(family.first_variants(target, problem), None):
                pinned = tuple(
                    (name, default.parameters[name]) for name in family.idle_parameters(target, problem)
                )
                spaces.append(family_space(family, target, pinned))
        return spaces

    def validate(self, case: Case, variant: str) -> None:
        self.catalog.family(problem_of(case), Variant.parse(variant))

    def may_try(self, case: Case, variant: str) -> bool:
        return family_of(variant) not in self.catalog.switched_off and self.accepts(case, variant)

    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        programs = self.catalog.programs(problem_of(case), Variant.parse(variant))
        return [(program.options, program.source) for program in programs]

    def fingerprints(self, case: Case, variant: str) -> list[str]:
        programs = self.catalog.programs(problem_of(case), Variant.parse(variant))
        return [program.fingerprint(self.device) for program in programs]

    def stamp(self, case: Case) -> Stamp:
        return Stamp(driver=self.device.driver, source=self.catalog.source_stamp(problem_of(case)))

    def has_same_source(self, case: Case, variant: str, stamp: Stamp) -> bool:
        return self.catalog.is_current(problem_of(case), family_of(variant), stamp.source)

    def is_incomplete(self, case: Case, stamp: Stamp) -> bool:
        return self.catalog.is_incomplete(problem_of(case), stamp.source)


def _example(routine: Routine) -> str:
    result = "x" if routine.operation is Operation.SOLVE else "y" if routine.c.is_vector else "c"
    inputs = ", ".join(dict.fromkeys([routine.a.name, routine.b.name]))
    return f"{result} = blas.{routine.name}({inputs})  # NumPy or pyopencl arrays"
