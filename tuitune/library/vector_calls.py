"""dot, nrm2, axpy and scal. They have no variants, so there is nothing to look up or to record."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.executor import Executable, scalar_packer
from tuitune.kernels.level1.vectors import DeviceAlpha, backward, reduction, update
from tuitune.kernels.model.call import Slot
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import BLAS_PRECISIONS, Precision
from tuitune.library import device_calls, forks, host_calls
from tuitune.library.dispatch import refuse_mixed
from tuitune.library.signature import check_flag, check_number, common_precision, overlapping
from tuitune.library.views import is_same_view, overlap, view

_DeviceArray = arrays.DeviceArray


class VectorRoutine(NamedTuple):
    sums: bool  # to one number; else out = alpha x + y
    takes_y: bool
    conjugate: bool = False

    @property
    def names(self) -> tuple[str, str, str]:
        return "x", "y", "out"


DOT, NRM2 = VectorRoutine(sums=True, takes_y=True), VectorRoutine(sums=True, takes_y=False)
AXPY, SCAL = VectorRoutine(sums=False, takes_y=True), VectorRoutine(sums=False, takes_y=False)


class _Prepared(NamedTuple):
    precision: Precision
    executables: tuple[Executable, ...]  # forward and backward
    pack: Callable[[Any], bytes]


def dispatch_vectors(routine: VectorRoutine, x: Any, y: Any, out: Any, alpha: Any, queue: Any) -> Any:
    """`y` is `x` for a routine without one. Only a sum may have None for `out`."""
    if (
        isinstance(x, _DeviceArray)
        and isinstance(y, _DeviceArray)
        and (out is None or isinstance(out, _DeviceArray))
    ):
        forks.enter()
        return _run_on_device(routine, x, y, out, alpha, queue)
    if (
        isinstance(x, np.ndarray)
        and isinstance(y, np.ndarray)
        and (out is None or isinstance(out, np.ndarray))
    ):
        return _run_on_host_arrays(routine, x, y, out, alpha, queue)
    refuse_mixed(routine.names, x, y, out)


def _check(routine: VectorRoutine, x: Any, y: Any, out: Any) -> Precision:
    precision = common_precision((("x", x), ("y", y)), "".join(BLAS_PRECISIONS))
    check_flag("conjugate", routine.conjugate)
    for name, vector in (("x", x), ("y", y)):
        if len(vector.shape) != 1:
            raise ValueError(f"{name} has shape {vector.shape}; reshape it, since it must be a vector")
    if y.shape != x.shape:
        raise ValueError(f"y has {y.size} elements; pass one with {x.size}, as x has")
    shape, dtype = () if routine.sums else x.shape, _result_type(routine, x)
    if out is not None and out.shape != shape:
        raise ValueError(f"out has shape {out.shape}; pass one of shape {shape}, or none")
    if out is not None and out.dtype != dtype:
        raise TypeError(f"out is {out.dtype}; pass one that is {dtype}, or none")
    return precision


def _result_type(routine: VectorRoutine, x: Any) -> Any:
    return np.finfo(x.dtype).dtype if routine == NRM2 else x.dtype


def _run_on_device(routine: VectorRoutine, x: Any, y: Any, out: Any, alpha: Any, queue: Any) -> Any:
    queue, kernels, state = device_calls.place_of(routine, x, y, out, queue)
    if out is None:
        if x.dtype.kind not in "fc":
            _check(routine, x, y, None)
        out = arrays.empty(queue, (), _result_type(routine, x), "C", x.allocator)
    factor = alpha if isinstance(alpha, _DeviceArray) else None
    if factor is not None and factor.context != state.context:
        raise ValueError("alpha is in another context than the queue; copy it there with to_device")
    distances = arrays.distances(x.base_data, y.base_data, out.base_data)
    layouts = x.shape, x.strides, x.offset, y.shape, y.strides, y.offset, out.shape, out.strides, out.offset
    key: tuple[Any, ...] = routine, distances, layouts, x.dtype, y.dtype, out.dtype
    if factor is not None:
        key += factor.shape, factor.offset, factor.dtype, _distance(factor, out)
    with kernels.lock:
        try:
            prepared = kernels.prepared[key]
        except (KeyError, TypeError):  # the latter for a `conjugate` that is no flag
            prepared = kernels.keep(key, _prepare(kernels, routine, x, y, out, factor))
        if factor is not None:
            alpha = 0
        elif type(alpha) not in device_calls.PLAIN_NUMBERS:
            check_number("alpha", alpha, prepared.precision)
            alpha = alpha if prepared.precision.is_complex else alpha.real
        packed = prepared.pack(alpha)
        kernels.goes_backward ^= True
        state.run(prepared.executables[kernels.goes_backward], x, y, out, packed, packed, factor)
    return out


def _distance(operand: Any, out: Any) -> int | None:
    return arrays.distances(operand.base_data, operand.base_data, out.base_data)[0]


def _prepare(
    kernels: device_calls.Kernels, routine: VectorRoutine, x: Any, y: Any, out: Any, factor: Any
) -> _Prepared:
    precision = _check(routine, x, y, out)
    kernels.require(precision, "x")
    for name, operand in (("x", x), ("y", y), ("alpha", factor)):
        distance = None if operand is None else _distance(operand, out)
        if overlap(operand, out, distance) and not is_same_view(operand, out, distance):
            raise overlapping("the result", name)
    target = kernels.lookup.catalog.target(precision.letter)
    first, result = view("x", Slot.A, x), view("out", Slot.C, out)
    second = view("y", Slot.B, y) if routine.takes_y else None
    if routine.sums:
        conjugated = routine.conjugate and precision.is_complex
        launches = reduction(target, first._replace(conjugated=conjugated), second, result)
    else:
        launches = update(target, first, second, result, None if factor is None else _located(factor, x))
    both = tuple(kernels.compiler.prepare(one, precision) for one in (launches, backward(launches)))
    return _Prepared(precision, both, scalar_packer(precision))


def _located(alpha: Any, x: Any) -> DeviceAlpha:
    real = np.finfo(x.dtype).dtype
    if alpha.shape != ():
        raise ValueError(f"alpha has shape {alpha.shape}; pass a number, or an array of shape ()")
    if alpha.dtype not in (x.dtype, real):
        raise TypeError(f"alpha is {alpha.dtype} and x is {x.dtype}; convert one of them with astype")
    parts = alpha.dtype.itemsize // real.itemsize
    return DeviceAlpha(view("alpha", Slot.ALPHA, alpha).offset * parts, parts)


def _run_on_host_arrays(routine: VectorRoutine, x: Any, y: Any, out: Any, alpha: Any, queue: Any) -> Any:
    precision = _check(routine, x, y, out)
    if isinstance(alpha, _DeviceArray):
        raise TypeError("alpha is on the device and x is a NumPy array; fetch it with get")
    check_number("alpha", alpha, precision)
    if out is not None:
        if not out.flags.writeable:
            raise ValueError(f"{'x' if out is x else 'y' if out is y else 'out'} is read-only; pass a copy")
        for name, operand in (("x", x), ("y", y)):
            if np.shares_memory(operand, out) and not host_calls.is_same_view(operand, out):
                raise overlapping("the result", name)
    inputs = [np.asarray(one) for one in (x, y)[: 1 + routine.takes_y]]
    queue, kernels = host_calls.place_of(queue, *inputs, *[] if out is None else [out])
    kernels.require(precision, "x")

    copier, totals = kernels.copier, []
    for part in _parts(kernels.device, inputs):
        on_device = copier.allocate(queue, [one[part] for one in inputs])
        for target, source in zip(on_device, inputs, strict=True):
            copier.upload(target, source[part])
        first, last = on_device[0], on_device[-1]
        if routine.sums:
            totals.append(_run_on_device(routine, first, last, None, alpha, queue).get())
        elif first.size:
            _run_on_device(routine, first, last, last, alpha, queue)
            copier.download(np.asarray(out)[part], last, is_new=False)
        copier.keep(on_device)
    if not routine.sums:
        return out
    total = (np.hypot if routine == NRM2 else np.add).reduce(totals)
    if out is None:
        return total
    out[...] = total
    return out


def _parts(device: Device, vectors: list[Any]) -> list[slice]:
    """Few, that each fit the device."""
    whole = length = max(1, len(vectors[0]))
    while not host_calls.fits(device, [one[:length] for one in vectors]):
        length = -(-length // 2)
    return [slice(start, start + length) for start in range(0, whole, length)]
