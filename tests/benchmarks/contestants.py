"""The contestants that `tuitune bench` lacks: cuBLAS, and tuitune with parts of it left out."""

import ctypes
import os
import tempfile
from functools import partial
from unittest import mock

import pyopencl as cl

from tuitune.bench import contestants
from tuitune.engine.benchmark.contestant import Contestant
from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.dtypes import dtype_of
from tuitune.engine.libraries.blas.c_interface import Convention, c_arguments
from tuitune.engine.opencl.arrays import QueueState
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.library.device_calls import kernels_for

# cuBLAS's codes for CBLAS's options, and those of its types.
CUBLAS_OPTIONS = {111: 0, 112: 1, 113: 2, 122: 0, 121: 1, 141: 0, 142: 1, 131: 0}
CUDA_TYPES = {"s": 0, "d": 1, "h": 2, "c": 4, "z": 5, "b": 14}
SUM_IN_FLOATS, DEFAULT_ALGORITHM = 68, -1


def usual_peer(device):
    return HostBlas() if device.is_cpu else CuBlas()


class Tuitune(contestants.Tuitune):
    """With TRMM out of place, as cuBLAS's is."""

    def call(self, problem, a, b, c):
        bound = super().call(problem, a, b, c)
        return partial(bound.func, a, b, **bound.keywords) if problem.routine == "trmm" else bound


class Bare(Tuitune):
    """tuitune's launches with their arguments already set: the most that less Python could gain."""

    name = "bare"

    def call(self, problem, a, b, c):
        with mock.patch.object(QueueState, "run", autospec=True, side_effect=QueueState.run) as run:
            super().call(problem, a, b, c)()
        steps = run.call_args.args[1].steps
        if len({id(step.kernel) for step in steps}) < len(steps):  # a kernel holds one set of arguments
            return None

        def enqueue():
            for step in steps:
                cl.enqueue_nd_range_kernel(self.queue, step.kernel, step.global_size, step.local_size)

        return enqueue


class PortableCatalog(Catalog):
    """Without the shipped defaults, or the families for one vendor."""

    def families(self, problem):
        return [one for one in super().families(problem) if one.name not in ("split", "mma", "wgmma")]

    def plain_variants(self, problem):
        return self.chooser.guesses(problem)


class InOwnContext(Tuitune):
    """The library reads its database and its switches once for each context."""

    def __init__(self, queue, **variables):
        self.context = cl.Context([queue.device])
        super().__init__(cl.CommandQueue(self.context))
        with mock.patch.dict(os.environ, variables):
            kernels_for(self.queue)


class WithoutDatabase(InOwnContext):
    """tuitune as it is before any tuning."""

    name = "no database"

    def __init__(self, queue):
        with tempfile.TemporaryDirectory() as empty:
            super().__init__(queue, TUITUNE_DB=empty)


class Untuned(WithoutDatabase):
    """tuitune with its portable defaults."""

    name = "untuned"

    def __init__(self, queue):
        super().__init__(queue)
        lookup = kernels_for(self.queue)[0].lookup
        lookup.catalog = PortableCatalog(lookup.catalog.device)


class Plain(InOwnContext):
    """tuitune with splitting off."""

    name = "plain"

    def __init__(self, queue):
        super().__init__(queue, TUITUNE_SPLIT="0")


def by_address(letter, value):
    real = ctypes.c_double if PRECISIONS[letter].is_double else ctypes.c_float
    return (real * 2)(value.real, value.imag)


def checked(function, *arguments):
    def call():
        if status := function(*arguments):
            raise RuntimeError(f"{function.__name__} returned {status}")

    return call


class CuBlas(Contestant):
    """Column-major, so it is given the transposed problem, which is the same work on the same bytes."""

    name = "cuBLAS"

    def __init__(self):
        import cupy
        from cuda.pathfinder import load_nvidia_dynamic_lib

        self.cupy, self.copy, self.finish = cupy, cupy.copyto, cupy.cuda.Device().synchronize
        self.library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        self.handle = ctypes.c_void_p(cupy.cuda.Device().cublas_handle)

    def put(self, array):
        """CuPy holds bfloat16 as mere bits."""
        return self.cupy.asarray(array.view("uint16") if array.dtype.name == "bfloat16" else array)

    def get(self, array):
        found = array.get()
        return found.view(dtype_of(PRECISIONS["b"])) if found.dtype == "uint16" else found

    def call(self, problem, a, b, c):
        is_narrow, is_stack = PRECISIONS[problem.precision].is_narrow, problem.batch > 1
        kind = [CUDA_TYPES[problem.precision]] * is_narrow
        a, b, c = (
            [ctypes.c_void_p(x.data.ptr), *kind, x.shape[-1] if x.ndim > 1 else 1]
            + [ctypes.c_int64(x[0].size)] * is_stack
            for x in (a, b, c)
        )
        convention = Convention(int, by_address)
        _, *arguments = c_arguments(problem, convention, (a, b, c), column_major=True)
        count = len(problem.form) + problem.definition.is_triangular
        arguments[:count] = map(CUBLAS_OPTIONS.get, arguments[:count])
        if problem.routine == "trmm":  # it has an output of its own, where CBLAS works in place
            arguments[-2:] = *b, *c
        arguments += [problem.batch] * is_stack + [SUM_IN_FLOATS, DEFAULT_ALGORITHM] * is_narrow
        routine = problem.routine + "StridedBatched" * is_stack
        if is_narrow:
            name = f"cublasG{routine[1:]}Ex"
        else:
            name = f"cublas{problem.precision.upper()}{routine}{'_v2' * (not is_stack)}"
        return checked(getattr(self.library, name), self.handle, *arguments)
