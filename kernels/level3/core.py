"""Level 3 is one GEMM core, with structure handled on load and store (as in BLIS)."""

from abc import abstractmethod

from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.family import Family, Target, Values
from tuitune.kernels.model.launch import (
    Buffers,
    Launch,
    Mode,
    Program,
    ceil_div,
    mode_of,
    places,
    stack_of,
    widths,
)
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine, slices_to_fill

PRODUCT_FILES = ("model/stack.cl", "level3/product.cl")
MIRROR_BITS = Mode.A_MIRRORED | Mode.B_MIRRORED | Mode.A_HERMITIAN | Mode.B_HERMITIAN
# Every core compiles in these, or some of them, so that plain products pay nothing for the rarer kinds.
RARE_BITS = MIRROR_BITS | Mode.C_HERMITIAN | Mode.STACKED


class Core(Family):
    """The family of every level-3 product on one kind of hardware.

    Every core has the parameters tile_n, tile_k and fill: a product with too few tiles to give
    each compute unit `fill` of them has its sums split.
    """

    routines: tuple[str, ...] = ("gemm", "trmm", "syrk", "syr2k", "symm", "hemm", "herk", "her2k")
    fixed_bits: int = Mode.A_CONJUGATED - 1 | RARE_BITS  # the part of the mode that is compiled in
    launch_parameters: tuple[str, ...] = ("fill",)  # the parameters that are not
    reserved_bytes = 0  # at the start of the workspace
    ptx_step = ""

    @abstractmethod
    def group_size(self, v: Values, target: Target) -> int: ...

    def tiles(self, v: Values, target: Target, m: int, n: int, batch: int = 1) -> int:
        """Of each product in a stack of that many."""
        return ceil_div(m, v.tile_m) * ceil_div(n, v.tile_n)

    def work_groups(self, v: Values, target: Target, tiles: int) -> int:
        """Fewer than the tiles, for a kernel whose work-groups each take one after another."""
        return tiles

    def stores_unfinished_sums(self, v: Values, k: int) -> bool:
        """Whether the kernel keeps sums of that length in C on the way. A narrow C would round them."""
        return False

    def slices(self, v: Values, target: Target, fill: int, tiles: int, k: int) -> int:
        return slices_to_fill(target, fill, tiles, k, shortest=max(64, 2 * v.tile_k))

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        m, n, _ = problem.extents
        plenty = problem.batch * m * n >= 2**16 * target.device.compute_units
        return ("fill",) if plenty or problem.definition.is_triangular else ()

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        routine, a, b, c = call.definition, call.a, call.b, call.c
        match routine.operation:
            case Operation.PRODUCT if routine.is_triangular:
                return (
                    self._in_place(v, target, a, c) if b == c else self.multiply(v, target, a, b, c, beta=0)
                )
            case Operation.PRODUCT:
                return self.multiply(v, target, a, b, c)
            case Operation.RANK_UPDATE if routine.has_one_input:
                return self.multiply(v, target, a, _turned(a, c.symmetry), c)
            case Operation.RANK_UPDATE:
                first = self.multiply(v, target, a, _turned(b, c.symmetry), c)
                again = c._replace(conjugated=c.symmetry == "H")  # which conjugates alpha
                return first + self.multiply(v, target, b, _turned(a, c.symmetry), again, beta=1)
        raise NotImplementedError(f"the family {self.name} has no launches for {call.routine}")

    def _in_place(self, v: Values, target: Target, a: Matrix, c: Matrix) -> list[Launch]:
        """From a copy, since other work-groups would still be reading what one overwrites."""
        copy = Workspace(target.precision, self.reserved_bytes).take_like(c)
        return [combine(target, c, copy, alpha=1, beta=0), *self.multiply(v, target, a, copy, c, beta=0)]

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
        """c = alpha a b + beta c."""
        a, b, c = oriented(a, b, c)
        tiles, k = c.batch * self.tiles(v, target, c.rows, c.columns, c.batch), a.columns
        busy = ceil_div(tiles, 2) if c.triangle else tiles
        slices = 1 if has_zeros(a, b) else self.slices(v, target, v.fill, busy, k)
        if slices == 1 and not (target.precision.is_narrow and self.stores_unfinished_sums(v, k)):
            return [self.product(v, target, a, b, c)._replace(alpha=alpha, beta=beta)]
        partial_sums = Workspace(target.precision, self.reserved_bytes, a, b, c).take_like(c, slices)
        return [
            self.product(v, target, a, b, partial_sums, slices)._replace(alpha=1, beta=0),
            combine(target, partial_sums, c, slices, alpha, beta),
        ]

    def product(self, v: Values, target: Target, a: Matrix, b: Matrix, c: Matrix, slices: int = 1) -> Launch:
        """The kernel's own launch, for a `c` whose rows are contiguous. Slices go to consecutive matrices."""
        tiles, group_size = self.tiles(v, target, c.rows, c.columns, c.batch), self.group_size(v, target)
        arguments = product_arguments(a, b, c, tiles)
        macros = {
            name: getattr(v, name) for name in self.choices(target) if name not in self.launch_parameters
        }
        macros |= (
            {"group": group_size}
            | self.mode_macros(arguments["mode"])
            | widths(target.precision, a.wide, c.wide)
        )
        return Launch(
            program=Program.of("multiply", self.files, *target, macros, self.ptx_step),
            groups=(self.work_groups(v, target, c.batch * tiles), slices),
            group_size=group_size,
            arguments=arguments,
            buffers=Buffers(a=a.slot, b=b.slot, c=c.slot),
        )

    def mode_macros(self, mode: int) -> dict[str, int]:
        return {"fixed_bits": self.fixed_bits, "fixed_mode": mode & self.fixed_bits}


def product_arguments(a: Matrix, b: Matrix, c: Matrix, tiles: int) -> dict[str, int]:
    """`Product` of product.cl, with so many tiles in each member."""
    sizes = {"m": c.rows, "n": c.columns, "k": a.columns, "mode": mode_of(A=a, B=b, C=c)}
    return sizes | places(a=a, b=b, c=c) | stack_of(tiles, a, b, c)


def oriented(a: Matrix, b: Matrix, c: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The same product as the kernels take it: with C's rows, and a mirrored factor's terms, contiguous."""
    if c.transposed:
        a, b, c = b.T, a.T, c.T
    if a.symmetry and a.transposed:
        a = _turned(a, a.symmetry)
    if b.symmetry and not b.transposed:
        b = _turned(b, b.symmetry)
    return a, b, c


def has_zeros(a: Matrix, b: Matrix) -> bool:
    """Whether a factor is triangular, so that the sums differ in length."""
    return bool((a.triangle and not a.symmetry) or (b.triangle and not b.symmetry))


def _turned(matrix: Matrix, symmetry: str) -> Matrix:
    """Under the operation that leaves a matrix of that symmetry as it is."""
    return matrix.H if symmetry == "H" else matrix.T
