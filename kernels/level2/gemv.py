"""GEMV: dot products along the stored rows (form N), or a sum of scaled rows (form T)."""

from abc import abstractmethod
from collections.abc import Iterator

from tuitune.kernels.model.call import Call
from tuitune.kernels.model.family import Choices, Constraints, Family, Target, Values, powers, settings
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, mode_of, places
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine, slices_to_fill

_NAMES = "group lanes rows vectors fill"


class Gemv(Family):
    routines = ("gemv",)
    specimen = settings(_NAMES, 128, 32, 2, 2, 4)
    form: str

    def serves(self, problem: Problem) -> bool:
        return super().serves(problem) and problem.form == self.form

    @abstractmethod
    def coverage(self, v: Values, target: Target) -> tuple[int, int]:
        """The outputs of one work-group, and the terms that it adds to each in one step."""

    def runs_on(self, target: Target) -> bool:
        return True

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        a, x, y = call.a, call.b, call.c
        outputs, step = self.coverage(v, target)
        groups = ceil_div(y.rows, outputs)
        # A slice must outweigh the second launch that it brings.
        shortest = max(4 * step, ceil_div(2**18 if target.device.is_cpu else 2**14, min(outputs, y.rows)))
        slices = slices_to_fill(target, v.fill, groups, x.rows, shortest)
        to = Workspace(target.precision).take_like(y, slices) if slices > 1 else y
        macros = {name: value for name, value in vars(v).items() if name != "fill"}
        sizes = {"m": a.stored.rows, "n": a.stored.columns, "mode": mode_of(A=a)}
        launch = Launch(
            program=Program.of("gemv", self.files, *target, macros),
            groups=(groups, slices),
            group_size=v.group,
            arguments=sizes | places(a=a, x=x, y=to),
            buffers=Buffers(a=a.slot, b=x.slot, c=to.slot),
        )
        return [launch] if slices == 1 else [launch._replace(alpha=1, beta=0), combine(target, to, y, slices)]


class GemvRows(Gemv):
    name, form = "rows", "N"
    files = ("level2/level2.cl", "level2/gemv_rows.cl")

    def choices(self, target: Target) -> Choices:
        if target.device.is_cpu:
            rows = (1, 2, 3, 4, 6, 8, 12)
            return {"group": (1,), "lanes": (1,), "rows": rows, "vectors": powers(1, 8), "fill": (1,)}
        lanes, small = powers(4, 512), powers(1, 8)
        return {"group": powers(32, 512), "lanes": lanes, "rows": small, "vectors": small, "fill": (1, 4)}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield v.lanes <= v.group, "a row's lanes must fit the work-group"
        yield v.rows * v.vectors <= 16, "the loads of a step must fit the registers"
        yield from target.fits(v.group, v.rows * v.group * target.precision.bytes)

    def coverage(self, v: Values, target: Target) -> tuple[int, int]:
        return v.group // v.lanes * v.rows, v.lanes * v.vectors * target.vector

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        if target.device.is_cpu:
            for rows, vectors in ((4, 2), (8, 1), (6, 2)):
                yield settings(_NAMES, 1, 1, rows, vectors, 1)
            return
        per_row = problem.shape[1] // target.vector
        for group, rows, vectors in ((128, 1, 4), (256, 2, 2), (128, 4, 2), (64, 2, 2), (32, 1, 1)):
            lanes = max(powers(4, min(group, max(4, per_row // (2 * vectors)))))
            yield settings(_NAMES, group, lanes, rows, vectors, 4)


class GemvColumns(Gemv):
    name, form = "columns", "T"
    files = ("level2/level2.cl", "level2/gemv_columns.cl")

    def choices(self, target: Target) -> Choices:
        if target.device.is_cpu:
            rows = (2, 3, 4, 6, 8, 12)
            return {"group": (1,), "lanes": (1,), "rows": rows, "vectors": powers(16, 1024), "fill": (1, 2)}
        sizes = {"group": powers(32, 1024), "lanes": powers(4, 256)}
        return sizes | {"rows": powers(1, 16), "vectors": (1, 2, 4), "fill": powers(1, 16)}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield v.lanes <= v.group, "a row's lanes must fit the work-group"
        if not target.device.is_cpu:
            loads = v.rows * v.vectors
            yield (loads <= 16) & (loads * v.group <= 4096), "the loads of a step must fit the registers"
            yield from target.fits(v.group, v.vectors * v.group * 16)

    def coverage(self, v: Values, target: Target) -> tuple[int, int]:
        return v.lanes * v.vectors * target.vector, v.group // v.lanes * v.rows

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        if target.device.is_cpu:
            for rows, vectors in ((4, 512), (8, 256), (6, 1024)):
                yield settings(_NAMES, 1, 1, rows, vectors, 1)
            return
        for values in ((256, 8, 8, 1, 2), (256, 8, 16, 1, 2), (512, 8, 4, 1, 2), (256, 32, 8, 1, 8)):
            yield settings(_NAMES, *values)
        yield settings(_NAMES, 32, 16, 4, 1, 8)
