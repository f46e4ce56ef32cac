"""A GPU whose kernels take smaller work-groups than the device does, as Mali's and Adreno's may.

PoCL stands in. It really refuses groups over POCL_MAX_WORK_GROUP_SIZE, while the device claims 256.
"""

import subprocess
import sys
from itertools import product

import pytest

from tests.engine.made_up import GPU, KERNELS, case, write
from tuitune.engine.host import children
from tuitune.engine.store.records import Planned, Trial
from tuitune.engine.tuning.agenda import Agenda
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant
from tuitune.kernels.smaller_groups import in_smaller_groups
from tuitune.kernels.steps.narrowing import narrowed

AS_A_GPU = """
import numpy as np
from tuitune.engine.opencl import describe

real = describe.describe
describe.describe = lambda device: real(device)._replace(type="gpu", max_work_group=256, local_memory=2**15)
"""
CALLS = """
from tuitune import blas

a = np.random.default_rng(0).random((9000, 8), np.float32)
assert np.allclose(blas.gemv(a, a[:, 0], trans="T"), a[:, 0] @ a, rtol=1e-4)
y = a[0].copy()
assert (blas.gemv(a[:8], a[1], y, alpha=0, beta=2) == 2 * a[0]).all()
"""
UNTUNED = """
from tuitune import blas

t, x = np.eye(300, dtype=np.float32) + np.eye(300, k=-200, dtype=np.float32), np.ones(9000, np.float32)
assert (blas.trsv(t, blas.trmv(t, x[:300])) == 1).all()
assert blas.dot(blas.scal(x, alpha=2), x) == 36000
"""
TRIALS = """
import pathlib, sys
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench

listing = describe.listing(*next(one for one in describe.all_devices() if real(one[1]).is_pocl_cpu))
kernels, bench = BuiltinKernels(listing.device), BuiltinBench(listing, pathlib.Path(sys.argv[1]))
case = kernels.case_with_key("sgemv T 64x64")
bench.prepare(case)
try:
    bench.load(case, kernels.first_variants(case)[0])
except Failure as failure:
    print(failure.outcome, failure.cause)
"""


def run(program, limit, *words):
    variables = {"POCL_MAX_WORK_GROUP_SIZE": str(limit), "TUITUNE_LOG": "1"}
    command = [sys.executable, "-c", AS_A_GPU + program, *words]
    done = subprocess.run(command, env=children.environment() | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_call_gets_a_variant_that_fits_and_says_why(pocl, monkeypatch):
    monkeypatch.setenv("TUITUNE_DEVICE", pocl.id)
    assert "allows kernel gemv work-groups of 32 items" in run(CALLS, 32).stderr


@pytest.mark.slow
def test_the_routines_without_variants_fit_too(pocl, monkeypatch):
    monkeypatch.setenv("TUITUNE_DEVICE", pocl.id)
    run(UNTUNED, 96)


def test_the_means_of_checking_fit_and_a_trial_names_the_limit(pocl, tmp_path):
    assert run(TRIALS, 16, tmp_path).stdout.startswith(
        "launch the driver allows kernel gemv work-groups of 16 items"
    )


@pytest.mark.parametrize("routine", ROUTINES.values(), ids=list(ROUTINES))
def test_every_routine_has_a_stand_in_for_groups_of_64(routine):
    def fits(problem, variant):
        launches = Catalog(GPU).one_launch_per_program(problem, variant)
        return all((narrowed(launch, 64) or launch).group_size <= 64 for launch in launches)

    for precision, form in product(routine.precisions, routine.forms[:2]):
        problem = Problem(routine.name, precision, form, routine.shape_from((2048,)))
        assert any(fits(problem, variant) for variant in in_smaller_groups(GPU, problem))


def test_a_case_whose_default_is_refused_goes_past_its_trials_until_a_stand_in_works(db):
    gemv, tried = case("sgemv T 2048x2048"), []
    database = write(db, Planned(case=gemv, variants=1, stamp=KERNELS.stamp(gemv)))
    while chosen := Agenda(database, KERNELS, [gemv.key], 1).next_trial({}, 1):
        fits = Variant.parse(chosen[1]).parameters["group"] <= 64
        tried.append(fits)
        database = write(db, Trial(1.0, gemv.key, chosen[1], *(("ok", 1.0) if fits else ("launch", None))))
    assert len(tried) > 1 and tried == [False] * (len(tried) - 1) + [True]
