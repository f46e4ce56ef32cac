"""The CSV that rocblas-bench prints: a header and a row for each run, amid other text.

Unless it is asked to, it names neither the routine nor the precision.
"""

import csv
import re
from collections.abc import Sequence
from functools import lru_cache

from tuitune.engine.planning.shapes import words
from tuitune.engine.planning.shapes.columns import Role, role_by_name
from tuitune.engine.planning.shapes.entry import Skip, Unsupported, routine_named
from tuitune.engine.planning.shapes.log_formats import Arguments, bare
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.routines import ROUTINES

_MARK = r"(roc|hip)blas[-_ ]?(gflops|gb/s|us|function)"
_FUNCTION = ("routine", "function", "rocblas_function")
# The columns that a routine's rows have, and those that would make them another routine's.
_SIGNATURES = {
    "gemm": ("transa transb m n k", "uplo"),
    "gemv": ("transa m n", "transb k kl side uplo"),
    "symv": ("uplo n lda beta", "transa m k side"),
    "symm": ("side uplo m n ldc", "transa k"),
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
        self.note = ""  # of what had to be assumed
        self.delimiter = ","
        self._routines, self._precisions = routines, precisions
        self._names: tuple[str, ...] = ()
        self._roles: tuple[Role | None, ...] = ()

    def arguments(self, line: str) -> Arguments | None:
        """None for a line that is no row. Raises ValueError for a row that cannot be used."""
        if "blas" in line.lower() and (header := _header(line)):
            self._names, self._roles, self.delimiter = header
            return None
        if not self._names or self.delimiter not in line:
            return None
        cells = _cells(line, self.delimiter)
        if not any(cells) or cells[0].startswith("#"):
            return None
        if len(cells) < len(self._names) or any(cells[len(self._names) :]):
            if re.fullmatch(r"\w+", cells[0]):  # not a sentence
                raise ValueError("the row does not fit its header")
            return None
        pairs = zip(self._roles, cells, strict=False)
        return self._completed(
            [(role, bare(text) if role is Role.ROUTINE else text) for role, text in pairs if role]
        )

    def _completed(self, arguments: list[tuple[Role, str]]) -> Arguments:
        given, command = dict(arguments), dict(self.command)
        sizes = given.keys() & command.keys() & {Role.M, Role.N, Role.K}
        if command.get(Role.ROUTINE) and all(given[role] == command[role] for role in sizes):
            lacking = {Role.ROUTINE, Role.PRECISION} - given.keys()
            arguments += [(role, text) for role, text in self.command if role in lacking]
            given = dict(arguments)
        routine = given.get(Role.ROUTINE)
        if routine is None:
            arguments.append((Role.ROUTINE, routine := self._routine()))
        if Role.PRECISION not in given and (named := routine_named(routine)) and not named[1]:
            arguments.append((Role.PRECISION, self._precision()))
        return tuple(arguments)

    def _precision(self) -> str:
        letter = self._precisions[0] if self._precisions else "s"
        self.note = f"rows that name no precision are read as {PRECISIONS[letter].name}"
        if not self._precisions:
            self.note += ", the default of rocblas-bench; a flag such as --double changes that"
        return letter

    def _routine(self) -> str:
        fitting = _fitting_routines(self._names)
        if not fitting:
            raise Unsupported("the columns are another routine's", Skip.ROUTINE)
        # A Hermitian routine has the columns of the symmetric one, so only a flag can choose it.
        hermitian = [name for name in self._routines if ROUTINES[name].real_name in fitting]
        chosen = [routine for routine in fitting if routine in self._routines] or hermitian or fitting
        if len(chosen) > 1:
            flags = " or ".join(f"--{routine}" for routine in chosen)
            raise Unsupported("the columns fit several routines", Skip.AMBIGUOUS, f"choose {flags}")
        return chosen[0]


@lru_cache(2**6)
def _header(line: str) -> tuple[tuple[str, ...], tuple[Role | None, ...], str] | None:
    """Its names, their roles and its delimiter."""
    for delimiter in ",;\t|":
        names = [cell.lower() for cell in _cells(line, delimiter)]
        if len(names) > 1 and any(re.fullmatch(_MARK, name) for name in names):
            while not names[-1]:
                names.pop()
            roles = (Role.ROUTINE if name in _FUNCTION else role_by_name(name) for name in names)
            return tuple(names), tuple(roles), delimiter
    return None


@lru_cache(2**6)
def _fitting_routines(names: tuple[str, ...]) -> list[str]:
    return [
        routine
        for routine, (needed, barred) in _SIGNATURES.items()
        if {*needed.split()} <= {*names} and {*barred.split()}.isdisjoint(names)
    ]


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [""])
    return list(map(words.clean, cells))
