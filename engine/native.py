"""Our own kernel families, as the engine tunes them."""

from functools import lru_cache, reduce
from operator import and_
from typing import TYPE_CHECKING, Any

from tuitune.engine.records import Case, Stamp
from tuitune.engine.tunable import Tunable
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.device import Device
from tuitune.kernels.family import Family, Target, Values, Variant
from tuitune.kernels.precision import PRECISIONS

if TYPE_CHECKING:
    from tuitune.engine.space import Space


class NativeKernels(Tunable):
    bench = "tuitune.engine.opencl.bench:NativeBench"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.catalog = Catalog(device)

    def stamp(self, case: Case) -> Stamp:
        return Stamp(self.device.driver, self.catalog.source_hash(case.problem))

    def why_unsupported(self, case: Case) -> str | None:
        if not self.device.supports(PRECISIONS[case.precision]):
            return "the device has no double precision"
        if not any(self.catalog.starts(case.problem)):
            return "no variant fits the device's work-group size and local memory"
        return None

    def openings(self, case: Case) -> list[str]:
        return list(dict.fromkeys(map(str, self.catalog.starts(case.problem))))

    def spaces(self, case: Case) -> list["Space"]:
        problem, target = case.problem, self.catalog.target(case.precision)
        spaces = []
        for family in self.catalog.families(problem):
            if default := next(family.starts(target, problem), None):
                pinned = tuple(
                    (name, default.parameters[name]) for name in family.idle_parameters(target, problem)
                )
                spaces.append(family_space(family, target, pinned))
        return spaces

    def accepts(self, case: Case, variant: str) -> bool:
        try:
            return bool(self.catalog.family(case.problem, Variant.parse(variant)))
        except ValueError:
            return False

    def shrunk(self, case: Case, factor: int) -> Case:
        problem = case.problem.divided(factor)
        return case._replace(shape=problem.shape, flops=float(problem.flops))

    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        programs = self.catalog.programs(case.problem, Variant.parse(variant))
        return [(program.options, program.source) for program in programs]


@lru_cache(maxsize=64)
def family_space(family: Family, target: Target, pinned: tuple[tuple[str, int], ...] = ()) -> "Space":
    from tuitune.engine.space import Space  # only now, since the app starts sooner without NumPy

    def accepts(columns: dict[str, Any]) -> Any:
        return reduce(and_, (holds for holds, _ in family.constraints(Values(**columns), target)), True)

    return Space(family.name, family.choices(target) | {name: (value,) for name, value in pinned}, accepts)
