"""dot, nrm2, axpy and scal."""

from itertools import product

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array, to_device

from tests.tuitune.library.oracle import DTYPES, check_level_1, random
from tuitune import blas
from tuitune.library.device_calls import kernels_for

# Round a vector, a step of a work-group, and a work-group, on CPUs and on GPUs.
LENGTHS = (0, 1, 2, 3, 5, 9, 16, 17, 63, 64, 65, 1023, 1024, 1025, 4097, 16384, 16385, 70001)
PRECISIONS = ["s", "z", *(pytest.param(letter, marks=pytest.mark.slow) for letter in "dc")]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_every_length_scalar_and_stride_gives_the_right_result(queue, precision):
    rng, imaginary = np.random.default_rng(0), 1j if precision in "cz" else 0
    for length, alpha in product(LENGTHS, (0, 1, 0.7 - 0.9 * imaginary)):
        check_level_1(rng, queue, precision, length, alpha)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_norm_neither_overflows_nor_underflows(queue, precision):
    dtype, rng = DTYPES[precision], np.random.default_rng(0)
    limits = np.finfo(dtype)
    exponents = np.linspace(limits.minexp + 2, limits.maxexp - 8, 40).astype(int)
    for exponent, spread in product(exponents, (1, 30, 3000)):
        sizes = np.maximum(exponent - rng.integers(spread, size=300), limits.minexp - limits.nmant)
        x = (random(rng, 300, np.clongdouble if precision in "cz" else np.longdouble) * 2.0**sizes).astype(
            dtype
        )
        x[0] = 2.0**exponent
        expected = np.sqrt((abs(x.astype(np.clongdouble)) ** 2).sum())
        assert abs(blas.nrm2(to_device(queue, x)).get() / expected - 1) < 4 * limits.eps, (exponent, spread)
    for one in (limits.max, limits.smallest_subnormal, 0, np.inf):
        assert blas.nrm2(np.array([0, -one], dtype)) == one
    assert blas.nrm2(np.full(4, limits.max, dtype)) == np.inf
    for other in (1, limits.tiny, limits.max, np.inf):
        assert np.isnan(blas.nrm2(np.array([np.nan, other], dtype)))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_norm_joins_parts_of_different_sizes_from_different_work_groups(queue, precision):
    dtype = DTYPES[precision]
    limits = np.finfo(dtype)
    edge = 46 if limits.bits == 32 else 480  # where the kernel begins to scale
    exponents = limits.minexp, -edge - 2, -edge + 1, edge - 2, edge + 1
    for one, other in product(exponents, repeat=2):
        x = np.repeat([2.0**one, 0, 2.0**other], 2**16).astype(dtype)
        expected = np.hypot(2.0**one, 2.0**other) * 2**8
        assert abs(blas.nrm2(to_device(queue, x)).get() / expected - 1) < 4 * limits.eps, (one, other)


def test_a_long_sum_is_accurate_and_has_the_same_bits_wherever_its_vectors_lie(queue):
    x = np.random.default_rng(0).random(2**22 + 5, np.float32)
    views = [
        to_device(queue, x),
        to_device(queue, np.r_[x[:1], x])[1:],
        to_device(queue, x[::-1].copy())[::-1],
    ]
    exact = x.astype(float) @ x
    for function, expected in ((lambda v: blas.dot(v, v), exact), (blas.nrm2, exact**0.5)):
        (found,) = {function(view).get().item() for view in views * 2}
        assert abs(found / expected - 1) < 1e-6


def test_calls_take_turns_in_direction_and_give_the_same_bits_in_both(queue):
    values = random(np.random.default_rng(0), LENGTHS[-1], np.float32)
    x, kernels = to_device(queue, values), kernels_for(queue)[0]
    for function in (lambda: blas.axpy(x, x, alpha=2, out=x * 0), lambda: blas.dot(x, x)):
        results = {(function().get().tobytes(), kernels.goes_backward) for _ in range(2)}
        assert len(results) == 2 and len(dict(results)) == 1


def test_axpy_with_an_alpha_of_zero_ignores_x_and_scal_does_not():
    x, y = np.array([np.nan, np.inf, 1], np.float32), np.ones(3, np.float32)
    assert blas.axpy(x, y, alpha=0).tolist() == [1, 1, 1]
    assert np.array_equal(blas.scal(x, alpha=0), [np.nan, np.nan, 0], equal_nan=True)
    assert blas.scal(np.array([complex(np.inf, 1)]), alpha=2)[0] == complex(np.inf, 2)


def test_sums_stay_on_the_device_and_serve_as_alpha_without_blocking(queue):
    values = random(np.random.default_rng(0), 100, np.complex128)
    x, y, sums = (to_device(queue, one) for one in (values, values, np.zeros(3, values.dtype)))

    def step():
        length = blas.nrm2(x)
        assert isinstance(length, Array) and (length.shape, length.dtype) == ((), np.float64)
        blas.axpy(x, blas.scal(y, alpha=length), alpha=blas.dot(x, x, out=sums[2]))

    step()
    y.set(values)
    gate = cl.UserEvent(queue.context)
    try:
        x.events.append(gate)
        for _ in range(20):  # more than Array.add_event would take without blocking
            step()
        assert y.events[-1].command_execution_status > 0
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    expected = values
    for _ in range(20):
        expected = values @ values * values + np.linalg.norm(values) * expected
    assert np.allclose(y.get(), expected)


@pytest.mark.parametrize("largest_buffer", [None, 3000], ids=["whole", "in parts"])
def test_numpy_vectors_of_any_stride_and_length_work(queue, largest_buffer, monkeypatch):
    if largest_buffer:
        kernels = kernels_for(queue)[0]
        monkeypatch.setattr(kernels, "device", kernels.device._replace(max_buffer=largest_buffer))
    for length in (0, 1001):
        matrix = random(np.random.default_rng(0), (length, 3), np.complex128)
        (x, y, out), (old_x, old_y, _) = matrix[::-1].T, matrix[::-1].T.copy()
        total, norm = blas.dot(x, y, conjugate=True), blas.nrm2(x)
        assert (type(total), type(norm)) == (np.complex128, np.float64)
        assert np.isclose(total, np.vdot(x, y)) and np.isclose(norm, np.linalg.norm(x))
        assert blas.nrm2(x, out=(given := np.empty(()))) is given and given == norm
        assert blas.axpy(x, y, alpha=2j, out=out) is out and np.allclose(out, 2j * old_x + old_y)
        assert blas.axpy(x, y, alpha=np.array(2.0)) is y and np.allclose(y, 2 * old_x + old_y)
        assert blas.scal(x, alpha=norm) is x and np.allclose(x, norm * old_x)
