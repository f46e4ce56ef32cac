from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array, to_device

from tuitune import blas
from tuitune.library.device_calls import kernels_for

MISTAKES = [
    (lambda x: blas.gemm(x.wide, x.wide), ValueError, r"b has shape \(4, 6\); pass one with 6 rows"),
    (
        lambda x: blas.gemm(x.square, x.wide, x.other),
        ValueError,
        r"c has shape \(4, 4\); pass one of shape \(4, 6\)",
    ),
    (lambda x: blas.gemm(x.square, x.vector), ValueError, "b has shape .* must be a matrix"),
    (lambda x: blas.gemv(x.square, x.square), ValueError, "x has shape .* must be a vector"),
    (lambda x: blas.gemv(x.wide, x.vector), ValueError, "x has 4 elements; pass one with 6"),
    (lambda x: blas.symv(x.wide, x.vector), ValueError, "a has shape .* square"),
    (lambda x: blas.syr2k(x.wide, x.square), ValueError, "b has shape .* a's shape"),
    (lambda x: blas.trsm(x.square, x.wide, side="R"), ValueError, "b has shape .* 4 columns"),
    (lambda x: blas.gemm(x.square, x.double), TypeError, "b is float64 and a is float32; convert"),
    (lambda x: blas.gemm(x.square, x.square, x.double), TypeError, "c is float64"),
    (lambda x: blas.gemm(x.integer, x.integer), TypeError, "a is int32; convert"),
    (lambda x: blas.gemm(x.square, [[1.0]]), TypeError, "b is of type list"),
    (lambda x: blas.gemm(x.square, x.square, trans_b="X"), ValueError, "trans_b is 'X'; pass one of"),
    (lambda x: blas.gemm(x.square, x.square, x.other, trans_a=["N"]), ValueError, "trans_a is"),
    (lambda x: blas.gemv(x.square, x.vector, trans=3), ValueError, "trans is 3"),
    (lambda x: blas.symv(x.square, x.vector, lower="U"), ValueError, "lower is 'U'; pass True or False"),
    (lambda x: blas.trmm(x.square, x.wide, side="left"), ValueError, "side is 'left'"),
    (lambda x: blas.syrk(x.complex, trans="C"), ValueError, "trans is 'C'; pass one of 'N', 'T'"),
    (lambda x: blas.gemm(x.square, x.square, x.other, alpha=1j), TypeError, "alpha is complex"),
    (lambda x: blas.gemm(x.square, x.square, x.other, beta=np.complex64(1j)), TypeError, "beta is complex"),
    (lambda x: blas.gemm(x.square, x.square, x.other, alpha="2"), TypeError, "alpha is of type str"),
    (lambda x: blas.gemm(x.square, x.square, beta=1), ValueError, "there is no c to scale"),
    (lambda x: blas.gemm(x.square, x.other, x.other), ValueError, "c overlaps b.* copy of b"),
    (lambda x: blas.gemm(x.wide[:, :4], x.square, x.wide[:, 2:]), ValueError, "c overlaps a"),
    (lambda x: blas.gemv(x.square, x.vector, x.square[1]), ValueError, "y overlaps a"),
    (lambda x: blas.syrk(x.square, x.square.T), ValueError, "c overlaps a"),
    (lambda x: blas.trsm(x.square, x.square, overwrite_b=True), ValueError, "the result overlaps a"),
    (lambda x: blas.trmm(x.square, x.other, out=x.other.T), ValueError, "the result overlaps b"),
    (lambda x: blas.trmm(x.square, x.wide, out=x.other, overwrite_b=True), ValueError, "pass only one"),
    (lambda x: blas.gemm(x.square, x.square, x.other, out=x.square), ValueError, "out and c name two places"),
    (lambda x: blas.gemm(x.stack, x.stack[:2]), ValueError, "b has shape .* stack broadcasts with that of a"),
    (lambda x: blas.gemm(x.stack, x.square, x.other), ValueError, r"pass one of shape \(3, 4, 4\)"),
    (lambda x: blas.gemm(x.stack[:2], x.square, x.stack[1:]), ValueError, "c overlaps a"),
    (lambda x: blas.symm(x.stack, x.square), ValueError, "a has shape .* must be a matrix$"),
    (lambda x: blas.gemm(x.half, x.square), TypeError, "b is float32 and a is float16"),
    (lambda x: blas.syrk(x.half), TypeError, "a is float16; convert it with astype to float32/64"),
    (lambda x: blas.hemm(x.wide, x.square), ValueError, "a has shape .* square"),
    (lambda x: blas.herk(x.complex, trans="T"), ValueError, "trans is 'T'; pass one of 'N', 'C'"),
    (lambda x: blas.herk(x.complex, alpha=1j), TypeError, "alpha is complex, so c would not be Hermitian"),
    (lambda x: blas.her2k(x.complex, x.complex, x.complex.copy(), beta=1j), TypeError, "pass a real beta"),
    (lambda x: blas.trsv(x.square, x.wide[0]), ValueError, "x has 6 elements; pass one with 4"),
    (lambda x: blas.trmv(x.square, x.square[0], overwrite_x=True), ValueError, "the result overlaps a"),
    (lambda x: blas.dot(x.vector, x.wide[0]), ValueError, "y has 6 elements; pass one with 4"),
    (lambda x: blas.dot(x.vector, x.double[0]), TypeError, "y is float64 and x is float32"),
    (lambda x: blas.dot(x.vector, x.vector, conjugate="C"), ValueError, "conjugate is 'C'"),
    (lambda x: blas.dot(x.vector, [1.0] * 4), TypeError, "y is of type list"),
    (lambda x: blas.nrm2(x.square), ValueError, "x has shape .* must be a vector"),
    (lambda x: blas.nrm2(x.integer[0]), TypeError, "x is int32"),
    (lambda x: blas.nrm2(x.half[0]), TypeError, "x is float16"),
    (
        lambda x: blas.nrm2(x.vector, out=x.other[0]),
        ValueError,
        r"out has shape \(4,\); pass one of shape \(\)",
    ),
    (lambda x: blas.scal(x.vector, alpha=2, out=x.double[0]), TypeError, "out is float64"),
    (lambda x: blas.scal(x.vector, alpha=1j), TypeError, "alpha is complex"),
    (lambda x: blas.axpy(x.vector[1:], x.vector[:-1]), ValueError, "the result overlaps x"),
]
DEVICE_MISTAKES = [
    (lambda x: blas.scal(x.vector, alpha=x.other[0]), ValueError, r"alpha has shape \(4,\)"),
    (lambda x: blas.scal(x.vector, alpha=x.double[0, 0]), TypeError, "alpha is float64 and x is float32"),
    (lambda x: blas.scal(x.vector, alpha=x.vector[1]), ValueError, "the result overlaps alpha"),
    (lambda x: blas.scal(x.vector.get(), alpha=x.other[0, 0]), TypeError, "alpha is on the device"),
    (
        lambda x: blas.gemm(x.square, x.square, x.other, alpha=x.vector[1]),
        TypeError,
        "alpha is of type Array",
    ),
    (lambda x: blas.gemm(x.square, x.square, x.other, beta=x.vector[1]), TypeError, "beta is of type Array"),
    (lambda x: blas.gemm(x.stack, x.square, repeated(x.other, 3)), ValueError, "its matrices overlap"),
]


def repeated(matrix, count):
    shape, strides = (count, *matrix.shape), (0, *matrix.strides)
    return Array(matrix.queue, shape, matrix.dtype, strides=strides, data=matrix.base_data)


def operands(place):
    def make(shape, dtype=np.float32):
        return place(np.arange(np.prod(shape)).reshape(shape).astype(dtype))

    return SimpleNamespace(
        square=make((4, 4)),
        other=make((4, 4)),
        wide=make((4, 6)),
        stack=make((3, 4, 4)),
        half=make((4, 4), np.float16),
        vector=make((4,)),
        double=make((4, 4), np.float64),
        complex=make((4, 4), np.complex64),
        integer=make((4, 4), np.int32),
    )


@pytest.fixture
def x(queue):
    return operands(lambda values: to_device(queue, values))


@pytest.mark.parametrize(("mistake", "kind", "message"), MISTAKES, ids=[row[2][:30] for row in MISTAKES])
def test_a_mistake_is_named_and_changes_nothing(x, mistake, kind, message):
    on_host, untouched = operands(np.array), operands(np.array)
    for given in (x, on_host):
        with pytest.raises(kind, match=message):
            mistake(given)
    for name, values in vars(untouched).items():
        assert (getattr(x, name).get() == values).all() and (getattr(on_host, name) == values).all()


@pytest.mark.parametrize(
    ("mistake", "kind", "message"), DEVICE_MISTAKES, ids=[row[2] for row in DEVICE_MISTAKES]
)
def test_a_mistake_that_only_device_arrays_allow_is_named(x, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(x)


def test_a_call_that_was_right_once_is_checked_again_on_other_buffers(x):
    blas.gemm(x.square, x.square, x.other)
    with pytest.raises(ValueError, match="c overlaps a"):
        blas.gemm(x.other, x.square, x.other)


def test_an_overlap_through_a_sub_buffer_is_found(queue, x):
    alignment = queue.device.mem_base_addr_align // 8
    whole = to_device(queue, np.zeros(alignment, np.float32))
    part = Array(queue, (4, 4), np.float32, data=whole.base_data.get_sub_region(alignment, 64))
    with pytest.raises(ValueError, match="c overlaps a"):
        blas.gemm(whole[alignment // 4 :][:16].reshape(4, 4), x.square, part)


@pytest.mark.parametrize("view", [np.s_[:, ::2], np.s_[::-1, :3]])
def test_a_device_layout_that_blas_cannot_walk_is_refused(x, view):
    with pytest.raises(ValueError, match=r"b has strides .* pass a copy"):
        blas.gemm(x.square, x.wide[view])


def test_operands_from_two_places_are_refused(queue, x):
    context = cl.Context([queue.device])
    elsewhere = to_device(cl.CommandQueue(context), x.square.get())
    with pytest.raises(ValueError, match="b is in another context"):
        blas.gemm(x.square, elsewhere)
    with pytest.raises(TypeError, match="b is a NumPy array"):
        blas.gemm(x.square, x.square.get())
    with pytest.raises(ValueError, match="no queue"):
        blas.syrk(x.square.with_queue(None))


def test_a_read_only_output_is_refused():
    x = operands(np.array)
    x.other.flags.writeable = False
    with pytest.raises(ValueError, match="b is read-only"):
        blas.trsm(x.square, x.other, overwrite_b=True)


def test_double_on_a_device_without_it_is_refused(queue, x, monkeypatch, fresh_library):
    kernels = kernels_for(queue)[0]
    monkeypatch.setattr(kernels, "device", kernels.device._replace(has_double=False))
    for double in (x.double, x.double.get()):
        with pytest.raises(
            TypeError, match=r"a is float64 .* no double precision; convert the operands to float32"
        ):
            blas.syrk(double)


def test_an_unknown_device_is_refused_with_those_there_are(monkeypatch, listing):
    monkeypatch.setenv("TUITUNE_DEVICE", "abacus")
    with pytest.raises(ValueError, match=f"TUITUNE_DEVICE: no device matches 'abacus'.*{listing.id}"):
        blas.syrk(operands(np.array).square)
