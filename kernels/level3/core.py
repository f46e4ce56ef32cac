"""Level 3 is one GEMM core, with structure handled on load and store (as in BLIS)."""

from abc import abstractmethod

from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.family import Family, Target, Values
from tuitune.kernels.model.launch import Buffers, Launch, Mode, Program, ceil_div, mode_of, places
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine, slices_to_fill


class Core(Family):
    """The family of GEMM, TRMM, SYRK and SYR2K on one kind of hardware.

    Every core has the parameters tile_n, tile_k and fill: a product with too few tiles to give
    each compute unit `fill` of them has its sums split.
    """

    routines: tuple[str, ...] = ("gemm", "trmm", "syrk", "syr2k")
    fixed_bits = Mode.A_CONJUGATED - 1  # the part of the mode that is compiled in
    launch_parameters: tuple[str, ...] = ("fill",)  # the parameters that are not
    reserved_bytes = 0  # at the start of the workspace

    @abstractmethod
    def group_size(self, v: Values, target: Target) -> int: ...

    def tiles(self, v: Values, target: Target, m: int, n: int) -> int:
        return ceil_div(m, v.tile_m) * ceil_div(n, v.tile_n)

    def slices(self, v: Values, target: Target, fill: int, tiles: int, k: int) -> int:
        return slices_to_fill(target, fill, tiles, k, shortest=max(64, 2 * v.tile_k))

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        m, n, _ = problem.extents
        plenty = m * n >= 2**16 * target.device.compute_units
        return ("fill",) if plenty or problem.definition.is_triangular else ()

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        a, b, c = call.a, call.b, call.c
        match call.routine:
            case "gemm":
                return self.multiply(v, target, a, b, c)
            case "syrk":
                return self.multiply(v, target, a, a.T, c)
            case "syr2k":
                return self.multiply(v, target, a, b.T, c) + self.multiply(v, target, b, a.T, c, beta=1)
            case "trmm":
                return (
                    self._in_place(v, target, a, c) if b == c else self.multiply(v, target, a, b, c, beta=0)
                )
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
        if c.transposed:
            a, b, c = b.T, a.T, c.T
        tiles, k = self.tiles(v, target, c.rows, c.columns), a.columns
        busy = ceil_div(tiles, 2) if c.triangle else tiles
        slices = 1 if a.triangle or b.triangle else self.slices(v, target, v.fill, busy, k)
        if slices == 1:
            return [self.product(v, target, a, b, c)._replace(alpha=alpha, beta=beta)]
        partial_sums = Workspace(target.precision, self.reserved_bytes, a, b, c).take_like(c, slices)
        return [
            self.product(v, target, a, b, partial_sums, slices)._replace(alpha=1, beta=0),
            combine(target, partial_sums, c, slices, alpha, beta),
        ]

    def product(self, v: Values, target: Target, a: Matrix, b: Matrix, c: Matrix, slices: int = 1) -> Launch:
        """The kernel's own launch, for a `c` whose rows are contiguous. Slices go to consecutive matrices."""
        m, n, k = c.rows, c.columns, a.columns
        mode, group_size = mode_of(A=a, B=b, C=c), self.group_size(v, target)
        macros = {
            name: getattr(v, name) for name in self.choices(target) if name not in self.launch_parameters
        }
        macros |= {"group": group_size, "fixed_bits": self.fixed_bits, "fixed_mode": mode & self.fixed_bits}
        return Launch(
            program=Program.of("multiply", self.files, *target, macros),
            groups=(self.tiles(v, target, m, n), slices),
            group_size=group_size,
            arguments={"m": m, "n": n, "k": k, "mode": mode} | places(a=a, b=b, c=c),
            buffers=Buffers(a=a.slot, b=b.slot, c=c.slot),
        )
