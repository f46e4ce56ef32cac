"""The details of a case that is one BLAS problem, or a mix of several."""

from functools import lru_cache
from typing import NamedTuple

from tuitune.engine import codec
from tuitune.engine.store.records import Case
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Shape


class MixedCall(NamedTuple):
    """One of several calls that get a winner together."""

    problem: Problem
    calls: int = 0  # how often the user's workload makes it
    named: bool = False  # it may not shrink

    def shrunk(self, divisor: int) -> Problem:
        return self.problem if self.named else self.problem.divided(max(1, divisor))


class Details(NamedTuple):
    form: str
    shape: Shape
    mix: tuple[MixedCall, ...] = ()  # the calls to time, as they were asked for, if it is not just one
    divisor: int = 1  # by which the mix has shrunk
    batch: int = 1

    @property
    def packed(self) -> bytes:
        return codec.other_keys(codec.to_plain(self))


def case_of(problem: Problem, named: bool = False, calls: int = 0) -> Case:
    return Case(
        key=str(problem),
        row=problem.routine,
        column=problem.precision,
        flops=float(problem.flops),
        details=Details(form=problem.form, shape=problem.shape, batch=problem.batch).packed,
        named=named,
        calls=calls,
    )


def details_of(case: Case) -> Details:
    """Details that make no sense read as an empty shape, which no real problem has."""
    return _unpacked(case.details)


def problem_of(case: Case) -> Problem:
    details = details_of(case)
    return Problem(case.row, case.column, details.form, details.shape, details.batch)


def problems_of(case: Case) -> tuple[Problem, ...]:
    """The calls to time."""
    details = details_of(case)
    return tuple(call.shrunk(details.divisor) for call in details.mix) or (problem_of(case),)


@lru_cache(maxsize=2**15)
def _unpacked(details: bytes) -> Details:
    try:
        return codec.from_plain(Details, codec.unpack(details))
    except codec.Malformed:
        return Details(form="", shape=())
