"""A peer that did other work than ours would make every ratio false."""

import asyncio

import numpy as np
import pytest

from tests.engine.made_up import case, tuned, write
from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.benchmark.host_rates import host_rates
from tuitune.engine.benchmark.operands import operands_of
from tuitune.engine.benchmark.problems import VECTOR_ROUTINES, VectorProblem, cut_down, moved_bytes
from tuitune.engine.checking.reference import widen
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, Operation, Option, Structure


@pytest.fixture(scope="module")
def host():
    return HostBlas()


def expected(problem, a, b):
    routine, letters = problem.definition, problem.definition.letters(problem.form)
    keep = np.tril if letters[Option.TRIANGLE] == "L" else np.triu
    is_hermitian = Structure.HERMITIAN in (routine.a.structure, routine.c.structure)

    def turned(x):
        return x.swapaxes(-1, -2).conj() if is_hermitian else x.swapaxes(-1, -2)

    if routine.a.has_triangle:
        a = keep(a)
    if routine.a.symmetry:
        a = a + turned(a)
        np.fill_diagonal(a, a.diagonal() / 2)
    if letters[Option.TRANS_A] == "T":
        a, b = turned(a), turned(b) if routine.is_rank_update else b
    if routine.is_rank_update:
        return keep(a @ turned(a) if routine.has_one_input else a @ turned(b) + b @ turned(a))
    a = np.linalg.inv(a) if routine.operation is Operation.SOLVE else a
    b = turned(b) if letters[Option.TRANS_B] == "T" else b
    return b @ a if letters[Option.SIDE] == "R" else a @ b


@pytest.mark.parametrize("routine", ALL_ROUTINES.values(), ids=ALL_ROUTINES)
def test_the_host_makes_the_very_call_in_every_precision_and_form(host, routine):
    for precision in routine.precisions:
        for form in routine.forms:
            for batch in (1, 3) if routine.takes_stacks else (1,):
                problem = Problem(routine.name, precision, form, routine.shape_from((5, 7, 9)), batch)
                operands = operands_of(problem)
                right = expected(problem, *map(widen, operands[:2]))
                found = host.measure(problem, operands, 0)
                np.testing.assert_allclose(found.sample, right.ravel(), atol=1e-5, err_msg=str(problem))


@pytest.mark.parametrize("routine", VECTOR_ROUTINES)
@pytest.mark.parametrize("precision", "sdcz")
def test_and_on_vectors(host, routine, precision):
    problem = VectorProblem(routine, precision, 33)
    x, y = (operands := operands_of(problem))[0], operands[:2][-1]
    right = {"dot": (x * y).sum(), "nrm2": np.linalg.norm(x), "axpy": y - x, "scal": -x}[routine]
    np.testing.assert_allclose(host.measure(problem, operands, 0).sample, np.ravel(right), atol=1e-5)


def test_the_least_traffic_counts_half_of_a_triangle_and_a_lone_input_once():
    assert moved_bytes(Problem.parse("sgemv N 100x10")) == 4 * (1000 + 10 + 100)
    assert moved_bytes(Problem.parse("dsyrk LN 10x100")) == 8 * (1000 + 50)
    assert [moved_bytes(VectorProblem(name, "s", 10)) for name in VECTOR_ROUTINES] == [80, 40, 120, 80]


def test_a_problem_that_would_take_the_host_long_loses_its_largest_sizes_first():
    assert cut_down(Problem.parse("sgemm NN 16x4096x4096"), 2**26, 2**30).shape == (16, 1024, 1024)
    assert cut_down(Problem.parse("sgemm NN 8x8x8 batch 4096"), 2**40, 2**20).sizes == (8, 8, 8, 1024)


def test_the_end_of_a_run_times_the_largest_winner_of_each_cell(db):
    keys = "sgemm NN 16x16x16", "sgemm NT 32x32x32", "dgemv N 16x16"
    states = write(db, *(record for key in keys for record in tuned(case(key)))).cases.values()
    found = asyncio.run(host_rates(states, 120))
    assert list(found.gflops) == list(keys[1:]) and min(found.gflops.values()) > 0
    assert "BLAS" in found.blas and 0 <= found.load <= 1
    assert asyncio.run(host_rates(states, 0.001)) is None, "the time limit holds"
