"""Which families serve a problem on a device, and the launches for a call."""

from tuitune.kernels.call import Call
from tuitune.kernels.combine import combine
from tuitune.kernels.device import Device
from tuitune.kernels.family import Family, Target, Variant
from tuitune.kernels.gemv import GemvColumns, GemvRows
from tuitune.kernels.launch import Launch
from tuitune.kernels.mma import MatrixUnits
from tuitune.kernels.packed import Packed
from tuitune.kernels.precision import PRECISIONS
from tuitune.kernels.problem import Problem
from tuitune.kernels.symv import Symv
from tuitune.kernels.tiled import Tiled
from tuitune.kernels.trsm import CpuSolver, GpuSolver

# The most promising first.
_CORES = (MatrixUnits(), Tiled(), Packed())
_SOLVERS = (GpuSolver(MatrixUnits()), GpuSolver(Tiled()), CpuSolver(Packed()))
_LEVEL_2 = {"N": GemvRows(), "T": GemvColumns(), "L": Symv(), "U": Symv()}


class Catalog:
    """The kernels for one device."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def target(self, precision: str) -> Target:
        return Target(self.device, PRECISIONS[precision])

    def families(self, problem: Problem) -> list[Family]:
        target = self.target(problem.precision)
        if not self.device.supports(target.precision):
            return []
        candidates: tuple[Family, ...] = _SOLVERS if problem.routine == "trsm" else _CORES
        if problem.routine in ("gemv", "symv"):
            candidates = (_LEVEL_2[problem.form],)
        return [family for family in candidates if family.runs_on(target)]

    def family(self, problem: Problem, variant: Variant) -> Family:
        """The variant's family. Raises ValueError, with the cause, unless it accepts the variant.

        Variants come from files, so this stands between every one of them and the compiler.
        """
        for family in self.families(problem):
            if family.name == variant.family:
                if cause := family.why_invalid(variant.parameters, self.target(problem.precision)):
                    raise ValueError(cause)
                return family
        raise ValueError(f"this device has no family {variant.family[:40]!r} for {problem}")

    def defaults(self, problem: Problem) -> list[Variant]:
        """The default of each family that has one for this device. The first is the default."""
        target = self.target(problem.precision)
        firsts = (next(family.starts(target, problem), None) for family in self.families(problem))
        return [variant for variant in firsts if variant]

    def launches(self, call: Call, variant: Variant) -> list[Launch]:
        target = self.target(call.precision)
        return self.family(call.problem, variant).launches(variant.values, target, call)

    def trivial_launches(self, call: Call) -> list[Launch] | None:
        """The launches of a call that multiplies nothing; None for any other."""
        if call.c.rows == 0 or call.c.columns == 0:
            return []
        if call.known_alpha == 0 or call.a.columns == 0:
            return [combine(self.target(call.precision), call.c, call.c, slices=0)]
        return None
