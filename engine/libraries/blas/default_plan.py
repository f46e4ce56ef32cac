"""A run for which the user names no size: its shapes, their order, and how long each is searched."""

from collections.abc import Iterator, Sequence

from tuitune.engine.libraries.blas.cases import case_of, problem_of
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Option, Shape

# Where programs and LAPACK spend their time, the most first. Other routines follow.
_COSTLIEST = ("gemm", "trsm", "syrk", "trmm", "syr2k", "gemv", "symv")
_FEW = 16  # rows or columns: the tokens of a language model, or the vectors of a block solver
_SIZES_FOR_REAL, _SIZES_FOR_COMPLEX = 3, 5  # an effort with so many squares adds the other shapes

# Of a case's variants, the share that it may try in vain. By whether the device is a CPU, where a trial
# costs twenty times as much, and whether the case leads: others get its winner as a neighbour's.
_PATIENCE = {(False, True): 0.35, (False, False): 0.15, (True, True): 0.2, (True, False): 0.075}


def from_squares(squares: Sequence[Case], device: Device, sizes: int) -> list[Case]:
    """The whole plan, from each series' `sizes` squares, of which the largest comes first."""
    largest: dict[str, Problem] = {}
    for problem in map(problem_of, squares):
        largest.setdefault(problem.series, problem)
    others = (
        square._replace(shape=shape)
        for square in largest.values()
        if square.batch == 1 and sizes >= (_SIZES_FOR_REAL if _is_real(square) else _SIZES_FOR_COMPLEX)
        for shape in _common_shapes(square)
    )
    fitting = (case_of(problem) for problem in others if not problem.why_too_large(device))
    return sorted({case.key: case for case in (*squares, *fitting)}.values(), key=_rank)


def patience(case: Case, device: Device, variants: int) -> int:
    problem = problem_of(case)
    is_common = problem.routine == _COSTLIEST[0] or problem.form == problem.definition.forms[0]
    return round(variants * _PATIENCE[device.is_cpu, case.named or (is_common and _is_real(problem))])


def _common_shapes(square: Problem) -> Iterator[Shape]:
    """One of each kind that programs use, in proportion to the square."""
    n = square.shape[0]
    panel, deep = -(-n // 32), 16 * n
    match square.routine:
        case "gemm":
            yield _FEW, n, n
            yield n, _FEW, n
            yield panel, n, -(-n // 2)  # a convolution
            yield panel, panel, deep  # a Gram matrix
            yield n, n, panel  # the trailing update of a factorisation
            yield (3 * n // 8 + 1,) * 3  # odd, with partial tiles and a partial wave
        case "syrk":
            yield n, panel
            yield panel, deep
        case "trsm":
            yield (panel, n) if square.letter(Option.SIDE) == "L" else (n, panel)
        case "gemv":
            yield 4 * n, panel
            yield panel, 4 * n


def _is_real(problem: Problem) -> bool:
    return PRECISIONS[problem.precision].parts == 1


def _rank(case: Case) -> tuple[bool, int]:
    """Complex calls are rare, so they wait for all real ones."""
    place = _COSTLIEST.index(case.row) if case.row in _COSTLIEST else len(_COSTLIEST)
    return not _is_real(problem_of(case)), place
