"""NumPy operands, new outputs, events, threads, and matrices of great size."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.tools
import pytest
from pyopencl.array import Array, to_device

from tests.tuitune.library.oracle import TRIANGULAR, Example, all_options, random
from tuitune import blas
from tuitune.engine.opencl.copier import Copier
from tuitune.engine.opencl.executor import Executable
from tuitune.kernels.model.routines import ALL_ROUTINES
from tuitune.library.device_calls import kernels_for


def matrices(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [random(rng, shape, dtype) for shape in shapes]


def close(found, expected):
    found = found.get() if isinstance(found, Array) else found
    return found.shape == expected.shape and np.allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("routine", ALL_ROUTINES)
@pytest.mark.parametrize("largest_buffer", [None, 3000], ids=["whole", "in blocks"])
def test_numpy_operands_of_any_layout_and_size_work(queue, routine, largest_buffer, monkeypatch):
    uploads, upload, rng = [], Copier.upload, np.random.default_rng(0)
    monkeypatch.setattr(Copier, "upload", lambda *given: uploads.append(given[-1].nbytes) or upload(*given))
    if largest_buffer:
        kernels = kernels_for(queue)[0]
        monkeypatch.setattr(kernels, "device", kernels.device._replace(max_buffer=largest_buffer))

    def some_layout(x):
        return [
            x,
            np.asfortranarray(x),
            np.repeat(x[::-1], 2, axis=-1)[::-1][..., ::2] if x.ndim == 2 else x,
        ][rng.integers(3)]

    for options, sizes in product(
        all_options(routine, "c"), [(45, 23, 31), (21, 50, 90), (0, 3, 2), (3, 2, 0)]
    ):
        example = Example(rng, routine, "c", sizes, options, 0.7 - 0.9j, rng.choice([0, 1.3j]))
        a, b, c = map(some_layout, (example.a, example.b.copy(), example.c.copy()))
        c = b if routine in TRIANGULAR and rng.integers(2) else c
        assert example.run(a, b, c) is c
        assert example.error_ratio(c) < 16, example
        assert np.isnan(c[~example.written]).all()
    assert (max(uploads) <= 3000) == bool(largest_buffer)


@pytest.mark.parametrize("precision", "sh")
@pytest.mark.parametrize("largest_buffer", [None, 1500], ids=["whole", "in blocks"])
def test_numpy_stacks_work_and_a_narrow_sum_is_never_cut(queue, precision, largest_buffer, monkeypatch):
    rng, kernels = np.random.default_rng(0), kernels_for(queue)[0]
    if largest_buffer:
        monkeypatch.setattr(kernels, "device", kernels.device._replace(max_buffer=largest_buffer))
    for stacks in [((3,), (3,)), ((2, 1), (3,)), ((), (1, 2)), ((0, 2), ())]:
        example = Example(rng, "gemm", precision, (5, 7, 200), {}, 0.7, 1.3, stacks)
        a, c = np.asfortranarray(example.a), np.asfortranarray(example.c)
        b = np.broadcast_to(example.b, (*c.shape[:-2], 200, 7))
        assert example.run(a, b, c) is c and example.error_ratio(c) < 16, example


def test_a_stack_takes_one_launch_and_bfloat16_comes_back_as_it_went(queue, fresh_library):
    (x,) = matrices((2, 16, 3, 8), dtype=ml_dtypes.bfloat16)
    on_device = to_device(queue, x.view(np.uint16)).view(x.dtype).transpose((0, 2, 1, 3))
    scores = blas.gemm(on_device, on_device, trans_b=True)
    (prepared,) = kernels_for(queue)[0].prepared.values()
    assert len(prepared.executable.steps) == 1
    heads = x.transpose(0, 2, 1, 3)
    on_host = blas.gemm(heads, heads, trans_b=True)
    assert on_host.dtype == scores.dtype == x.dtype
    assert scores.view(np.uint16).get().tobytes() == on_host.tobytes()
    assert np.allclose(
        on_host.astype(float), heads.astype(float) @ heads.astype(float).swapaxes(2, 3), rtol=2**-8
    )


@pytest.mark.parametrize("on_device", [False, True])
def test_out_and_booleans_for_trans_work_as_in_numpy_and_scipy(queue, on_device):
    a, b = matrices((4, 4), (4, 4), dtype=np.complex64)
    d_a, d_b, out = (to_device(queue, one) if on_device else one.copy() for one in (a, b, np.zeros_like(a)))
    assert blas.gemm(d_a, d_b, trans_a=True, trans_b=np.False_, out=out) is out and close(out, a.T @ b)
    assert close(blas.gemm(d_a, d_b, trans_b=2, beta=1, out=out), a.T @ b + a @ b.conj().T)
    assert close(blas.herk(d_a, trans=True), np.tril(a.conj().T @ a))
    assert close(blas.trmv(d_a, d_b[0], trans=True, out=out[1]), np.tril(a).T @ b[0])
    for name in set(blas.__all__) - {"DatabaseWarning", "reload"}:
        assert "out" in inspect.signature(getattr(blas, name)).parameters, name


@pytest.mark.parametrize(("lower", "trans"), [*product((True, False), repeat=2)])
def test_an_inf_in_x_reaches_only_the_results_of_trmv_that_depend_on_it(lower, trans):
    x = np.ones(70, np.float32)
    x[33] = np.inf
    found = blas.trmv(np.ones((70, 70), np.float32), x, lower=lower, trans=trans)
    assert (found == (np.cumsum(x) if lower != trans else np.cumsum(x[::-1])[::-1])).all()


def test_a_hermitian_routine_on_real_operands_is_the_symmetric_one():
    a, b = matrices((5, 5), (5, 5))
    assert (blas.hemm(a, b) == blas.symm(a, b)).all() and (blas.hemv(a, b[0]) == blas.symv(a, b[0])).all()
    assert (blas.herk(a, trans="C") == blas.syrk(a, trans="T")).all()


@pytest.mark.parametrize("on_device", [False, True])
def test_without_an_output_a_new_one_is_made_and_the_inputs_are_left_alone(queue, on_device):
    a, b, x = matrices((5, 5), (5, 3), 5)
    a += np.eye(5, dtype=a.dtype) * 3
    d_a, d_b, d_x = (to_device(queue, one) if on_device else one.copy() for one in (a, b, x))
    assert close(blas.gemm(d_a, d_b), a @ b)
    assert close(blas.gemv(d_b, d_x, trans="t"), x @ b)
    assert close(blas.symv(d_a, d_x), (np.tril(a) + np.tril(a, -1).T) @ x)
    assert close(blas.syrk(d_b), np.tril(b @ b.T))
    assert close(blas.syr2k(d_b, d_b, lower=False, trans="T"), np.triu(2 * b.T @ b))
    assert close(blas.trmm(d_a, d_b), np.tril(a) @ b)
    assert close(blas.trsm(d_a, d_b.T, side="R"), b.T @ np.linalg.inv(np.tril(a)))
    assert type(blas.gemm(d_a, d_b)) is type(d_a)
    assert close(d_a, a) and close(d_b, b)


def test_separate_blocks_of_one_matrix_may_be_input_and_output(queue):
    (m,) = matrices((40, 40))
    d = to_device(queue, m)
    blas.gemm(d[20:, :20], d[:20, 20:], d[20:, 20:], alpha=-1, beta=1)
    m[20:, 20:] -= m[20:, :20] @ m[:20, 20:]
    assert close(d, m)


def test_arrays_from_a_memory_pool_work(queue):
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    a, b = matrices((9, 7), (7, 5))
    product = blas.gemm(to_device(queue, a, allocator=pool), to_device(queue, b, allocator=pool))
    assert close(product, a @ b) and product.allocator is pool


def test_calls_wait_for_events_and_do_not_block(queue):
    a, b = matrices((30, 30), (30, 30))
    d_a, d_b, d_c = (to_device(queue, x) for x in (np.zeros_like(a), b, np.zeros_like(a)))
    blas.gemm(d_a, d_b, d_c).finish()
    gate, other_queue = cl.UserEvent(queue.context), cl.CommandQueue(queue.context)
    try:
        d_a.events.append(cl.enqueue_copy(other_queue, d_a.base_data, a, wait_for=[gate], is_blocking=False))
        for _ in range(40):  # more than Array.add_event would take without blocking
            blas.gemm(d_a, d_b, d_c, beta=1)
        assert all(x.events[-1].command_execution_status > 0 for x in (d_a, d_b, d_c))
        assert len(d_c.events) == 1
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert np.allclose(d_c.get(other_queue), 40 * a @ b, atol=1e-2)


def test_a_call_asks_the_driver_to_wait_only_for_events_that_are_not_its_own_queues(queue):
    first, second = ([to_device(queue, x) for x in matrices(*[(8, 8)] * 3)] for _ in range(2))
    for operands in first, second:
        blas.gemm(*operands)
    with mock.patch.object(Executable, "enqueue", autospec=True, side_effect=Executable.enqueue) as enqueue:
        (done,) = blas.gemm(*first).events
        blas.gemm(*first, queue=cl.CommandQueue(queue.context)).finish()
    awaited = [call.args[5] for call in enqueue.call_args_list]
    assert awaited[0] is None and set(awaited[1]) == {done}


@pytest.mark.parametrize("queues", ["one", "one each", "out of order"])
def test_threads_do_not_disturb_each_other(queue, queues):
    def work(seed):
        own = queue if queues == "one" else unordered or cl.CommandQueue(queue.context)
        rng = np.random.default_rng(seed)
        a, b = np.tril(random(rng, (50 + seed,) * 2, np.float32)), random(rng, (50 + seed, 30), np.float32)
        d_a, copies = to_device(own, a), [to_device(own, b) for _ in range(25)]
        # In place, TRMM goes through the queue's workspace.
        results = [blas.trmm(d_a, d_b, alpha=i, overwrite_b=True) for i, d_b in enumerate(copies)]
        return all(close(result, i * a @ b) for i, result in enumerate(results))

    unordered = None
    if queues == "out of order":
        unordered = cl.CommandQueue(
            queue.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        )
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_a_split_sum_repeats_bit_for_bit(queue):
    a, b = matrices((5, 40000), (40000, 7))
    d_a, d_b = to_device(queue, a), to_device(queue, b)
    results = [blas.gemm(d_a, d_b).get() for _ in range(5)]
    assert len({result.tobytes() for result in results}) == 1
    assert np.allclose(results[0], a @ b, atol=1e-2)


@pytest.mark.parametrize("routine", [name for name, one in ALL_ROUTINES.items() if "s" in one.precisions])
def test_rows_past_two_to_the_31_elements_are_found(queue, routine):
    """Three matrices side by side, with rows so far apart that the last starts past 2^31."""
    rows, ld = 40, 2**31 // 38 // 4 * 4
    if rows * ld * 4 <= queue.device.max_mem_alloc_size:
        memory = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, rows * ld * 4)

        def move(row, column, values, back):
            ends, side = ((values, memory), "src") if back else ((memory, values), "dst")
            cl.enqueue_copy(queue, *ends, **{f"{side}_offset": (row * ld + column) * 4})
    elif "Portable Computing Language" in queue.device.platform.name:
        # Too large for a buffer, but PoCL takes any host address, and untouched pages cost nothing.
        host = np.empty(rows * ld, np.float32)
        memory = cl.SVM(host)

        def move(row, column, values, back):
            queue.finish()
            place = host[row * ld + column :][: len(values)]
            np.copyto(*((values, place) if back else (place, values)))
    else:
        pytest.skip("the device has no buffer that large")

    rng = np.random.default_rng(0)
    for options in all_options(routine, "s")[::2][:4]:
        example = Example(rng, routine, "s", (rows,) * 3, options, 0.7, 1.3)
        views = []
        for column, values in zip((0, 64, 128), (example.a, example.b, example.c), strict=True):
            for row in range(rows):
                move(row, column, values.reshape(rows, -1)[row], back=False)
            strides = (ld * 4, 4)[: values.ndim]
            views.append(
                Array(queue, values.shape, values.dtype, strides=strides, data=memory, offset=column * 4)
            )
        example.run(*views)
        result = np.empty_like(example.c)
        for row in range(rows):
            move(row, 128, result.reshape(rows, -1)[row], back=True)
        assert example.error_ratio(result) < 16, example
