"""From a launch to a kernel that can make it, whoever talks to the driver: pyopencl, or a native program."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from tuitune.kernels.model.device import Device
from tuitune.kernels.model.launch import PTX_STEPS, Launch, Program
from tuitune.kernels.model.precision import Precision
from tuitune.kernels.steps.narrowing import narrowed

Kernel = TypeVar("Kernel")


class BuildError(RuntimeError):
    """A program did not compile."""

    def __init__(self, program: Program, log: str) -> None:
        super().__init__(f"kernel {program.kernel} did not compile with {' '.join(program.options)}:\n{log}")
        self.program, self.log = program, log


class GroupTooLarge(RuntimeError):
    """A kernel was built, but takes fewer work-items in a group than its launch has."""

    def __init__(self, launch: Launch, limit: int) -> None:
        super().__init__(
            f"the driver allows kernel {launch.program.kernel} work-groups of {limit} items, "
            f"and it needs {launch.group_size}"
        )


class Programs(ABC, Generic[Kernel]):
    """Those built for one device in one context."""

    def __init__(self, device: Device, find_binary: Callable[[str], bytes | None]) -> None:
        self._device, self._find_binary = device, find_binary
        self._built: dict[Program, Kernel] = {}

    def fitted(self, launch: Launch, precision: Precision) -> tuple[Launch, Kernel]:
        """Built, and within the kernel's own limit, which its registers may push below the device's."""
        if launch.program not in self._built:
            self._built[launch.program] = self._build(launch, precision)
        kernel = self._built[launch.program]
        # NVIDIA's driver may answer 256 for kernels that take more. It compiles for the size they ask for.
        if self._device.nvidia_capability or not 0 < (limit := self._group_limit(kernel)) < launch.group_size:
            return launch, kernel
        if narrower := narrowed(launch, limit):
            return self.fitted(narrower, precision)
        raise GroupTooLarge(launch, limit)

    def _build(self, launch: Launch, precision: Precision) -> Kernel:
        program = launch.program
        if binary := self._find_binary(program.fingerprint(self._device)):
            try:
                return self._load(program, binary)
            except BuildError:
                pass
        kernel = self._compile(program)
        if program.ptx_step:
            return self._load(program, PTX_STEPS[program.ptx_step](self._binary_of(kernel)))
        return kernel

    @abstractmethod
    def _compile(self, program: Program) -> Kernel:
        """From its source. Raises BuildError."""

    @abstractmethod
    def _load(self, program: Program, binary: bytes) -> Kernel:
        """Raises BuildError."""

    @abstractmethod
    def _binary_of(self, kernel: Kernel) -> bytes: ...

    @abstractmethod
    def _group_limit(self, kernel: Kernel) -> int: ...
