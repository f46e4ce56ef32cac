"""What the GPU cores share: the rules of tiles.cl, dealing out the tiles, and ranking the guesses."""

import heapq
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from tuitune.kernels.level3.core import Core, oriented
from tuitune.kernels.level3.cost import Product, Tiling, Timer
from tuitune.kernels.model.call import Matrix, dense_call
from tuitune.kernels.model.family import Choices, Constraints, Estimate, Target, Values
from tuitune.kernels.model.launch import Launch, ceil_div
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation
from tuitune.kernels.model.variant import Variant

# Beyond either, a GPU compiler spills registers, at up to 70 times the cost. An item may have
# 255, but our estimates leave out what the compiler keeps for itself.
REGISTERS_PER_ITEM = 232
REGISTERS_PER_GROUP = 65536

# The registers that a guess may keep its data in: more would spill, by tests/benchmarks/spills.py.
# Intel's limit serves for every GPU but NVIDIA's and AMD's.
_GUESS_REGISTERS = {"nvidia": REGISTERS_PER_ITEM, "amd": 120, "radeon": 120}
_INTEL_REGISTERS = 66

TILE_SIZES = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256)
EDGE_CHOICES: Choices = {"ragged": (0, 1), "unaligned": (0, 1, 2, 3)}
SCHEDULE_CHOICES: Choices = {"fill": (0, 1, 2, 3, 4, 6, 8), "balance": (0, 1)}

# Pairs of fill and balance. Of those that come to the same launches, the first is taken.
_SCHEDULES = (1, 0), (0, 0), (2, 0), (3, 0), (4, 0), (8, 0), (1, 1), (2, 1), (3, 1), (4, 1)


class GpuCore(Core):
    """A core that gives each work-group a tile of C.

    `fill` work-groups on each compute unit make a wave. With `balance`, the rows or columns of tiles that
    would make a poor last wave are a product of their own, which has its sums split to fill one.
    """

    launch_parameters = tuple(SCHEDULE_CHOICES)

    @abstractmethod
    def kernels(self, target: Target) -> Iterable[dict[str, int]]:
        """Good values for all but the edge and schedule parameters. One must suit any device."""

    @abstractmethod
    def registers(self, v: Values, target: Target) -> Any:
        """Those that an item's sums and operands fill. Its addresses and counters take more."""

    @abstractmethod
    def tiling(self, v: Values, target: Target) -> Tiling: ...

    def runs_on(self, target: Target) -> bool:
        return not target.device.is_cpu

    def products(self, target: Target, problem: Problem) -> tuple[Product, ...]:
        """What a problem's time is judged by, on dense operands."""
        return _products(target, problem)

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        """The edge parameters do change something, but the shape says what they should be."""
        edges = tuple(name for name in EDGE_CHOICES if name in self.choices(target))
        return edges + (self.launch_parameters if self.products(target, problem)[0].half_sums else ())

    def multiply(
        self,
        v: Values,
        target: Target,
        a: Matrix,
        b: Matrix,
        c: Matrix,
        alpha: int | None = None,
        beta: int | None = None,
    ) -> list[Launch]:
        a, b, c = oriented(a, b, c)
        whole = super().multiply
        may_cut = v.balance and _may_be_cut(a, b, c)
        if not may_cut or not (cut := _whole_waves(v, target, v.fill, c.rows, c.columns)):
            return whole(v, target, a, b, c, alpha, beta)
        (m, n), rows, columns, terms = cut, range(c.rows), range(c.columns), range(a.columns)
        rest = (rows[m:], columns) if m < c.rows else (rows, columns[n:])
        return [
            launch
            for i, j in ((rows[:m], columns[:n]), rest)
            for launch in whole(v, target, a.block(i, terms), b.block(terms, j), c.block(i, j), alpha, beta)
        ]

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        if quickest := _quickest(self, target, problem):
            yield dict(quickest)
            yield from islice(self.ranked(target, problem), 1, None)

    def ranked(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        """The quickest first. Most are never asked for, so each starts as a mere bound on its time."""
        products = self.products(target, problem)
        odd_a, odd_b, _ = products[0].unaligned(target.vector)
        kernels = _valid_kernels(self, target, odd_a + 2 * odd_b)
        timers = [[Timer(target.device, tiling, product) for product in products] for _, tiling in kernels]
        queue: list[tuple[float, int, dict[str, int]]] = [
            (sum(map(Timer.at_least, own, (_busy_tiles(v, product) for product in products))), index, {})
            for index, ((v, _), own) in enumerate(zip(kernels, timers, strict=True))
        ]
        heapq.heapify(queue)
        while queue:
            _, index, guess = heapq.heappop(queue)
            if guess:
                yield guess
            else:
                v = kernels[index][0]
                time, schedule = self._best_schedule(v, target, products, timers[index], _SCHEDULES)
                heapq.heappush(queue, (time, index, vars(v) | schedule))

    def estimate(self, variant: Variant, target: Target, problem: Problem, refit: bool = False) -> Estimate:
        v, products = variant.values, self.products(target, problem)
        tiling = self.tiling(v, target)
        timers = [Timer(target.device, tiling, product) for product in products]
        schedules = (v.fill, v.balance), *(_SCHEDULES if refit else ())
        time, schedule = self._best_schedule(v, target, products, timers, schedules)
        return Estimate(time * 1e-9, Variant.of(self.name, vars(v) | schedule))

    def _best_schedule(
        self,
        v: Values,
        target: Target,
        products: tuple[Product, ...],
        timers: list[Timer],
        schedules: Iterable[tuple[int, int]],
    ) -> tuple[float, dict[str, int]]:
        busy, best, seen = [_busy_tiles(v, product) for product in products], (math.inf, 0, 0), []
        for fill, balance in schedules:
            grids = [
                self._grids(v, target, *pair, fill, balance) for pair in zip(products, busy, strict=True)
            ]
            if grids not in seen:
                seen.append(grids)
                if (time := sum(map(Timer.total, timers, grids))) < best[0]:
                    best = time, fill, balance
        return best[0], {"fill": best[1], "balance": best[2]}

    def _grids(
        self, v: Values, target: Target, product: Product, tiles: int, fill: int, balance: int
    ) -> list[tuple[int, int]]:
        """The tiles and slices of the launches that `multiply` would make."""
        if product.half_sums:
            return [(tiles, 1)]
        if balance and product.may_be_cut and (cut := _whole_waves(v, target, fill, *product[:2])):
            first = self.tiles(v, target, *cut)
            return [
                (count, self.slices(v, target, fill, count, product.k)) for count in (first, tiles - first)
            ]
        return [(tiles, self.slices(v, target, fill, tiles, product.k))]


def tile_constraints(v: Values, target: Target, group: Any, registers: Any) -> Constraints:
    for extent in (v.tile_m, v.tile_n, v.tile_k):
        yield extent <= group * target.vector, "the group must load whole rows of a tile"
    yield from register_constraints(group, registers)


def register_constraints(group: Any, registers: Any) -> Constraints:
    yield registers <= REGISTERS_PER_ITEM, "an item's registers must fit"
    yield registers * group <= REGISTERS_PER_GROUP, "the group's registers must fit"


def guess_registers(target: Target) -> int:
    names = f"{target.device.platform} {target.device.name}".lower()
    return next((count for maker, count in _GUESS_REGISTERS.items() if maker in names), _INTEL_REGISTERS)


def team_sums_bytes(v: Values, target: Target) -> Any:
    """Of local memory, for add_up_teams in results.cl."""
    return v.teams * (v.tile_m * v.tile_n + target.vector) * target.scalar_bytes


def scalar_loads(v: Values) -> tuple[bool, bool]:
    return bool(v.unaligned & 1), bool(v.unaligned & 2)


def _may_be_cut(a: Matrix, b: Matrix, c: Matrix) -> bool:
    return not (a.triangle or b.triangle or c.triangle or c.stack)


def _whole_waves(v: Values, target: Target, fill: int, m: int, n: int) -> tuple[int, int] | None:
    """The rows and columns of C's largest part that takes whole waves, if at most half a wave is left."""
    wave = fill * target.device.compute_units
    down, across = ceil_div(m, v.tile_m), ceil_div(n, v.tile_n)
    if not wave or (whole := down * across // wave * wave) == 0:
        return None
    rows, columns = whole // across, whole // down
    taken = max(rows * across, columns * down)
    if not taken or not 0 < down * across - taken <= wave // 2:
        return None
    return (rows * v.tile_m, n) if taken == rows * across else (m, columns * v.tile_n)


def _busy_tiles(v: Values, product: Product) -> int:
    down, across = ceil_div(product.m, v.tile_m), ceil_div(product.n, v.tile_n)
    return (
        ceil_div(down * across + max(down, across), 2)
        if product.half_output
        else product.batch * down * across
    )


@lru_cache(maxsize=256)
def _quickest(core: GpuCore, target: Target, problem: Problem) -> dict[str, int] | None:
    """Both the choice of a default and an optional family that competes with it ask for this."""
    return next(core.ranked(target, problem), None)


@lru_cache(maxsize=256)
def _valid_kernels(core: GpuCore, target: Target, unaligned: int) -> list[tuple[Values, Tiling]]:
    fixed = {"fill": 1, "balance": 0}
    fixed |= {"ragged": 1, "unaligned": unaligned} if "ragged" in core.choices(target) else {}
    guesses = (kernel | fixed for kernel in core.kernels(target))
    valid = [Values(**guess) for guess in guesses if not core.why_invalid(guess, target)]
    return [
        (v, core.tiling(v, target)) for v in valid if core.registers(v, target) <= guess_registers(target)
    ]


@lru_cache(maxsize=256)
def _products(target: Target, problem: Problem) -> tuple[Product, ...]:
    call, routine = dense_call(problem), problem.definition
    a, b, c = oriented(call.a, call.b.T if routine.is_rank_update else call.b, call.c)
    sizes = c.rows, c.columns, a.columns, target.precision.bytes
    product = Product(*sizes, (not a.transposed, b.transposed), (a.ld, b.ld, c.ld), batch=c.batch)
    if routine.operation is not Operation.SOLVE:
        product = product._replace(half_output=bool(c.triangle), half_sums=routine.is_triangular)
        return (product._replace(may_be_cut=_may_be_cut(a, b, c)),)
    # A solve halves its triangle again and again. The smaller its products, the more there are.
    (m, n, k), from_left = product[:3], bool(a.triangle)
    halves = ((ceil_div(k, 2 * count), count) for count in (1, 2, 4))
    return tuple(
        product._replace(m=size if from_left else m, n=n if from_left else size, k=size, repeats=count)
        for size, count in halves
    )
