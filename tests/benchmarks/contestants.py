"""tuitune and its peers behind one interface. All work on the same row-major data.

A contestant has `put` (an array to its memory), `rows` (some of one back), `copy`, `finish`, and
`call`, which returns a function that makes one whole call, or None if it lacks the routine.
"""

import ctypes
import os
import tempfile
from unittest import mock

import numpy as np
import pyopencl as cl
import pyopencl.array

from tuitune import blas
from tuitune.engine.libraries.clblast.installed import library_path
from tuitune.engine.libraries.clblast.mixes import exists
from tuitune.engine.opencl.arrays import QueueState
from tuitune.engine.opencl.bench.clblast_api import Library
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.library.device_calls import kernels_for


class OnOpenCL:
    def __init__(self, queue):
        self.queue, self.finish = queue, queue.finish

    def put(self, array):
        return cl.array.to_device(self.queue, array)

    def rows(self, array, indices):
        return array.get() if array.ndim == 1 else np.stack([array[int(i)].get() for i in indices])

    def copy(self, to, source):
        cl.enqueue_copy(self.queue, to.base_data, source.base_data)


class Tuitune(OnOpenCL):
    name = "tuitune"

    def call(self, problem, a, b, c):
        form, function = problem.form, getattr(blas, problem.routine)
        match problem.routine:
            case "gemm":
                return lambda: function(a, b, c, trans_a=form[0], trans_b=form[1])
            case "gemv":
                return lambda: function(a, b, c, trans=form)
            case "symv":
                return lambda: function(a, b, c, lower=form == "L")
            case "syrk":
                return lambda: function(a, c, lower=form[0] == "L", trans=form[1])
            case "syr2k":
                return lambda: function(a, b, c, lower=form[0] == "L", trans=form[1])
            case "trmm":
                return lambda: function(a, b, out=c, side=form[0], lower=form[1] == "L", trans=form[2])
        return lambda: function(a, c, overwrite_b=True, side=form[0], lower=form[1] == "L", trans=form[2])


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
        families = super().families(problem)
        return [family for family in families if not family.switch and "level3/ptx.cl" not in family.files]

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


def c_scalar(precision, value):
    real = ctypes.c_double if PRECISIONS[precision].is_double else ctypes.c_float
    if not PRECISIONS[precision].is_complex:
        return real(value)
    return type("Complex", (ctypes.Structure,), {"_fields_": [("re", real), ("im", real)]})(value, 0)


def checked(function, *arguments):
    def call():
        if status := function(*arguments):
            raise RuntimeError(f"{function.__name__} returned {status}")

    return call


class CLBlast(OnOpenCL):
    name = "CLBlast"

    def __init__(self, queue, column_major=False):
        super().__init__(queue)
        self.library, self.column_major = Library(library_path(), queue), column_major

    def call(self, problem, a, b, c):
        if not exists(problem.routine, problem.precision):
            return None
        return self.library.bind(
            dense_call(problem), [x.base_data for x in (a, b, c)], 1, 0, self.column_major
        )


class CuBlas:
    """Column-major, so it is given the transposed problem, which is the same work on the same bytes."""

    name = "cuBLAS"

    def __init__(self):
        import cupy
        from cuda.pathfinder import load_nvidia_dynamic_lib

        self.put, self.copy, self.finish = cupy.asarray, cupy.copyto, cupy.cuda.Device().synchronize
        self.library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        self.handle = ctypes.c_void_p(cupy.cuda.Device().cublas_handle)

    def rows(self, array, indices):
        return (array if array.ndim == 1 else array[indices]).get()

    def call(self, problem, a, b, c):
        routine, form, shape = problem.routine, problem.form, problem.shape
        a, b, c = ((ctypes.c_void_p(x.data.ptr), x.shape[1] if x.ndim == 2 else 1) for x in (a, b, c))
        one, zero = (ctypes.pointer(c_scalar(problem.precision, value)) for value in (1, 0))
        # Its enumerations count from 0: N, T; lower, upper; left, right.
        match routine:
            case "gemm":
                m, n, k = shape
                arguments = form[1] == "T", form[0] == "T", n, m, k, one, *b, *a, zero, *c
            case "gemv":
                arguments = form == "N", *shape[::-1], one, *a, *b, zero, *c
            case "symv":
                arguments = form == "L", *shape, one, *a, *b, zero, *c
            case "syrk" | "syr2k":
                operands = *a, *(b if routine == "syr2k" else ())
                arguments = form[0] == "L", form[1] == "N", *shape, one, *operands, zero, *c
            case _:
                operands = *a, *(b if routine == "trmm" else ()), *c
                arguments = form[0] == "L", form[1] == "L", form[2] == "T", 0, *shape[::-1], one, *operands
        function = getattr(self.library, f"cublas{problem.precision.upper()}{routine}_v2")
        return checked(function, self.handle, *arguments)


def openblas_kernels():
    """It may take a new CPU for an older one, and then runs at half its speed."""
    from threadpoolctl import threadpool_info

    found = {one["architecture"] for one in threadpool_info() if one["internal_api"] == "openblas"}
    return " and ".join(sorted(found))


class OpenBlas:
    """SciPy's, on transposed views, which it takes without a copy."""

    name = "OpenBLAS"
    put, copy = staticmethod(np.array), staticmethod(np.copyto)

    def __init__(self):
        from scipy.linalg import blas as fortran

        self.fortran = fortran

    def finish(self):
        """Its calls return when they are done."""

    def rows(self, array, indices):
        return array.copy() if array.ndim == 1 else array[indices]

    def call(self, problem, a, b, c):
        form, function = problem.form, getattr(self.fortran, problem.precision + problem.routine, None)
        if not function:
            return None
        a, b, c = a.T, b.T, c.T
        match problem.routine:
            case "gemm":
                return lambda: function(1, b, a, 0, c, form[1] == "T", form[0] == "T", overwrite_c=True)
            case "gemv":
                return lambda: function(1, a, b, 0, c, trans=form == "N", overwrite_y=True)
            case "symv":
                return lambda: function(1, a, b, 0, c, lower=form == "U", overwrite_y=True)
            case "syrk" | "syr2k":
                inputs = (a, b) if problem.routine == "syr2k" else (a,)
                return lambda: function(1, *inputs, 0, c, form[1] == "N", form[0] == "U", overwrite_c=True)
        return lambda: function(1, a, c, form[0] == "L", form[1] == "U", form[2] == "T", overwrite_b=True)


class NumPy(OpenBlas):
    """NumPy carries an OpenBLAS of its own, and offers only GEMM of it."""

    name = "NumPy"

    def __init__(self):
        """It needs no SciPy."""

    def call(self, problem, a, b, c):
        if problem.routine != "gemm":
            return None
        a, b = (x.T if letter == "T" else x for x, letter in zip((a, b), problem.form, strict=True))
        return lambda: np.matmul(a, b, out=c)
