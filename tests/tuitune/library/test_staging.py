"""Copies through pinned memory, forced on any device and with chunks of a few elements."""

import gc
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pyopencl as cl
import pytest

from tests.tuitune.library.oracle import TRIANGULAR, Example, all_options
from tuitune import blas
from tuitune.engine.opencl import copier
from tuitune.kernels.model.routines import ALL_ROUTINES
from tuitune.library.device_calls import kernels_for

CHUNK_BYTES = 256
LAYOUTS = (
    np.copy,
    np.asfortranarray,
    lambda x: np.repeat(x[::-1], 2, axis=-1)[::-1][..., ::2],
    lambda x: np.repeat(x.T, 3, axis=-1)[..., ::3].T,
)


@pytest.fixture
def use_copier(queue, monkeypatch):
    """Gives the library a new copier, as for a device with memory of its own or one without."""
    monkeypatch.setattr(copier, "CHUNK_BYTES", CHUNK_BYTES)
    monkeypatch.setattr(copier, "LEAST_STAGED_BYTES", 100)
    monkeypatch.setattr(copier, "usable_cores", lambda: 4)

    def use(**facts):
        kernels = kernels_for(queue)[0]
        device = kernels.device._replace(**{"type": "gpu", "shares_host_memory": False} | facts)
        kernels.copier = copier.Copier(device)

    use()
    yield use
    kernels = kernels_for(queue)[0]
    kernels.copier = copier.Copier(kernels.device)


@pytest.fixture
def copies(monkeypatch):
    """The sizes of the copies between host and device."""
    sizes, enqueue = [], cl.enqueue_copy

    def enqueue_copy(queue, *ends, **options):
        sizes.extend(end.nbytes for end in ends if isinstance(end, np.ndarray))
        return enqueue(queue, *ends, **options)

    monkeypatch.setattr(cl, "enqueue_copy", enqueue_copy)
    return sizes


def factors(n=40, seed=0):
    """Of small integers, so that their product is exact."""
    return np.random.default_rng(seed).integers(-9, 9, (2, n, n)).astype(np.complex64)


@pytest.mark.parametrize("routine", ALL_ROUTINES)
def test_staged_calls_give_the_bits_of_plain_ones_in_every_layout(use_copier, copies, routine):
    rng = np.random.default_rng(0)
    for options, sizes in product(all_options(routine, "c")[::3], [(45, 13, 31), (1, 50, 70), (9, 5, 0)]):
        example = Example(rng, routine, "c", sizes, options, 0.7 - 0.9j, rng.choice([0, 1.3j]))
        layouts = [LAYOUTS[index] for index in rng.integers(len(LAYOUTS), size=3)]
        outputs = ["given", *["new"] * int(example.beta == 0), *["b"] * (routine in TRIANGULAR)]
        for output in outputs:
            results = []
            for shared in (True, False):
                use_copier(shares_host_memory=shared)
                copies.clear()
                values = example.a, example.b, example.c
                a, b, c = (layout(x.copy()) for layout, x in zip(layouts, values, strict=True))
                results.append(example.run(a, b, {"given": c, "new": None, "b": b}[output]))
            assert max(copies, default=0) <= CHUNK_BYTES
            assert results[0].tobytes() == results[1].tobytes(), example
            assert example.error_ratio(results[1]) < 16, example


def test_calls_in_blocks_are_staged_too(queue, use_copier, copies, monkeypatch):
    kernels, (a, b) = kernels_for(queue)[0], factors()
    monkeypatch.setattr(kernels, "device", kernels.device._replace(max_buffer=4000))
    assert (blas.trmm(a, b) == np.tril(a) @ b).all()
    assert (blas.syrk(a) == np.tril(a @ a.T)).all()
    assert max(copies) <= CHUNK_BYTES


@pytest.mark.parametrize("cause", ["a CPU", "shared memory", "few cores", "small", "no pinned memory"])
def test_the_driver_copies_where_staging_would_not_pay_or_cannot_be_had(
    use_copier, copies, monkeypatch, cause
):
    if cause == "no pinned memory":
        monkeypatch.setattr(copier, "CHUNK_BYTES", 2**50)
    elif cause == "few cores":
        monkeypatch.setattr(copier, "usable_cores", lambda: 1)
    elif cause == "small":
        monkeypatch.setattr(copier, "LEAST_STAGED_BYTES", 2**20)
    else:
        use_copier(**({"type": "cpu"} if cause == "a CPU" else {"shares_host_memory": True}))
    a, b = factors()
    assert (blas.gemm(a, b) == a @ b).all()
    assert copies == [a.nbytes] * 3


def test_threads_share_the_pinned_memory_and_the_kept_buffers(use_copier):
    def work(seed):
        a, b = factors(20 + seed % 2, seed)
        return (blas.gemm(a, b) == a @ b).all()

    with ThreadPoolExecutor(5) as pool:
        assert all(pool.map(work, range(40)))


@pytest.mark.parametrize(("memory", "allocations"), [(2**30, 0), (2**16, 3)])
def test_the_next_call_reuses_buffers_unless_they_are_much_of_the_device(
    use_copier, monkeypatch, memory, allocations
):
    use_copier(global_memory=memory)
    blas.syrk(factors()[0])
    blas.gemm(*factors())
    made, buffer = [], cl.Buffer
    monkeypatch.setattr(cl, "Buffer", lambda *given: made.append(given) or buffer(*given))
    a, b = factors(seed=1)
    assert (blas.gemm(a, b) == a @ b).all()
    assert len(made) == allocations
    assert (blas.syrk(a) == np.tril(a @ a.T)).all()  # no trace of the buffer's last result


def test_a_call_waits_for_what_the_given_queue_is_still_copying(queue, use_copier):
    (a, b), gate = factors(), cl.UserEvent(queue.context)
    blas.gemm(a, b)
    source, late = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a), np.zeros_like(a)
    filling = cl.enqueue_copy(queue, late, source, wait_for=[gate], is_blocking=False)
    threading.Timer(0.1, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    assert (blas.gemm(late, b, queue=queue) == a @ b).all()
    filling.wait()


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, MemoryError])
def test_nothing_is_written_after_a_call_has_raised(use_copier, monkeypatch, trouble):
    (a, b), enqueue, together = factors(), cl.enqueue_copy, threading.Barrier(4, timeout=10)
    c, once = np.full_like(a, 0.5), threading.Lock()

    def slow_download(queue, target, source, **options):
        if isinstance(target, np.ndarray):
            together.wait()
            if threading.current_thread() is threading.main_thread():
                if trouble is KeyboardInterrupt:
                    raise trouble
            elif once.acquire(blocking=False):
                if trouble is MemoryError:
                    raise trouble
                time.sleep(0.1)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)  # Ctrl-C again
            time.sleep(0.2)
        return enqueue(queue, target, source, **options)

    with monkeypatch.context() as patch:
        patch.setattr(cl, "enqueue_copy", slow_download)
        with pytest.raises(trouble):
            blas.gemm(a, b, c)
    assert 0 < (c != 0.5).sum() * c.itemsize <= 3 * CHUNK_BYTES
    c[...] = 0.5
    time.sleep(0.3)
    assert (c == 0.5).all()
    assert (blas.gemm(a, b, c) == a @ b).all()


def test_a_failed_copy_holds_no_device_memory_until_the_next_collection(use_copier, monkeypatch, request):
    made, allocate, enqueue = [], copier.Copier.allocate, cl.enqueue_copy

    def watched_allocate(*given):
        on_device = allocate(*given)
        made.extend(map(weakref.ref, on_device))
        return on_device

    def failing_download(queue, target, source, **options):
        if isinstance(target, np.ndarray):
            raise MemoryError
        return enqueue(queue, target, source, **options)

    monkeypatch.setattr(copier.Copier, "allocate", watched_allocate)
    monkeypatch.setattr(cl, "enqueue_copy", failing_download)
    gc.disable()
    request.addfinalizer(gc.enable)
    with pytest.raises(MemoryError):
        blas.gemm(*factors())
    assert [array() for array in made] == [None] * 3


def test_reload_frees_the_pinned_memory_and_ends_the_threads(use_copier, monkeypatch):
    gc.collect()  # the tracebacks that other tests have kept hold the library's state
    maps, enqueue, before = [], cl.enqueue_map_buffer, set(threading.enumerate())

    def enqueue_map_buffer(*given):
        pinned, event = enqueue(*given)
        maps.append((pinned.nbytes, weakref.ref(pinned)))
        return pinned, event

    monkeypatch.setattr(cl, "enqueue_map_buffer", enqueue_map_buffer)
    for n in (30, 60):
        blas.gemm(*factors(n))
    ((size, pinned),), threads = maps, set(threading.enumerate()) - before
    assert size == 4 * CHUNK_BYTES and pinned() is not None and threads
    blas.reload()
    for thread in threads:
        thread.join(10)
    assert pinned() is None and not any(thread.is_alive() for thread in threads)


AT_EXIT = """
import atexit, numpy as np, pyopencl as cl
from tuitune.engine.opencl.staging import Staging
from tuitune.library.host_calls import default_queue

queue, sent, back = default_queue(""), np.arange(1000), np.zeros(1000, int)
staging, buffer = Staging(queue, 4, 256), cl.Buffer(queue.context, 0, sent.nbytes)
staging.upload(buffer, sent)
atexit.register(lambda: print(staging.download(back, buffer) or back.sum()))
"""


def test_copies_work_at_exit_when_no_thread_can_help():
    assert subprocess.check_output([sys.executable, "-c", AT_EXIT], text=True) == "499500\n"
