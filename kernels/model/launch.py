"""Programs, and the launches that a call comes down to."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, Self

from tuitune.kernels.model import sources
from tuitune.kernels.model.call import Axis, Matrix, Slot
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import Precision

_AXES = "inner", "middle", "outer"


class Mode(IntEnum):
    """The same bits as in arithmetic.cl."""

    A_TRANSPOSED = 1
    B_TRANSPOSED = 2
    A_LOWER = 4
    A_UPPER = 8
    B_LOWER = 16
    B_UPPER = 32
    C_LOWER = 64
    C_UPPER = 128
    A_CONJUGATED = 256
    B_CONJUGATED = 512
    UNIT_DIAGONAL = 1024
    A_MIRRORED = 2048
    B_MIRRORED = 4096
    A_HERMITIAN = 8192
    B_HERMITIAN = 16384
    C_HERMITIAN = 32768
    C_CONJUGATED = 65536
    STACKED = 131072


def mode_of(**operands: Matrix) -> int:
    """The mode bits for operands named A, B and C."""
    mode = 0
    for name, matrix in operands.items():
        if matrix.transposed:
            mode |= Mode[f"{name}_TRANSPOSED"]
        if matrix.conjugated:
            mode |= Mode[f"{name}_CONJUGATED"]
        if matrix.triangle:
            mode |= Mode[f"{name}_LOWER" if matrix.triangle == "L" else f"{name}_UPPER"]
            mode |= Mode.UNIT_DIAGONAL * matrix.unit_diagonal
        if matrix.symmetry and name != "C":
            mode |= Mode[f"{name}_MIRRORED"]
        if matrix.symmetry == "H":
            mode |= Mode[f"{name}_HERMITIAN"]
        if matrix.stack:
            mode |= Mode.STACKED
    return mode


def _to_sm_90a(ptx: bytes) -> bytes:
    """OpenCL C cannot ask for that target, so its instructions come through the compiler as comments."""
    return re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx.replace(b"//sm_90a ", b""))


# NVIDIA's binary is PTX text. A program may name a step that changes it, and is then built from the result.
PTX_STEPS: Mapping[str, Callable[[bytes], bytes]] = {"sm_90a": _to_sm_90a}


class Program(NamedTuple):
    """One kernel: source files in order, and the macros that they are built with."""

    kernel: str
    files: tuple[str, ...]
    macros: tuple[tuple[str, int], ...]
    ptx_step: str = ""

    @classmethod
    def of(
        cls,
        kernel: str,
        files: tuple[str, ...],
        device: Device,
        precision: Precision,
        parameters: Mapping[str, int],
        ptx_step: str = "",
    ) -> Self:
        """Parameters become macros of the same name in capitals."""
        macros = {
            "double": precision.is_double,
            "complex": precision.is_complex,
            "simd": device.is_cpu,
            "width": vector_bytes(device) // precision.accumulator.real_bytes,
            **({"narrow": precision.fraction_bits} if precision.is_narrow else {}),
            **parameters,
        }
        capitals = tuple((name.upper(), int(value)) for name, value in macros.items())
        return cls(kernel, ("model/arithmetic.cl", *files), capitals, ptx_step)

    @property
    def source(self) -> str:
        return "".join(map(sources.read_source, self.files))

    @property
    def options(self) -> list[str]:
        return [f"-D{name}={value}" for name, value in self.macros]

    def fingerprint(self, device: Device) -> str:
        """Equal exactly when a binary built earlier may stand in for a build now."""
        # By the name as it is reported, versions and all. Intel's units are only the process's cores.
        units = 0 if device.is_cpu and not device.is_pocl_cpu else device.compute_units
        facts = (
            repr((self.source, self.options, (device.platform, device.name, units), device.driver))
            + self.ptx_step
        )
        return hashlib.sha256(facts.encode()).hexdigest()[:32]


class Buffers(NamedTuple):
    """What a kernel gets as its `a`, `b` and `c`."""

    a: Slot
    b: Slot
    c: Slot


class Launch(NamedTuple):
    """One enqueue. Every kernel takes (a struct of longs, alpha, beta, three buffers)."""

    program: Program
    groups: tuple[int, int]
    group_size: int
    arguments: Mapping[str, int]  # the struct, by the names that its fields have in the source
    buffers: Buffers
    alpha: int | None = None  # None passes on the caller's
    beta: int | None = None
    workspace_bytes: int = 0  # that it needs, counted from the start
    also_workspace: bool = False  # whether the kernel takes that as a fourth buffer
    also_alpha: bool = False  # or the buffer that alpha lies in

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (*self.buffers, *[Slot.WORKSPACE] * self.also_workspace, *[Slot.ALPHA] * self.also_alpha)

    @property
    def integers(self) -> tuple[int, ...]:
        """The arguments in the order of the kernel's own struct, so that the two sides cannot drift apart."""
        kernel = self.program.kernel
        names = sources.argument_names(kernel, self.program.files)
        if odd := self.arguments.keys() ^ names:
            raise ValueError(f"the kernel {kernel} and its launch differ in {', '.join(sorted(odd))}")
        return tuple(map(self.arguments.__getitem__, names))

    @property
    def idle(self) -> Self:
        """With sizes of zero, for which every kernel does nothing."""
        return self._replace(groups=(1, 1), arguments=dict.fromkeys(self.arguments, 0), workspace_bytes=0)


def workspace_bytes(launches: Iterable[Launch]) -> int:
    return max((launch.workspace_bytes for launch in launches), default=0)


def places(**operands: Matrix) -> dict[str, int]:
    """The arguments for the fields of type `Place` that have these names."""
    offsets = {f"{name}.offset": matrix.offset for name, matrix in operands.items()}
    return offsets | {f"{name}.ld": matrix.ld for name, matrix in operands.items()}


def stack_of(groups: int, a: Matrix, b: Matrix, c: Matrix) -> dict[str, int]:
    """The arguments for a field `stack`, of the type in stack.cl, with so many groups for each member."""
    return {"stack.groups": groups, **_axes(a.stack, b.stack, c.stack)}


@lru_cache(maxsize=16)
def _axes(*stacks: tuple[Axis, ...]) -> Mapping[str, int]:
    arguments: dict[str, int] = {}
    lacking = [(Axis(1, 0),) * 3] * (len(_AXES) - len(stacks[0]))
    for name, (a, b, c) in zip(_AXES, [*reversed([*zip(*stacks, strict=True)]), *lacking], strict=True):
        fields = {"length": c.length, "a": a.step, "b": b.step, "c": c.step}
        arguments |= {f"stack.{name}.{field}": value for field, value in fields.items()}
    return arguments


def widths(precision: Precision, wide_operands: bool, wide_result: bool) -> dict[str, int]:
    """The parameters for a narrow kernel that reads or writes unfinished sums."""
    flags = {"wide_operands": wide_operands, "wide_result": wide_result}
    return {name: 1 for name, is_wide in flags.items() if precision.is_narrow and is_wide}


def vector_bytes(device: Device) -> int:
    """The size of `vec` in the kernels. 16 bytes is the widest load of a GPU."""
    return device.simd_bytes if device.is_cpu else 16


def ceil_div(count: int, step: int) -> int:
    return -(-count // step)


def round_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step
