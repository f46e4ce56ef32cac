"""The CSV that rocblas-bench prints: a header and a row for each run, amid other text.

Unless it is asked to, it names neither the routine nor the precision.
"""

import csv
import re
from collections.abc import Sequence

from tuitune.engine.planning.shapes import words
from tuitune.engine.planning.shapes.columns import Role, role_by_name
from tuitune.engine.planning.shapes.entry import Skip, Unsupported
from tuitune.engine.planning.shapes.log_formats import Arguments, bare
from tuitune.kernels.model.precision import PRECISIONS

_MARK = r"(roc|hip)blas(-gflops|-gb/s|-us|_function)"
_FUNCTION = ("routine", "function", "rocblas_function")
# The columns that a routine's rows have, and those that would make them another routine's.
_SIGNATURES = {
    "gemm": ("transa transb m n k", "uplo"),
    "gemv": ("transa m n", "transb k kl side uplo"),
    "symv": ("uplo n lda beta", "transa m k side"),
    "trmm": ("side uplo transa m n", ""),
    "trsm": ("side uplo transa m n", "ldc"),
    "syrk": ("uplo transa n k", "ldb diag transb"),
    "syr2k": ("uplo transa n k ldb", "diag transb"),
}


def is_header_of_results(names: Sequence[str]) -> bool:
    """A table of ours may have a column of rocBLAS's speed too, but then it has no transA."""
    is_marked = any(re.fullmatch(_MARK, name) for name in names)
    is_ours = "form" in names or ("routine" in names and not {"transa", "uplo"} & {*names})
    return is_marked and not is_ours


class ResultRows:
    """Is given a log's other lines, in order."""

    name = "rocblas-bench's CSV"

    def __init__(self, routines: Sequence[str], precisions: Sequence[str]) -> None:
        self.command: Arguments = ()  # the latest, whose result a row may be
        self.notes: dict[str, None] = {}
        self.delimiter = ","
        self._routines, self._precisions = routines, precisions
        self._names: list[str] = []
        self._roles: list[Role | None] = []

    def arguments(self, line: str) -> Arguments | None:
        """None for a line that is no row. Raises ValueError for a row that cannot be used."""
        if "blas" in line.lower() and self._take_header(line):
            return None
        if not self._names or self.delimiter not in line:
            return None
        cells = _cells(line, self.delimiter)
        if not re.fullmatch(r"\w+", cells[0]):
            return None
        if len(cells) < len(self._names) or any(cells[len(self._names) :]):
            raise ValueError("the row does not fit its header")
        pairs = zip(self._roles, cells, strict=False)
        return self._completed(
            [(role, bare(text) if role is Role.ROUTINE else text) for role, text in pairs if role]
        )

    def _take_header(self, line: str) -> bool:
        for delimiter in ",;\t|":
            names = [cell.lower() for cell in _cells(line, delimiter)]
            if len(names) > 1 and any(re.fullmatch(_MARK, name) for name in names):
                while not names[-1]:
                    names.pop()
                if names != self._names:
                    self._roles = [
                        Role.ROUTINE if name in _FUNCTION else role_by_name(name) for name in names
                    ]
                self._names, self.delimiter = names, delimiter
                return True
        return False

    def _completed(self, arguments: list[tuple[Role, str]]) -> Arguments:
        given = dict(arguments)
        sizes = [(role, text) for role, text in self.command if role in (Role.M, Role.N, Role.K)]
        if all(given.get(role, text) == text for role, text in sizes):
            arguments += [
                (r, text)
                for r, text in self.command
                if r in (Role.ROUTINE, Role.PRECISION) and r not in given
            ]
            given = dict(arguments)
        routine = given.get(Role.ROUTINE)
        if routine is None:
            arguments.append((Role.ROUTINE, routine := self._routine()))
        if Role.PRECISION not in given and routine in _SIGNATURES:
            precision = PRECISIONS[letter := self._precisions[0] if self._precisions else "s"]
            advice = (
                ""
                if self._precisions
                else ", the default of rocblas-bench; a flag such as --double changes that"
            )
            self.notes[f"rows that name no precision are read as {precision.name}{advice}"] = None
            arguments.append((Role.PRECISION, letter))
        return tuple(arguments)

    def _routine(self) -> str:
        names = set(self._names)
        fitting = [
            routine
            for routine, (needed, barred) in _SIGNATURES.items()
            if names.issuperset(needed.split()) and names.isdisjoint(barred.split())
        ]
        if not fitting:
            raise Unsupported("the columns are another routine's", Skip.ROUTINE)
        chosen = [routine for routine in fitting if routine in self._routines] or fitting
        if len(chosen) > 1:
            flags = " or ".join(f"--{routine}" for routine in chosen)
            raise Unsupported("the columns fit several routines", Skip.AMBIGUOUS, f"choose {flags}")
        return chosen[0]


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [""])
    return list(map(words.clean, cells))
