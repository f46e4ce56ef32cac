"""TRSM: recursive GEMM around leaves that substitute, so it is as accurate as substitution."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from tuitune.kernels.level3.core import Core
from tuitune.kernels.level3.packed import vector_registers
from tuitune.kernels.level3.tiles import REGISTERS_PER_GROUP, REGISTERS_PER_ITEM, guess_registers
from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.family import Choices, Constraints, Family, Target, Values, powers, settings
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, mode_of
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Option
from tuitune.kernels.steps.combine import combine

_LEAF_NAMES = "leaf leaf_rows leaf_lanes leaf_each"
Subtract = Callable[[Matrix, Matrix, Matrix], list[Launch]]  # c = c - a b


class Solver(Family):
    """A core with parameters of its own, since its products are not GEMM's, and a leaf."""

    routines = ("trsm",)
    leaf_file: str
    leaf_specimen: Mapping[str, int]

    def __init__(self, core: Core) -> None:
        self.core, self.name = core, core.name
        self.switch, self.has_narrow_range = core.switch, core.has_narrow_range
        self.specimen = {**core.specimen, **self.leaf_specimen}
        self.files = (*core.files, "level3/substitution.cl", self.leaf_file)

    @abstractmethod
    def leaf_choices(self) -> Choices: ...

    @abstractmethod
    def leaf_constraints(self, v: Values, target: Target) -> Constraints: ...

    @abstractmethod
    def leaf_guesses(self, target: Target, systems: int) -> Iterator[dict[str, int]]: ...

    @abstractmethod
    def leaf_grid(self, v: Values, target: Target, systems: int) -> tuple[tuple[int, int], int]:
        """The work-groups, and the items in each."""

    def runs_on(self, target: Target) -> bool:
        return self.core.runs_on(target)

    def pays(self, target: Target, problem: Problem) -> bool:
        return self.core.pays(target, problem)

    def choices(self, target: Target) -> Choices:
        return self.core.choices(target) | self.leaf_choices()

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield from self.core.constraints(v, target)
        yield from self.leaf_constraints(v, target)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        systems = problem.shape[1 if problem.letter(Option.SIDE) == "L" else 0]
        leaves = [
            leaf
            for leaf in self.leaf_guesses(target, systems)
            if all(holds for holds, _ in self.leaf_constraints(Values(**leaf), target))
        ]
        for rank, core in enumerate(self.core.first_variants(target, problem)):
            for leaf in leaves[: 1 if rank else 2]:
                yield core.parameters | leaf

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        return self.solve(v, target, call, partial(self.core.multiply, v, target, alpha=-1, beta=1))

    def solve(self, v: Values, target: Target, call: Call, subtract: Subtract) -> list[Launch]:
        ready = call.b == call.c and call.known_alpha == 1
        start = [] if ready else [combine(target, call.b, call.c, beta=0)]
        macros = {name: getattr(v, name) for name in self.leaf_choices()}
        leaf = Program.of("substitute", ("level3/substitution.cl", self.leaf_file), *target, macros)
        return start + self._solve(v, target, leaf, call.a, call.c, subtract)

    def _solve(
        self, v: Values, target: Target, leaf: Program, t: Matrix, x: Matrix, subtract: Subtract
    ) -> list[Launch]:
        if t.rows <= v.leaf:
            return [self._substitute(v, target, leaf, t, x)]
        middle = ceil_div(t.rows, 2 * v.leaf) * v.leaf
        first, second, systems = range(middle), range(middle, t.rows), range(x.columns)
        if t.triangle == "U":
            first, second = second, first
        known, rest = x.block(first, systems), x.block(second, systems)
        return [
            *self._solve(v, target, leaf, t.block(first, first), known, subtract),
            *subtract(t.block(second, first), known, rest),
            *self._solve(v, target, leaf, t.block(second, second), rest, subtract),
        ]

    def _substitute(self, v: Values, target: Target, leaf: Program, t: Matrix, x: Matrix) -> Launch:
        (t_down, t_across), (x_down, x_across) = t.strides, x.strides
        last, sign = (t.rows - 1, -1) if t.triangle == "U" else (0, 1)
        groups, group_size = self.leaf_grid(v, target, x.columns)
        return Launch(
            program=leaf,
            groups=groups,
            group_size=group_size,
            arguments={
                "order": t.rows,
                "systems": x.columns,
                "mode": mode_of(A=t),
                "t.offset": t.offset + last * (t_down + t_across),
                "t.down": sign * t_down,
                "t.across": sign * t_across,
                "x.offset": x.offset + last * x_down,
                "x.down": sign * x_down,
                "x.across": x_across,
            },
            buffers=Buffers(a=t.slot, b=t.slot, c=x.slot),
        )


class GpuSolver(Solver):
    leaf_file = "level3/leaf_gpu.cl"
    leaf_specimen = settings(_LEAF_NAMES, 256, 8, 8, 2)

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        return self.core.idle_parameters(target, problem)

    def leaf_choices(self) -> Choices:
        return {
            "leaf": powers(32, 512),
            "leaf_rows": (4, 8),
            "leaf_lanes": powers(4, 32),
            "leaf_each": (1, 2, 4),
        }

    def leaf_constraints(self, v: Values, target: Target) -> Constraints:
        group = v.leaf // v.leaf_rows * v.leaf_lanes
        yield group >= 32, "the leaf's work-group must fill a warp"
        local_elements = (3 * v.leaf_rows + 1) * v.leaf + 2 * v.leaf_rows * v.leaf_each * v.leaf_lanes
        yield from target.fits(group, local_elements * target.precision.bytes)
        registers = _leaf_registers(v, target) + 32
        fits = (registers <= REGISTERS_PER_ITEM) & (registers * group <= REGISTERS_PER_GROUP)
        yield fits, "the leaf's registers must fit"

    def leaf_guesses(self, target: Target, systems: int) -> Iterator[dict[str, int]]:
        # Several systems to an item save local-memory traffic, once there are groups enough.
        per_unit = systems // max(1, target.device.compute_units)
        most = 1 if per_unit < 12 else 2 if per_unit < 24 else 4
        for leaf, rows in ((256, 8), (128, 4), (128, 8), (64, 4), (32, 4)):
            guesses = (settings(_LEAF_NAMES, leaf, rows, 8, each) for each in reversed(powers(1, most)))
            # A leaf needs some ten registers more for its addresses than a core does.
            room = guess_registers(target) - 10
            yield from islice((one for one in guesses if _leaf_registers(Values(**one), target) <= room), 1)

    def leaf_grid(self, v: Values, target: Target, systems: int) -> tuple[tuple[int, int], int]:
        return (ceil_div(systems, v.leaf_lanes * v.leaf_each), 1), v.leaf // v.leaf_rows * v.leaf_lanes


def _leaf_registers(v: Values, target: Target) -> Any:
    return (v.leaf_rows * (2 * v.leaf_each + 1) + v.leaf_rows**2 // v.leaf_lanes) * target.words


class CpuSolver(Solver):
    leaf_file = "level3/leaf_cpu.cl"
    leaf_specimen = settings("leaf leaf_rows leaf_vectors", 192, 4, 2)

    def leaf_choices(self) -> Choices:
        return {"leaf": (24, 48, 96, 192), "leaf_rows": (2, 3, 4, 6), "leaf_vectors": (1, 2, 3, 4)}

    def leaf_constraints(self, v: Values, target: Target) -> Constraints:
        sums = v.leaf_rows * v.leaf_vectors
        needed = sums + (v.leaf_vectors + 1) * target.precision.parts
        yield (sums >= 6) & (needed <= vector_registers(target)), "the leaf must use, and fit, the registers"
        yield from target.fits(1, v.leaf * (v.leaf + v.leaf_vectors * target.vector) * target.precision.bytes)

    def leaf_guesses(self, target: Target, systems: int) -> Iterator[dict[str, int]]:
        for leaf in (96, 48, 24):
            yield {"leaf": leaf, "leaf_rows": 4, "leaf_vectors": 2}

    def leaf_grid(self, v: Values, target: Target, systems: int) -> tuple[tuple[int, int], int]:
        return (1, min(max(1, target.device.compute_units), ceil_div(systems, 64))), 1
