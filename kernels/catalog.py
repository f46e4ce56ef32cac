"""Which families serve a problem on a device, and the launches for a call."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from tuitune.kernels import stamps
from tuitune.kernels.choice import Chooser
from tuitune.kernels.level2.gemv import GemvColumns, GemvRows
from tuitune.kernels.level2.symv import Symv
from tuitune.kernels.level3.mma import MatrixUnits
from tuitune.kernels.level3.packed import Packed
from tuitune.kernels.level3.split import Split
from tuitune.kernels.level3.thin import Thin
from tuitune.kernels.level3.tiled import TILED
from tuitune.kernels.level3.trsm import CpuSolver, GpuSolver
from tuitune.kernels.level3.wgmma import WarpGroups
from tuitune.kernels.model.call import Call, dense_call
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Family, Target
from tuitune.kernels.model.launch import Launch, Program, workspace_bytes
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine

# The most promising first.
FAMILIES: list[Family] = [
    Split(),
    MatrixUnits(),
    WarpGroups(),
    Thin(),
    TILED,
    Packed(),
    GpuSolver(Split()),
    GpuSolver(MatrixUnits()),
    GpuSolver(TILED),
    CpuSolver(Packed()),
    GemvRows(),
    GemvColumns(),
    Symv(),
]


class Catalog:
    """The kernels for one device."""

    def __init__(self, device: Device) -> None:
        self.device, self.chooser = device, Chooser(self)
        self.paying_family = lru_cache(1024)(self._paying_family)  # asked again for each winner near a shape
        # Their results are kept, checked and shared as ever.
        self.switched_off = {family.name for family in FAMILIES if os.environ.get(family.switch) == "0"}

    def target(self, precision: str) -> Target:
        return Target(self.device, PRECISIONS[precision])

    def families(self, problem: Problem) -> list[Family]:
        """Those that may be chosen."""
        return [family for family in self._runnable(problem) if family.name not in self.switched_off]

    def _runnable(self, problem: Problem) -> list[Family]:
        if not (serving := [family for family in FAMILIES if family.serves(problem)]):
            raise NotImplementedError(f"no family has launches for {problem.series}")
        target = self.target(problem.precision)
        return [one for one in serving if self.device.supports(target.precision) and one.runs_on(target)]

    def plain_families(self, problem: Problem) -> list[Family]:
        """Those that are not optional."""
        return [family for family in self.families(problem) if not family.switch]

    def _paying_family(self, problem: Problem) -> Family | None:
        """The optional family that should beat the plain ones here, and has room to."""
        target = self.target(problem.precision)
        for family in self.families(problem):
            if family.pays(target, problem):
                for variant in islice(family.first_variants(target, problem), 1):
                    launches = family.launches(variant.values, target, dense_call(problem))
                    if problem.has_room(self.device, workspace_bytes(launches)):
                        return family
        return None

    def family(self, problem: Problem, variant: Variant) -> Family:
        """The variant's family. Raises ValueError, with the cause, unless it accepts the variant.

        Variants come from files, so this stands between every one of them and the compiler.
        """
        for family in self._runnable(problem):
            if family.name == variant.family:
                if cause := family.why_invalid(variant.parameters, self.target(problem.precision)):
                    raise ValueError(cause)
                return family
        raise ValueError(f"this device has no family {variant.family[:40]!r} for {problem}")

    def first_variants(self, problem: Problem) -> Iterator[Variant]:
        """The default, then other likely variants. An optional family and the plain ones both come early."""
        target, plain = self.target(problem.precision), self.plain_variants(problem)
        if paying := self.paying_family(problem):
            optional = paying.first_variants(target, problem)
            yield from chain(islice(optional, 1), islice(plain, 1), optional)
        else:
            yield from islice(plain, 2)
            for family in self.families(problem):
                yield from islice(family.first_variants(target, problem), 1 if family.switch else 0)
        yield from plain

    def plain_variants(self, problem: Problem) -> Iterator[Variant]:
        """The same, of the plain families alone."""
        return self.chooser.variants(problem)

    def default(self, problem: Problem) -> Variant:
        for variant in self.first_variants(problem):
            return variant
        raise ValueError(f"{self.device.name} has no kernel for {problem}")

    def defaults(self, problem: Problem) -> list[Variant]:
        """Each plain family's default. The portable family comes last."""
        target = self.target(problem.precision)
        return [
            first
            for family in self.plain_families(problem)
            for first in islice(family.first_variants(target, problem), 1)
        ]

    def why_passed_over(self, tuned: Problem, problem: Problem, winner: Variant, stamp: str) -> str | None:
        """Why a winner says too little about the use of an optional family for the problem."""
        paying = self.paying_family(problem)
        if switch := self.family(problem, winner).switch:
            if winner.family in self.switched_off:
                return f"{switch}=0 turns its family off"
            if tuned != problem and not paying:
                return f"the family {winner.family} does not pay at this shape"
            if tuned != problem and self.default(tuned) != self.default(problem):
                return "this shape needs other tiles"
        elif paying and self.is_incomplete(problem, stamp):
            return f"it was chosen without the family {paying.name}"
        elif paying and not self.paying_family(tuned):
            return f"the family {paying.name} pays at this shape, and not at that one"
        return None

    def source_stamp(self, problem: Problem) -> str:
        """What a result of today's kernels is stamped with."""
        return stamps.joined(self.families(problem), problem.routine)

    def is_incomplete(self, problem: Problem, stamp: str) -> bool:
        """Whether results with that stamp were found without the family that should win."""
        missing = [
            family.name
            for family in self.families(problem)
            if not stamps.lists(stamp, family) and not stamps.holds(stamp, family, problem.routine)
        ]
        return bool(missing) and any(one.family in missing for one in islice(self.first_variants(problem), 1))

    def met_todays_default(self, problem: Problem, stamp: str) -> bool:
        """Whether a gain with that stamp is over today's default, and not over an earlier one."""
        return set(stamp.split()) >= set(stamps.joined(self.plain_families(problem), problem.routine).split())

    def is_current(self, problem: Problem, family_name: str, stamp: str) -> bool:
        """Whether a family's results with that stamp hold for its kernels as they are today."""
        families = (family for family in self.families(problem) if family.name == family_name)
        return any(stamps.holds(stamp, family, problem.routine) for family in families)

    def one_launch_per_program(self, problem: Problem, variant: Variant) -> list[Launch]:
        """Covers what the problem needs, and what other shapes of its form may need besides."""
        target, call = self.target(problem.precision), dense_call(problem)
        # Large enough for TRSM to multiply, whatever its leaf.
        larger = dense_call(problem._replace(shape=(1024,) * len(problem.shape)))
        launches = [*self.launches(larger, variant), *self.launches(call, variant)]
        sums = Workspace(target.precision).take_like(call.c)
        launches += [combine(target, sums, call.c, slices) for slices in (1, 16, 1024)]
        return list({launch.program: launch for launch in launches}.values())

    def programs(self, problem: Problem, variant: Variant) -> list[Program]:
        return [launch.program for launch in self.one_launch_per_program(problem, variant)]

    def launches(self, call: Call, variant: Variant) -> list[Launch]:
        target = self.target(call.precision)
        if launches := self.family(call.problem, variant).launches(variant.values, target, call):
            return launches
        raise NotImplementedError(f"the family {variant.family} has no launches for {call.routine}")

    def trivial_launches(self, call: Call) -> list[Launch] | None:
        """The launches of a call that multiplies nothing; None for any other."""
        if call.c.rows == 0 or call.c.columns == 0:
            return []
        if call.known_alpha == 0 or call.a.columns == 0:
            return [combine(self.target(call.precision), call.c, call.c, slices=0)]
        return None
