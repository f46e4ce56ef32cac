"""The host's BLAS: the one that NumPy is linked with, through its C interface, on all usable cores."""

import ctypes
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from tuitune.engine.benchmark.contestant import VECTOR_ALPHA, Bound, Contestant, Measurement
from tuitune.engine.benchmark.problems import AnyProblem, VectorProblem
from tuitune.engine.checking.definitions import Array
from tuitune.engine.host.resources import usable_cores
from tuitune.engine.libraries.blas.c_interface import Convention, c_arguments
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem

# NumPy's wheels rename the functions, and count in 64 bits.
_NAMES = {"scipy_cblas_{}64_": ctypes.c_int64, "cblas_{}64_": ctypes.c_int64, "cblas_{}": ctypes.c_int}
_TITLES = {"openblas": "OpenBLAS", "mkl": "MKL", "blis": "BLIS", "flexiblas": "FlexiBLAS"}
_SHORT_CALL_FLOPS = 3e9  # on one core, a few of the scheduler's turns


class HostBlas(Contestant):
    """It has no 16-bit types, and gets those operands as floats."""

    name = "host"

    def __init__(self) -> None:
        core = sys.modules.get("numpy._core._multiarray_umath") or sys.modules["numpy.core._multiarray_umath"]
        self._library = ctypes.CDLL(core.__file__)  # a search in it takes in what it is linked with
        self._pools = ThreadpoolController().select(user_api="blas")
        self._pools.limit(limits=usable_cores())  # our child processes start with one thread

    @property
    def description(self) -> str:
        """With the kernels that it has chosen: it may take a new CPU for an old one, and then runs slowly."""
        for pool in self._pools.info()[:1]:
            name = _TITLES.get(pool["internal_api"], pool["internal_api"])
            kernels = f" for {pool['architecture']}" if pool.get("architecture") else ""
            return f"{name}{kernels} on {pool['num_threads']} thread{'s' * (pool['num_threads'] != 1)}"
        return "NumPy's BLAS"

    def measure(self, problem: AnyProblem, operands: Sequence[Array], seconds: float) -> Measurement | None:
        """A short call gets one thread if that is faster: several wait for any that has lost its core."""
        shared = super().measure(problem, operands, seconds)
        if not shared or problem.flops > _SHORT_CALL_FLOPS:
            return shared
        with self._pools.limit(limits=1):
            alone = super().measure(problem, operands, seconds / 4)
        return alone if alone and alone.gflops > shared.gflops else shared

    def put(self, array: Array) -> Array:
        return array.astype(np.float32 if array.itemsize == 2 else array.dtype)

    def call(self, problem: Problem, a: Array, b: Array, c: Array) -> Bound | None:
        precision = PRECISIONS[problem.precision].accumulator
        if problem.batch > 1:  # CBLAS has no stacks, and NumPy's loop over one is in C
            a, b = (
                x.swapaxes(1, 2) if letter == "T" else x
                for x, letter in zip((a, b), problem.form, strict=True)
            )
            return partial(np.matmul, a, b, out=c)
        if problem.routine == "symv" and precision.is_complex:  # nor has it this, so programs use GEMV
            return partial(np.matmul, a, b, out=c)
        if not (found := self._function(precision.letter + problem.routine)):
            return None
        function, size = found
        operands = [(_address(x), size(x.shape[1] if x.ndim == 2 else 1)) for x in (a, b, c)]
        problem = problem._replace(precision=precision.letter)
        return partial(function, *c_arguments(problem, Convention(size, _scalar), operands))

    def vector_call(self, problem: VectorProblem, *operands: Array) -> Bound | None:
        if problem.routine == "dot":
            return lambda: np.copyto(operands[2], np.dot(operands[0], operands[1]))
        is_norm, precision = problem.routine == "nrm2", PRECISIONS[problem.precision]
        real = "sd"[precision.is_double] * (is_norm and precision.is_complex)
        if not (found := self._function(real + problem.series)):
            return None
        function, size = found
        vectors = [argument for x in operands if x.ndim for argument in (_address(x), size(1))]
        if is_norm:
            function.restype = ctypes.c_double if precision.is_double else ctypes.c_float
            return lambda: operands[1].fill(function(size(problem.length), *vectors))
        return partial(function, size(problem.length), _scalar(problem.precision, VECTOR_ALPHA), *vectors)

    def _function(self, routine: str) -> tuple[Any, Any] | None:
        """With the type of its sizes."""
        names = ((name.format(routine), size) for name, size in _NAMES.items())
        return next(
            ((self._library[name], size) for name, size in names if hasattr(self._library, name)), None
        )


def _address(array: Array) -> Any:
    return array.ctypes.data_as(ctypes.c_void_p)


def _scalar(letter: str, value: complex) -> Any:
    precision = PRECISIONS[letter]
    real: Any = ctypes.c_double if precision.is_double else ctypes.c_float
    return (real * 2)(value.real, value.imag) if precision.is_complex else real(value.real)
