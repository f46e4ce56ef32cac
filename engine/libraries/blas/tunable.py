"""The part of a Tunable that follows from its cases being BLAS calls."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from tuitune.engine.libraries.blas.cases import details_of, problem_of, problems_of
from tuitune.engine.libraries.blas.scope import BlasScope, shortened
from tuitune.engine.libraries.scope import Scope
from tuitune.engine.libraries.tunable import Description, Tunable
from tuitune.engine.store.records import Case
from tuitune.kernels.model.precision import BLAS_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import format_shape
from tuitune.kernels.model.routines import ROUTINES


class BlasTunable(Tunable):
    columns: ClassVar = {letter: precision.name for letter, precision in BLAS_PRECISIONS.items()}
    whole_scope = BlasScope()

    def cases(self, scope: BlasScope, sizes: int, shard: tuple[int, int] | None) -> list[Case]:
        """One for each call. A form's sizes go to one shard, since they share builds and seed each other."""
        index, count = shard or (0, 1)

        def is_in_shard(case: Case) -> bool:
            return zlib.crc32(f"{case.row} {case.column} {details_of(case).form}".encode()) % count == index

        return list(
            {case.key: case for case in scope.cases(self.device, sizes) if is_in_shard(case)}.values()
        )

    @classmethod
    def scope_of(cls, cases: Sequence[Case]) -> Scope:
        return BlasScope.around([case for case in cases if not case.after])

    @classmethod
    def scope_of_cell(cls, scope: Scope, row: str, column: str) -> Scope:
        cell = BlasScope(routines=tuple(cls.rows[row]), precisions=(column,))
        if not isinstance(scope, BlasScope):
            return cell
        takes_stacks = all(ROUTINES[name].takes_stacks for name in cell.routines)
        return replace(cell, sizes=scope.sizes, batches=scope.batches if takes_stacks else ())

    @classmethod
    def describe(cls, case: Case) -> Description:
        problem, mix = problem_of(case), details_of(case).mix
        short_size = f"{problem.batch} of " * (problem.batch > 1) + format_shape(shortened(problem.shape))
        return Description(
            title=case.key if mix else str(problem),
            series=problem.series.rstrip(),
            size=problem.size,
            short_size=f"{len(mix)} calls" if len(mix) > 1 else short_size,
            facts=problem.facts,
            calls=tuple(map(str, problems_of(case))) if mix else (),
        )

    def distance(self, case: Case, other: Case) -> float:
        """In doublings of size. Another form counts for half of one, and another routine for one."""
        if other.column != case.column:
            return math.inf
        ours, theirs = details_of(case), details_of(other)
        if other.row == case.row:
            pairs = list(zip(ours.shape, theirs.shape, strict=False))
        else:
            pairs = [(max(ours.shape, default=1), max(theirs.shape, default=1))]
        pairs.append((ours.batch, theirs.batch))
        size = max((abs(a.bit_length() - b.bit_length()) for a, b in pairs), default=0)
        return size + (theirs.form != ours.form) / 2 + (other.row != case.row)

    def why_column_unsupported(self, column: str) -> str | None:
        return None if self.device.supports(PRECISIONS[column]) else "the device has no double precision"

    def why_too_large(self, case: Case) -> str | None:
        return next(filter(None, (problem.why_too_large(self.device) for problem in problems_of(case))), None)
