"""The contestants that run on the device."""

import ctypes
from functools import partial
from typing import Any

import numpy as np

from tuitune import blas
from tuitune.engine.benchmark.contestant import VECTOR_ALPHA, Bound, Contestant
from tuitune.engine.benchmark.messages import CLBLAST
from tuitune.engine.benchmark.problems import VectorProblem
from tuitune.engine.checking.definitions import Array
from tuitune.engine.libraries.clblast.installed import library_path
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.bench.clblast_api import Library, place, scalar
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Option, Structure

_CLBLAST_NAMES = {"cdot": "Cdotu", "zdot": "Zdotu", "cnrm2": "Scnrm2", "znrm2": "Dznrm2"}


class WithCopies(Contestant):
    """`tuitune.blas` on NumPy's arrays."""

    name = "with copies"

    def __init__(self, queue: Any) -> None:
        self.queue = queue

    def call(self, problem: Problem, a: Any, b: Any, c: Any) -> Bound | None:
        routine, letters = problem.definition, problem.definition.letters(problem.form)
        transposed = "C" if routine.c.structure is Structure.HERMITIAN else "T"
        trans_a = "trans_a" if Option.TRANS_B in routine.options else "trans"
        keywords = {
            Option.SIDE: ("side", letters[Option.SIDE]),
            Option.TRIANGLE: ("lower", letters[Option.TRIANGLE] == "L"),
            Option.TRANS_A: (trans_a, letters[Option.TRANS_A].replace("T", transposed)),
            Option.TRANS_B: ("trans_b", letters[Option.TRANS_B]),
        }
        inputs = (a,) if routine.has_one_input else (a, c if routine.is_triangular else b)
        options = dict(keywords[option] for option in routine.options) | {routine.c.name: c}
        return partial(getattr(blas, routine.name), *inputs, queue=self.queue, **options)

    def vector_call(self, problem: VectorProblem, *operands: Any) -> Bound | None:
        function = partial(getattr(blas, problem.routine), queue=self.queue)
        if problem.definition.updates:
            return partial(function, *operands, alpha=VECTOR_ALPHA)
        return partial(function, *operands[:-1], out=operands[-1])


class Tuitune(WithCopies):
    """`tuitune.blas` on arrays that stay on the device."""

    name = "tuitune"

    def put(self, array: Array) -> Any:
        on_device = arrays.empty(self.queue, array.shape, array.dtype, "C")
        _as_bits(on_device).set(_as_bits(array))
        return on_device

    def get(self, array: Any) -> Array:
        found: Array = _as_bits(array).get().view(array.dtype)
        return found

    def copy(self, to: Any, source: Any) -> None:
        to[...] = source

    def finish(self) -> None:
        self.queue.finish()


class CLBlast(Tuitune):
    """As it is installed, with its own parameters. Raises TuituneError or Failure if it is not.

    Its half precision is left out, since that also adds up in half.
    """

    name = CLBLAST

    def __init__(self, queue: Any, column_major: bool = False) -> None:
        super().__init__(queue)
        self.path, self._column_major = library_path(), column_major
        self.library = Library(self.path, queue)

    def put(self, array: Array) -> Any:
        """It wants room for a complex number where it writes a real norm."""
        return super().put(array) if array.ndim else super().put(np.resize(array, 2))[0]

    def call(self, problem: Problem, a: Any, b: Any, c: Any) -> Bound | None:
        if PRECISIONS[problem.precision].is_narrow or not self.library.has(call := dense_call(problem)):
            return None
        return self.library.bind(call, [x.base_data for x in (a, b, c)], 1, 0, self._column_major)

    def vector_call(self, problem: VectorProblem, *operands: Any) -> Bound | None:
        name = _CLBLAST_NAMES.get(problem.series, problem.series.capitalize())
        vectors = [argument for x in operands if x.ndim for argument in place(x.base_data, 0, 1)]
        if problem.definition.updates:
            first = [scalar(problem.precision, VECTOR_ALPHA)]
        else:
            first = place(operands[-1].base_data, 0)
        return self.library.bind_by_name(name, ctypes.c_size_t(problem.length), *first, *vectors)


def _as_bits(array: Any) -> Any:
    """Python's buffers know no bfloat16."""
    return array.view("uint16") if array.dtype.itemsize == 2 else array
