"""Sends a call the way that its operands need."""

from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from tuitune.engine.opencl.arrays import DeviceArray
from tuitune.kernels.model.call import Options
from tuitune.library import forks
from tuitune.library.device_calls import run_on_device
from tuitune.library.host_calls import run_on_host_arrays

Array = TypeVar("Array")


def dispatch(
    options: Options, a: Array, b: Array, c: Array | None, alpha: complex, beta: complex, queue: Any
) -> Array:
    if (
        isinstance(a, DeviceArray)
        and isinstance(b, DeviceArray)
        and (c is None or isinstance(c, DeviceArray))
    ):
        forks.enter()
        result: Array = run_on_device(options, a, b, c, alpha, beta, queue)
        return result
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and (c is None or isinstance(c, np.ndarray)):
        return cast(Array, run_on_host_arrays(options, a, b, c, alpha, beta, queue))
    refuse_mixed(options.names, a, b, c)


def refuse_mixed(names: Sequence[str], a: object, b: object, c: object) -> NoReturn:
    """For operands that are neither all on the device nor all on the host. `c` may be None."""
    operands = list(zip(names, (a, b, c), strict=True))[: 2 if c is None else 3]
    for name, operand in operands:
        if not isinstance(operand, np.ndarray | DeviceArray):
            raise TypeError(f"{name} is of type {type(operand).__name__}; pass a NumPy or a pyopencl array")
    on_host = next(name for name, operand in operands if isinstance(operand, np.ndarray))
    raise TypeError(
        f"{on_host} is a NumPy array and another operand is on the device; copy it with to_device"
    )
