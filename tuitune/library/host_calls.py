"""Calls on NumPy arrays: copied to the device and back, in blocks if they do not fit."""

import math
import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tuitune.engine.checking.definitions import Array
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.copier import Copier
from tuitune.engine.opencl.default_device import default_device
from tuitune.kernels.model.call import Options
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.library import forks
from tuitune.library.blocks import HostCall, split
from tuitune.library.device_calls import Kernels, clear_other_triangle, kernels_for, run_on_device
from tuitune.library.signature import Signature, check_scalars, check_signature, overlap_error


@cache
def default_queue(name: str) -> Any:
    try:
        return arrays.new_queue(default_device(name))
    except UsageError as error:
        raise ValueError(f"TUITUNE_DEVICE: {error}") from None
    except TuituneError as error:
        raise RuntimeError(str(error)) from None


def place_of(queue: Any, *operands: Array) -> tuple[Any, Kernels]:
    """The queue for a call on these NumPy arrays, and what is kept for its device."""
    forks.enter()
    chosen = queue or default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    if not isinstance(chosen, arrays.Queue):
        raise TypeError(f"queue is of type {type(queue).__name__}; pass a pyopencl.CommandQueue, or none")
    kernels, _ = kernels_for(chosen)
    if queue and kernels.copier.stages(*operands):
        queue.finish()  # it may still be filling an operand, and staged copies do not wait in it
    return chosen, kernels


def is_same_view(first: Array, second: Array) -> bool:
    return first.__array_interface__ == second.__array_interface__


def run_on_host_arrays(
    options: Options, a: Array, b: Array, c: Array | None, alpha: Any, beta: Any, queue: Any
) -> Array:
    signature = check_signature(options, a, b, c)
    check_scalars(signature, alpha, beta, has_output=c is not None)
    queue, kernels = place_of(queue, a, b, *[] if c is None else [c])
    kernels.require(signature.precision, "a")

    in_place = options.definition.is_triangular and c is not None and is_same_view(b, c)
    is_new = c is None
    if c is None:
        c = _new_output(signature, b)
    elif not c.flags.writeable:
        raise ValueError(f"{options.names[1 if in_place else 2]} is read-only; pass a copy")
    for index, operand in enumerate((a,) if in_place else (a, b)):
        if np.shares_memory(operand, c):
            raise overlap_error(options, index)
    a, b, output = map(np.asarray, (a, b, c))  # a subclass, such as matrix, may slice otherwise
    call = HostCall(signature.options, a, output if in_place else b, output, alpha, beta)
    _run(call, queue, kernels.device, kernels.copier, is_new)
    return c


def _new_output(signature: Signature, b: Array) -> Array:
    routine = signature.options.definition
    if routine.is_triangular:
        return np.empty_like(b, subok=False)
    return (np.zeros if routine.is_rank_update else np.empty)(signature.result_shape, b.dtype)


def _run(call: HostCall, queue: Any, device: Device, copier: Copier, is_new: bool = False) -> None:
    if not call.c.size:
        return
    if fits(device, (call.a, call.b, call.c)):
        _run_whole(call, queue, copier, is_new)
        return
    if call.options.definition.is_triangular and call.b is not call.c:
        call.c[...] = call.b
        call = call._replace(b=call.c)
    for smaller in split(call):
        _run(smaller, queue, device, copier)


def _run_whole(call: HostCall, queue: Any, copier: Copier, is_new: bool) -> None:
    options, a, b, c, alpha, beta = call
    routine = options.definition
    inputs = (a,) if routine.has_one_input or routine.is_triangular else (a, b)
    on_device = copier.allocate(queue, (*inputs, c))
    device_a, device_b, device_c = on_device[0], on_device[0 if routine.has_one_input else 1], on_device[-1]
    for target, source in zip(on_device, inputs, strict=False):
        copier.upload(target, source)
    if routine.is_triangular:
        copier.upload(device_c, b)
    elif routine.is_rank_update and is_new and copier.stages(c):
        clear_other_triangle(options, device_a, device_b, device_c, queue)  # quicker than sending zeros
    elif routine.is_rank_update or beta != 0:
        copier.upload(device_c, c)
    run_on_device(options, device_a, device_b, device_c, alpha, beta, queue)
    copier.download(c, device_c, is_new)
    copier.keep(on_device)


def fits(device: Device, operands: Sequence[Array]) -> bool:
    sizes = [operand.nbytes for operand in operands]
    longest = max(max(*operand.shape, math.prod(operand.shape[:-2])) for operand in operands)
    # The rest of the memory is for the workspace, and for whoever else uses the device.
    return (
        max(sizes) <= device.max_buffer and sum(sizes) <= device.global_memory * 0.7 and longest <= MAX_SIZE
    )
