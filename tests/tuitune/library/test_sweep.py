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

from tests.tuitune.library.oracle import DTYPES, TRIANGULAR, Embedded, Example, all_options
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
from tuitune.kernels.model.routines import ROUTINES

SMALL = (0, 1, 2, 3, 5, 9)
TILE_EDGES = (15, 16, 17, 31, 33, 64, 65, 97, 127, 128, 129, 136, 257, 400)


def write_random_winners(folder, device, precision):
    tunable = BuiltinKernels(device)
    folder.mkdir()
    with contextlib.closing(DatabaseWriter(database_path(folder, device), device)) as writer:
        for routine in ROUTINES.values():
            for form in routine.forms:
                case = case_of(Problem(routine.name, precision, form, routine.shape_from((100,))))
                space = tunable.spaces(case)[0]
                writer.write(
                    Winner(0.0, case, space.variant(space.sample[0]), 1.0, 1.0, tunable.stamp(case), 1)
                )


def size_triples(rng, routine):
    count = len(ROUTINES[routine].dimensions)
    sizes = [*product(SMALL, repeat=count), *rng.choice(TILE_EDGES, (6, count)).tolist()]
    return [(*size, 1, 1)[:3] for size in sizes]


@pytest.fixture(params=["untuned", "tuned"])
def source(request, precision, db, listing, monkeypatch, fresh_library):
    if request.param == "untuned":
        return "default"
    if real := os.environ.get("TUITUNE_SWEEP_DB"):
        monkeypatch.setenv("TUITUNE_DB", real)
    else:
        write_random_winners(db, listing.device, precision)
    # A winner must be right for every shape, also for those that it would be slow on.
    monkeypatch.setattr(Chooser, "carry", lambda _, tuned, winner, *rest: Carried(math.inf, winner))
    monkeypatch.setattr(Catalog, "why_passed_over", lambda *_: None)
    return "tuned"


@pytest.mark.parametrize("routines", ["gemv symv", "gemm syrk syr2k", "trmm trsm"])
@pytest.mark.parametrize("precision", DTYPES)
def test_every_option_size_scalar_and_layout_gives_the_right_result(
    queue, routines, precision, source, monkeypatch
):
    sources, choose = set(), Lookup.choose
    monkeypatch.setattr(Lookup, "choose", lambda *a: sources.add((choice := choose(*a)).source) or choice)
    rng, imaginary = np.random.default_rng(0), 1j if precision in "cz" else 0
    alphas, betas = (0, 1, 0.7 - 0.9 * imaginary), (0, 1, 1.3 - 1.1 * imaginary)
    pool = MemoryPool(ImmediateAllocator(queue))
    for routine in routines.split():
        for options in all_options(routine, precision):
            outputs = {}
            for sizes in size_triples(rng, routine):
                example = Example(
                    rng, routine, precision, sizes, options, rng.choice(alphas), rng.choice(betas)
                )
                a, b, c = (Embedded(rng, queue, pool, values) for values in (example.a, example.b, example.c))
                c = b if routine in TRIANGULAR and rng.integers(2) else c
                assert example.run(a.array, b.array, c.array) is c.array
                outputs[example] = c, a, b
            for example, (c, *_) in outputs.items():
                assert example.error_ratio(c.result(example.written)) < 16, example
    assert sources == {source}


@pytest.mark.parametrize("precision", DTYPES)
@pytest.mark.parametrize("side", "LR")
def test_trsm_is_backward_stable_on_ill_conditioned_triangles(precision, side):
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
        meant = t if side == "L" else t.T
        b = (meant.astype(complex) @ rng.standard_normal((n, 40))).astype(
            dtype if precision in "cz" else complex
        )
        b = b if precision in "cz" else b.real.astype(dtype)
        x = blas.trsm(t, b) if side == "L" else blas.trsm(t, b.T, side="R").T
        wide_t, wide_x = meant.astype(np.clongdouble), x.astype(np.clongdouble)
        assert (abs(wide_t @ wide_x - b) / (abs(wide_t) @ abs(wide_x))).max() < 16 * eps
