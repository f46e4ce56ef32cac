"""Calls on NumPy arrays: copied to the device and back, in blocks if they do not fit."""

import os
from functools import cache
from typing import Any

import numpy as np

from tuitune.engine.checking.definitions import Array
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.default_device import default_device
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.library import forks
from tuitune.library.blocks import HostCall, split
from tuitune.library.device_calls import kernels_for, require_precision, run_on_device
from tuitune.library.signature import Options, check_scalars, check_signature, overlap_error


@cache
def default_queue(name: str) -> Any:
    try:
        return arrays.new_queue(default_device(name))
    except UsageError as error:
        raise ValueError(f"TUITUNE_DEVICE: {error}") from None
    except TuituneError as error:
        raise RuntimeError(str(error)) from None


def run_on_host_arrays(
    options: Options, a: Array, b: Array, c: Array | None, alpha: Any, beta: Any, queue: Any
) -> Array:
    signature = check_signature(options, a, b, c)
    check_scalars(options, signature.precision, alpha, beta, has_output=c is not None)
    forks.enter()
    queue = queue or default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    if not isinstance(queue, arrays.Queue):
        raise TypeError(f"queue is of type {type(queue).__name__}; pass a pyopencl.CommandQueue, or none")
    kernels, _ = kernels_for(queue)
    require_precision(kernels, signature)

    in_place = (
        options.definition.is_triangular and c is not None and c.__array_interface__ == b.__array_interface__
    )
    if c is None:
        c = (
            np.zeros_like(b, subok=False)
            if options.definition.is_triangular
            else np.zeros(signature.result_shape, a.dtype)
        )
    elif not c.flags.writeable:
        raise ValueError(f"{'b' if in_place else options.names[2]} is read-only; pass a copy")
    for index, operand in enumerate((a,) if in_place else (a, b)):
        if np.shares_memory(operand, c):
            raise overlap_error(options, index)
    a, b, output = map(np.asarray, (a, b, c))  # a subclass, such as matrix, may slice otherwise
    if options.definition.is_triangular:
        if not in_place:
            output[...] = b
        b = output
    _run(HostCall(signature.options, a, b, output, alpha, beta), queue, kernels.device)
    return c


def _run(call: HostCall, queue: Any, device: Device) -> None:
    options, a, b, c, alpha, beta = call
    if not c.size:
        return
    if not _fits(call, device):
        for smaller in split(call):
            _run(smaller, queue, device)
        return
    device_a = arrays.upload(queue, a)
    device_b = device_a if options.definition.has_one_input else arrays.upload(queue, b)
    if options.definition.is_triangular:
        device_c = device_b
    elif beta != 0 or options.definition.is_rank_update:
        device_c = arrays.upload(queue, c)
    else:
        device_c = arrays.empty(queue, c.shape, c.dtype, arrays.order_of(c))
    arrays.download(run_on_device(options, device_a, device_b, device_c, alpha, beta, queue), c)


def _fits(call: HostCall, device: Device) -> bool:
    operands = call.a, call.b, call.c
    sizes = [operand.nbytes for operand in operands]
    longest = max(max(operand.shape) for operand in operands)
    # The rest of the memory is for the workspace, and for whoever else uses the device.
    return (
        max(sizes) <= device.max_buffer and sum(sizes) <= device.global_memory * 0.7 and longest <= MAX_SIZE
    )
