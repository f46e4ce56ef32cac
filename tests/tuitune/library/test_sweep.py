"""A sweep like the reference BLAS test programs', untuned and tuned.

The tuned winners are seeded random variants, unless TUITUNE_SWEEP_DB names a folder with real ones.
"""

import contextlib
import math
import os
from itertools import product

import numpy as np
import pytest
from pyopencl.tools import ImmediateAllocator, MemoryPool

from tests.tuitune.library.oracle import DTYPES, HERMITIAN, TRIANGULAR, Embedded, Example, all_options
from tuitune import blas
from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.choice import Carried, Chooser
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, ROUTINES

SMALL = (0, 1, 2, 3, 5, 9)
TILE_EDGES = (15, 16, 17, 31, 33, 64, 65, 97, 127, 128, 129, 136, 257, 400)
MOST_SMALL = 60  # for each choice of options, of a GEMM's 216 shapes
# The leading axes of A and B. The last pair has more than a launch walks, unless some can be merged.
STACKS = [((3,), (3,)), ((5,), ()), ((), (4,)), ((2, 1), (3,)), ((2, 3, 2), (2, 1, 2)), ((0,), (1,))]
STACKS += [((1,), (1, 1)), ((2, 1, 2, 1), (3, 1, 2))]


def runs(routine, *quick):
    """One source serves all precisions, so the quick runs stand for the slow ones unless there is time."""
    tunings = ("untuned", "tuned") if routine in ROUTINES else ("untuned",)
    return [
        pytest.param(routine, *run, marks=() if " ".join(run) in quick else pytest.mark.slow)
        for run in product(ALL_ROUTINES[routine].precisions, tunings)
    ]


RUNS = [
    *runs("gemm", "s untuned", "z tuned", "h untuned"),
    *(run for name in ("gemv", "symv", "trsm") for run in runs(name, "s untuned", "z tuned")),
    *(run for name in ("symm", "syrk", "syr2k", "trmm") for run in runs(name, "s untuned")),
    *(run for name in ("trmv", "trsv") for run in runs(name, "s untuned", "c untuned")),
    *(run for name in HERMITIAN for run in runs(name, "c untuned")),
]


def write_random_winners(folder, device, precision, routine):
    tunable = BuiltinKernels(device)
    folder.mkdir()
    with contextlib.closing(DatabaseWriter(database_path(folder, device), device)) as writer:
        for form in routine.forms:
            case = case_of(Problem(routine.name, precision, form, routine.shape_from((100,))))
            space = tunable.spaces(case)[0]
            writer.write(Winner(0.0, case, space.variant(space.sample[0]), 1.0, 1.0, tunable.stamp(case), 1))


def size_triples(rng, routine, most_small=MOST_SMALL, large=6):
    count = len(ALL_ROUTINES[routine].dimensions)
    small = rng.permutation([*product(SMALL, repeat=count)])[:most_small]
    return [(*size, 1, 1)[:3] for size in (*small.tolist(), *rng.choice(TILE_EDGES, (large, count)).tolist())]


@pytest.fixture
def sweep(queue, routine, precision, tuning, db, listing, monkeypatch, fresh_library):
    """Checks calls, given by their sizes, options and stacks, and which variants they got."""
    if tuning == "tuned":
        if real := os.environ.get("TUITUNE_SWEEP_DB"):
            monkeypatch.setenv("TUITUNE_DB", real)
        else:
            write_random_winners(db, listing.device, precision, ROUTINES[routine])
        # A winner must be right for every shape, also for those that it would be slow on.
        monkeypatch.setattr(Chooser, "carry", lambda _, tuned, winner, *rest: Carried(math.inf, winner))
        monkeypatch.setattr(Catalog, "why_passed_over", lambda *_: None)
    sources, choose = set(), Lookup.choose
    monkeypatch.setattr(Lookup, "choose", lambda *a: sources.add((choice := choose(*a)).source) or choice)
    rng, imaginary = np.random.default_rng(0), 1j if precision in "cz" else 0
    alphas, betas = (0, 1, 0.7 - 0.9 * imaginary), (0, 1, 1.3 - 1.1 * imaginary)
    pool = MemoryPool(ImmediateAllocator(queue))

    def check(calls):
        outputs = {}
        for sizes, options, stacks in calls:
            scalars = rng.choice(alphas), rng.choice(betas)
            example = Example(rng, routine, precision, sizes, options, *scalars, stacks)
            a, b, c = (Embedded(rng, queue, pool, values) for values in (example.a, example.b, example.c))
            c = b if routine in TRIANGULAR and rng.integers(2) else c
            assert example.run(a.array, b.array, c.array) is c.array
            outputs[example] = c, a, b
        for example, (c, *_) in outputs.items():
            assert example.error_ratio(c.result(example.written)) < 16, example
        assert sources == ({tuning.replace("untuned", "default")} if routine in ROUTINES else set())

    return check


@pytest.mark.parametrize(("routine", "precision", "tuning"), RUNS)
def test_every_option_size_scalar_and_layout_gives_the_right_result(sweep, routine, precision):
    rng = np.random.default_rng(0)
    for options in all_options(routine, precision):
        sweep((sizes, options, ((), ())) for sizes in size_triples(rng, routine))


@pytest.mark.parametrize(("routine", "precision", "tuning"), runs("gemm", "s untuned", "b tuned"))
def test_stacks_give_the_right_result_however_they_are_broadcast_and_laid_out(sweep, routine, precision):
    rng = np.random.default_rng(0)
    for options in all_options(routine, precision):
        triples = [(5, 9, 700), *size_triples(rng, routine, most_small=10, large=1)]
        sweep((sizes, options, STACKS[rng.integers(len(STACKS))]) for sizes in triples)


def test_every_routine_is_swept():
    assert {run.values[0] for run in RUNS} == ALL_ROUTINES.keys()


@pytest.mark.parametrize("precision", ["s", *(pytest.param(one, marks=pytest.mark.slow) for one in "dcz")])
def test_solves_are_backward_stable_on_ill_conditioned_triangles(precision):
    """Inverting diagonal blocks, the usual short cut, leaves a large residual on these."""
    rng, dtype, n = np.random.default_rng(0), DTYPES[precision], 600
    eps = np.finfo(dtype).eps
    left, right = (np.linalg.qr(rng.standard_normal((n, n)))[0] for _ in range(2))
    graded = np.linalg.qr(left * np.geomspace(1, eps, n) @ right)[1].T
    blocks = [np.linalg.qr(np.vander(np.linspace(0, 1, 10)))[1].T] * (n // 10)
    vandermonde = np.kron(np.eye(n // 10), blocks[0]) + np.tril(rng.standard_normal((n, n)), -10) * eps**2
    for t in (graded.astype(dtype), vandermonde.astype(dtype)):
        assert np.linalg.cond(t.astype(complex)) > 1e6
        # A solution of ordinary size for so ill a matrix: the hard case.
        wide_t = t.astype(np.clongdouble)
        b = (t @ rng.standard_normal((n, 20))).astype(dtype)
        vector = blas.trsv(t, b[:, 0])[:, None]
        for x in (blas.trsm(t, b), blas.trsm(t, b.T, side="R", trans="T").T, vector):
            residual = wide_t @ x.astype(np.clongdouble) - b[:, : x.shape[1]]
            assert (abs(residual) / (abs(t) @ abs(x))).max() < 16 * eps
