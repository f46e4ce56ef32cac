"""Our own kernel families, as the engine tunes them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from tuitune.engine.libraries.tunable import Tunable, family_space
from tuitune.engine.store.records import Case, Stamp
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant

if TYPE_CHECKING:
    from tuitune.engine.search.space import Space

_CALLS = {
    "gemm": "c = blas.gemm(a, b)",
    "gemv": "y = blas.gemv(a, x)",
    "symv": "y = blas.symv(a, x)",
    "trmm": "c = blas.trmm(a, b)",
    "trsm": "x = blas.trsm(a, b)",
    "syrk": "c = blas.syrk(a)",
    "syr2k": "c = blas.syr2k(a, b)",
}


class BuiltinKernels(Tunable):
    bench = "tuitune.engine.opencl.bench.builtin_bench:BuiltinBench"
    title = "tuitune"
    groups: ClassVar = {name: (name,) for name in ROUTINES}

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.catalog = Catalog(device)

    @classmethod
    def usage(cls, routines: Sequence[str], folder: str | None) -> list[str]:
        calls = [f"{call}  # NumPy or pyopencl arrays" for name, call in _CALLS.items() if name in routines]
        setting = [f"import os; os.environ['TUITUNE_DB'] = {folder!r}"] if folder else []
        return [*setting, "from tuitune import blas", *calls[:1]]

    def stamp(self, case: Case) -> Stamp:
        return Stamp(self.device.driver, self.catalog.source_stamp(case.problem))

    def why_unsupported(self, case: Case) -> str | None:
        if cause := super().why_unsupported(case):
            return cause
        if not any(self.catalog.first_variants(case.problem)):
            return "no variant fits the device's work-group size and local memory"
        return None

    def first_variants(self, case: Case) -> list[str]:
        return list(dict.fromkeys(map(str, self.catalog.first_variants(case.problem))))

    def spaces(self, case: Case) -> list["Space"]:
        problem, target = case.problem, self.catalog.target(case.precision)
        spaces = []
        for family in self.catalog.families(problem):
            if default := next(family.first_variants(target, problem), None):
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
