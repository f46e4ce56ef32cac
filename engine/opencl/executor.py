"""Builds programs and enqueues launch lists. The tuner times the same code that the library runs."""

import linecache
import struct
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from tuitune.engine.libraries.building import BuildError, Programs
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.launch import Launch, Program, workspace_bytes
from tuitune.kernels.model.precision import Precision

_enqueue = cl.enqueue_nd_range_kernel
_GROUP_LIMIT = cl.kernel_work_group_info.WORK_GROUP_SIZE


def scalar_packer(precision: Precision) -> Callable[[Any], bytes]:
    pack = struct.Struct(f"{precision.parts}{'d' if precision.is_double else 'f'}").pack
    return (lambda value: pack(value.real, value.imag)) if precision.is_complex else pack


class Step(NamedTuple):
    """A launch, ready to be enqueued."""

    kernel: Any
    global_size: tuple[int, int]
    local_size: tuple[int, int]
    integers: bytes
    alpha: bytes | None
    beta: bytes | None
    pick_buffers: Callable[[Sequence[Any]], tuple[Any, ...]]


class Executable(NamedTuple):
    """Kernels hold their arguments, so only one thread at a time may enqueue a Compiler's steps."""

    steps: list[Step]
    workspace_bytes: int

    def enqueue(
        self,
        queue: Any,
        buffers: Sequence[Any],
        alpha: bytes,
        beta: bytes,
        after: Any = None,
        chain: bool = False,
    ) -> Any:
        """Returns the last event. `chain` orders the steps on a queue that does not."""
        event = None
        for kernel, global_size, local_size, integers, own_alpha, own_beta, pick_buffers in self.steps:
            kernel.set_args(integers, own_alpha or alpha, own_beta or beta, *pick_buffers(buffers))
            event = _enqueue(queue, kernel, global_size, local_size, None, after)
            after = [event] if chain else None
        return event


class Compiler(Programs[tuple[Any, Any]]):
    """Builds through pyopencl, and keeps each program with its kernel."""

    def __init__(
        self,
        context: Any,
        cl_device: Any,
        device: Device,
        find_binary: Callable[[str], bytes | None] = lambda fingerprint: None,
    ) -> None:
        super().__init__(device, find_binary)
        self._context, self._cl_device = context, cl_device

    def prepare(self, launches: Sequence[Launch], precision: Precision) -> Executable:
        pack = scalar_packer(precision)
        steps = []
        for launch in launches:
            launch, (_, kernel) = self.fitted(launch, precision)
            integers = struct.pack(f"{len(launch.arguments)}q", *launch.integers)
            alpha, beta = (None if value is None else pack(value) for value in (launch.alpha, launch.beta))
            sizes = (launch.groups[0] * launch.group_size, launch.groups[1]), (launch.group_size, 1)
            pick_buffers = itemgetter(*map(int, launch.slots))
            steps.append(Step(kernel, *sizes, integers, alpha, beta, pick_buffers))
        return Executable(steps, workspace_bytes(launches))

    def binary(self, program: Program) -> bytes:
        return self._binary_of(self._built[program])

    def forget_oldest(self, keep: int) -> None:
        for program in list(self._built)[:-keep]:
            del self._built[program]
        # pyopencl leaves a source there for every kernel, and each makes the next kernel slower to create.
        linecache.clearcache()

    def _build(self, launch: Launch, precision: Precision) -> tuple[Any, Any]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            built, kernel = super()._build(launch, precision)
        # Declared sizes let pyopencl set the arguments in 1 microsecond instead of 40.
        sizes = 8 * len(launch.arguments), precision.accumulator.bytes, precision.accumulator.bytes
        kernel.set_scalar_arg_dtypes(
            [*(np.dtype(f"V{size}") for size in sizes), *(None for _ in launch.slots)]
        )
        return built, kernel

    def _compile(self, program: Program) -> tuple[Any, Any]:
        try:
            # pyopencl's own cache takes a lock file, which a killed process leaves behind.
            built = cl.Program(self._context, program.source).build(
                program.options, devices=[self._cl_device], cache_dir=False
            )
            return built, cl.Kernel(built, program.kernel)
        except cl.Error as error:
            raise BuildError(program, str(error)) from None

    def _load(self, program: Program, binary: bytes) -> tuple[Any, Any]:
        try:
            built = cl.Program(self._context, [self._cl_device], [binary]).build(devices=[self._cl_device])
            return built, cl.Kernel(built, program.kernel)
        except cl.Error as error:
            raise BuildError(program, str(error)) from None

    def _binary_of(self, kernel: tuple[Any, Any]) -> bytes:
        binaries, devices = map(kernel[0].get_info, (cl.program_info.BINARIES, cl.program_info.DEVICES))
        return bytes(binaries[devices.index(self._cl_device)])

    def _group_limit(self, kernel: tuple[Any, Any]) -> int:
        return int(kernel[1].get_work_group_info(_GROUP_LIMIT, self._cl_device))
