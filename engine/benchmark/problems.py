"""What a benchmark times: the problems that can be tuned, and the routines that need no tuning."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tuitune.engine.libraries.blas.cases import problems_of
from tuitune.engine.libraries.blas.tunable import BlasTunable
from tuitune.engine.libraries.registry import library_of
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import BLAS_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import Problem, default_shapes
from tuitune.kernels.model.routines import ALL_ROUTINES, ROUTINES, Shape


class VectorRoutine(NamedTuple):
    flops: tuple[int, int]  # for each real element, and each complex one
    inputs: int  # vectors that it only reads
    updates: bool  # a vector, where the others give a number


VECTOR_ROUTINES = {
    "dot": VectorRoutine((2, 8), inputs=2, updates=False),
    "nrm2": VectorRoutine((2, 4), inputs=1, updates=False),
    "axpy": VectorRoutine((2, 8), inputs=1, updates=True),
    "scal": VectorRoutine((1, 6), inputs=0, updates=True),
}
# The library has these too, but no selection does, since they have no variants of their own.
UNTUNED_ROUTINES = (*(name for name in ALL_ROUTINES if name not in ROUTINES), *VECTOR_ROUTINES)


class VectorProblem(NamedTuple):
    """Of level 1."""

    routine: str
    precision: str
    length: int

    def __str__(self) -> str:
        return f"{self.series} {self.length}"

    @property
    def definition(self) -> VectorRoutine:
        return VECTOR_ROUTINES[self.routine]

    @property
    def series(self) -> str:
        return self.precision + self.routine

    @property
    def flops(self) -> int:
        return self.length * self.definition.flops[PRECISIONS[self.precision].is_complex]

    @property
    def operand_bytes(self) -> tuple[int, ...]:
        vectors = self.definition.inputs + self.definition.updates
        return (self.length * PRECISIONS[self.precision].bytes,) * vectors


AnyProblem = Problem | VectorProblem


def blas_problems(case: Case) -> list[Problem]:
    """The calls that a case stands for. A user's own kernel has none."""
    is_blas = issubclass(library_of(case) or object, BlasTunable)
    return [problem for problem in problems_of(case) if problem.is_real] if is_blas else []


def untuned_problems(
    device: Device,
    routines: Collection[str],
    precisions: Collection[str],
    forms: Collection[str],
    sizes: Sequence[Shape],
) -> list[AnyProblem]:
    """Those that the device can make. An empty choice of precisions or forms is all of them."""
    series: list[AnyProblem] = []
    for letter, precision in BLAS_PRECISIONS.items():
        is_wanted = letter in (precisions or BLAS_PRECISIONS) and device.supports(precision)
        for name in routines if is_wanted else ():
            if name in VECTOR_ROUTINES:
                series.append(VectorProblem(name, letter, 1))
            else:
                own = ALL_ROUTINES[name].forms
                series += (Problem(name, letter, form, (1,)) for form in own if form in (forms or own))
    problems = (squared(one, size[-1]) for one in series for size in sizes or [(usual_size(one, device),)])
    return list(dict.fromkeys(problems))


def moved_bytes(problem: AnyProblem) -> float:
    """The least that a call reads and writes."""
    if isinstance(problem, VectorProblem):
        return sum(problem.operand_bytes) + problem.definition.updates * problem.operand_bytes[0]
    routine = problem.definition
    shares = [0.5 if operand.has_triangle else 1 for operand in (routine.a, routine.b, routine.c)]
    shares[1] *= not routine.has_one_input
    return sum(share * size for share, size in zip(shares, problem.operand_bytes, strict=True))


def squared(problem: AnyProblem, size: int) -> AnyProblem:
    """With all its sizes alike. A stack keeps its batch."""
    if isinstance(problem, VectorProblem):
        return problem._replace(length=size)
    return problem._replace(shape=problem.definition.shape_from((size,)))


def usual_size(problem: AnyProblem, device: Device, most_bytes: float = math.inf) -> int:
    """That of a run's first square on the device. A vector has as many elements as GEMV's matrix."""
    is_vector = isinstance(problem, VectorProblem)
    like = problem.routine if problem.routine in ROUTINES else "gemv"
    size: int = default_shapes(device, like, problem.precision, 1)[0][0] ** (1 + is_vector)
    room = min(most_bytes, device.global_memory / 2)
    while size > 1 and not _fits(squared(problem, size), room, device):
        size //= 2
    return size


def _fits(problem: AnyProblem, room: float, device: Device) -> bool:
    return sum(problem.operand_bytes) <= room and max(problem.operand_bytes) <= device.max_buffer


def cut_down(problem: Problem, most_flops: float, most_bytes: float) -> Problem:
    """Its largest sizes are halved first, which changes a large problem's rate the least."""
    while problem.flops > most_flops or sum(problem.operand_bytes) > most_bytes:
        sizes = problem.sizes
        *shape, batch = (-(-size // 2) if size == max(sizes) else size for size in sizes)
        problem = problem._replace(shape=tuple(shape), batch=batch)
    return problem
