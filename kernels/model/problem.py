"""Routines, their forms and shapes, and the problems made of them. Everything is row-major."""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple, Self

from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS

# Kernels hold sizes in 32 bits, and round them up to whole tiles. Offsets have 64.
MAX_SIZE = 2**31 - 2**24

Shape = tuple[int, ...]


class Routine(NamedTuple):
    name: str
    level: int
    dimensions: str  # one letter for each number in a shape
    forms: tuple[str, ...]

    def shape_from(self, size: Shape) -> Shape:
        """Read N, MxN or MxNxK as a shape of this routine."""
        if len(size) == len(self.dimensions):
            return size
        m, n, k = (*size, size[-1], size[-1])[:3]
        return tuple({"m": m, "n": n, "k": k}[letter] for letter in self.dimensions)


def _forms(*options: str) -> tuple[str, ...]:
    return tuple("".join(letters) for letters in product(*options))


ROUTINES = {
    routine.name: routine
    for routine in (
        Routine("gemv", 2, "mn", _forms("NT")),
        Routine("symv", 2, "n", _forms("LU")),
        Routine("gemm", 3, "mnk", _forms("NT", "NT")),
        Routine("trmm", 3, "mn", _forms("LR", "LU", "NT")),
        Routine("trsm", 3, "mn", _forms("LR", "LU", "NT")),
        Routine("syrk", 3, "nk", _forms("LU", "NT")),
        Routine("syr2k", 3, "nk", _forms("LU", "NT")),
    )
}

# By (is_cpu, level), in the order in which greater efforts add them.
_LADDERS = {
    (False, 3): (4096, 1024, 256, 2048, 512),
    (False, 2): (8192, 2048, 512, 4096, 1024),
    (True, 3): (1024, 256, 64, 1536, 512),
    (True, 2): (4096, 1024, 256, 2048, 512),
}


class Problem(NamedTuple):
    routine: str
    precision: str
    form: str
    shape: Shape

    def __str__(self) -> str:
        return f"{self.precision}{self.routine} {self.form} {format_shape(self.shape)}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. Raises ValueError for anything that is not a real problem."""
        name, form, size = text.split(" ")
        problem = cls(name[1:], name[:1], form, tuple(map(int, size.split("x"))))
        if not problem.is_real:
            raise ValueError(f"{text!r} is not a routine, a form and a shape")
        return problem

    @property
    def is_real(self) -> bool:
        routine = ROUTINES.get(self.routine)
        return bool(
            routine
            and self.precision in PRECISIONS
            and self.form in routine.forms
            and len(self.shape) == len(routine.dimensions)
            and all(0 < size <= MAX_SIZE for size in self.shape)
        )

    @property
    def extents(self) -> tuple[int, int, int]:
        """Rows and columns of the result, and the length of the sums."""
        match self.routine, self.shape:
            case "gemm", (m, n, k):
                return m, n, k
            case "gemv", (m, n):
                return (m, 1, n) if self.form == "N" else (n, 1, m)
            case "symv", (n,):
                return n, 1, n
            case "syrk" | "syr2k", (n, k):
                return n, n, k
        m, n = self.shape
        return m, n, m if self.form[0] == "L" else n

    @property
    def flops(self) -> int:
        """The conventional count: half a GEMM's for a triangle, and four times for complex."""
        per_term = 1 if self.routine in ("trmm", "trsm", "syrk") else 2
        return per_term * math.prod(self.extents) * PRECISIONS[self.precision].parts ** 2

    @property
    def operand_bytes(self) -> tuple[int, int, int]:
        m, n, k = self.extents
        size = PRECISIONS[self.precision].bytes
        return m * k * size, k * n * size, m * n * size

    def why_too_large(self, device: Device) -> str | None:
        # Beside the operands, a trial needs guard zones and the routine its workspace.
        largest, total = max(self.operand_bytes) * 1.02, sum(self.operand_bytes) * 1.25
        if largest > device.max_buffer:
            limit = format_bytes(device.max_buffer)
            return f"it needs a buffer of {format_bytes(largest)}, and the limit is {limit}"
        if total > device.global_memory:
            return f"it needs {format_bytes(total)}, and the device has {format_bytes(device.global_memory)}"
        return None

    def divided(self, factor: int) -> Self:
        return self._replace(shape=tuple(-(-size // factor) for size in self.shape))

    def distance(self, other: "Problem") -> float:
        """How far apart two shapes of one routine are, in doublings."""
        return math.hypot(*(math.log2(a / b) for a, b in zip(self.shape, other.shape, strict=True)))

    def nearest(self, others: Iterable["Problem"]) -> "Problem | None":
        """The closest shape among those of the same routine, precision and form; the larger on a tie."""
        alike = (other for other in others if other[:3] == self[:3])
        return min(alike, key=lambda other: (self.distance(other), -other.flops, other), default=None)


def default_shapes(device: Device, routine: str, precision: str, count: int) -> list[Shape]:
    """The first sizes of the ladder that the device's reported limits allow."""
    spec = ROUTINES[routine]
    ladder = _LADDERS[device.is_cpu, spec.level]
    shapes: list[Shape] = []
    for size in ladder[:count]:
        problem = Problem(routine, precision, spec.forms[0], spec.shape_from((size,)))
        while (problem.why_too_large(device) or problem.shape in shapes) and problem.shape[0] > 1:
            problem = problem.divided(2)
        shapes.append(problem.shape)
    return shapes


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"
