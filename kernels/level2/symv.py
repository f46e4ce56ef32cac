"""SYMV and HEMV, and TRMV as half of them, reading each element of the triangle once: see symv.cl."""

from collections.abc import Iterator

from tuitune.kernels.model.call import Call
from tuitune.kernels.model.family import Choices, Constraints, Family, Target, Values, powers, settings
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, mode_of, places
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine


class Symv(Family):
    name = "bands"
    routines = ("symv", "hemv")
    specimen = settings("group band rows vectors", 64, 64, 8, 1)
    files = ("level2/level2.cl", "level2/symv.cl")

    def runs_on(self, target: Target) -> bool:
        return True

    def choices(self, target: Target) -> Choices:
        if target.device.is_cpu:
            return {"group": (1,), "band": powers(32, 512), "rows": (2, 4, 8), "vectors": powers(32, 1024)}
        return {
            "group": powers(32, 256),
            "band": powers(16, 256),
            "rows": powers(2, 16),
            "vectors": (1, 2, 4),
        }

    def constraints(self, v: Values, target: Target) -> Constraints:
        if target.device.is_cpu:
            return
        yield v.rows * v.vectors <= 16, "the loads of a step must fit the registers"
        team = v.group // v.rows
        local_elements = 2 * v.rows * (v.group + team % 32) + v.band * (team + 1)
        yield from target.fits(v.group, local_elements * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        (n,) = problem.shape
        if target.device.is_cpu:
            band = 256 if n > 2048 else 64 if n > 512 else 32
            rows = [(1, band, 8, 512), (1, band, 4, 256), (1, 2 * band, 4, 512)]
        else:
            band = 64 if n > 2048 else 16
            rows = [
                (64, band, 8, 1),
                (128, band, 8, 1),
                (128, 2 * band, 8, 1),
                (64, 2 * band, 8, 1),
                (64, band, 4, 2),
                (32, 16, 4, 1),
            ]
        for values in rows:
            yield settings("group band rows vectors", *values)

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        a, x, y = call.a.stored, call.b, call.c
        n, is_hermitian = a.rows, a.symmetry == "H"
        if is_hermitian:  # its transpose is its conjugate
            a = a._replace(conjugated=a.conjugated != call.a.transposed)
        macros = vars(v) | {
            "is_hermitian": is_hermitian,
            "row_sums": bool(a.symmetry) or not call.a.transposed,
            "column_sums": bool(a.symmetry) or call.a.transposed,
        }
        bands, strips = ceil_div(n, v.band), ceil_div(n, v.group * v.vectors * target.vector)
        sums = Workspace(target.precision).take_like(y, bands + strips)
        partial = Launch(
            program=Program.of("symv", self.files, *target, macros),
            groups=(bands * strips, 1),
            group_size=v.group,
            arguments={"m": n, "n": n, "mode": mode_of(A=a._replace(symmetry=""))} | places(a=a, x=x, y=sums),
            buffers=Buffers(a=a.slot, b=x.slot, c=sums.slot),
        )
        return [partial, combine(target, sums, y, bands + strips)]
