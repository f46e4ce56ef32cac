"""A problem is a routine in one precision, form and shape."""

import math
import re
from functools import cache
from typing import NamedTuple, Self

from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.routines import ALL_ROUTINES, ROUTINES, Option, Routine, Shape

# Kernels hold sizes in 32 bits, and round them up to whole tiles. Offsets have 64.
MAX_SIZE = 2**31 - 2**24

# By (is_cpu, level), in the order in which greater efforts add them.
_LADDERS = {
    (False, 3): (4096, 1024, 256, 2048, 512),
    (False, 2): (8192, 2048, 512, 4096, 1024),
    (True, 3): (1024, 256, 64, 1536, 512),
    (True, 2): (4096, 1024, 256, 2048, 512),
}
_STACK_LADDERS = {False: (512, 128, 32, 256, 64), True: (128, 32, 64, 16, 256)}  # by is_cpu


class Problem(NamedTuple):
    routine: str
    precision: str
    form: str
    shape: Shape
    batch: int = 1  # products in a stack, each of that shape

    def __str__(self) -> str:
        return f"{self.series} {self.size}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. Raises ValueError for anything that is not a real problem."""
        single, is_stack, batch = text.partition(" batch ")
        name, form, size = single.split(" ")
        shape = tuple(map(int, size.split("x")))
        problem = cls(name[1:], name[:1], form, shape, int(batch) if is_stack else 1)
        if not problem.is_real:
            raise ValueError(f"{text!r} is not a routine, a form and a shape")
        return problem

    @property
    def is_real(self) -> bool:
        """Whether it is one that can be tuned."""
        routine = ROUTINES.get(self.routine)
        return bool(
            routine
            and self.precision in PRECISIONS
            and self.precision in routine.precisions
            and (self.batch == 1 or routine.takes_stacks)
            and self.form in routine.forms
            and len(self.shape) == len(routine.dimensions)
            and all(0 < size <= MAX_SIZE for size in self.sizes)
        )

    @property
    def definition(self) -> Routine:
        return ALL_ROUTINES[self.routine]

    @property
    def series(self) -> str:
        """What it has in common with the problems that differ from it only in shape and batch."""
        return f"{self.precision}{self.routine} {self.form}"

    @property
    def sizes(self) -> Shape:
        return (*self.shape, self.batch)

    @property
    def size(self) -> str:
        return format_shape(self.shape) + f" batch {self.batch}" * (self.batch != 1)

    @property
    def facts(self) -> dict[str, object]:
        """For JSON, where only a stack has a batch."""
        return {name: value for name, value in self._asdict().items() if (name, value) != ("batch", 1)}

    def letter(self, option: Option) -> str:
        return self.definition.letters(self.form)[option]

    @property
    def extents(self) -> tuple[int, int, int]:
        """Rows and columns of the result, and the length of the sums. In a stack, of each product."""
        m, n, k = _extent_places(self.routine, self.form)
        sizes = (*self.shape, 1)
        return sizes[m], sizes[n], sizes[k]

    @property
    def flops(self) -> int:
        """The conventional count: half a GEMM's for a triangle, and four times for complex."""
        terms = self.batch * math.prod(self.extents)
        return self.definition.flops_per_term * terms * PRECISIONS[self.precision].parts ** 2

    @property
    def operand_elements(self) -> tuple[int, int, int]:
        m, n, k = self.extents
        first, second, result = (self.batch * count for count in (m * k, k * n, m * n))
        # From the right, `a` is the second factor.
        return (second, first, result) if self.letter(Option.SIDE) == "R" else (first, second, result)

    @property
    def operand_bytes(self) -> tuple[int, ...]:
        return tuple(count * PRECISIONS[self.precision].bytes for count in self.operand_elements)

    def why_too_large(self, device: Device) -> str | None:
        # Beside the operands, a trial needs guard zones and the routine its workspace.
        largest, total = max(self.operand_bytes) * 1.02, sum(self.operand_bytes) * 1.25
        if largest > device.max_buffer:
            limit = format_bytes(device.max_buffer)
            return f"it needs a buffer of {format_bytes(largest)}, and the limit is {limit}"
        if total > device.global_memory:
            return f"it needs {format_bytes(total)}, and the device has {format_bytes(device.global_memory)}"
        return None

    def has_room(self, device: Device, workspace_bytes: int) -> bool:
        """Whether a workspace fits beside the operands, with a tenth of the memory left to the driver."""
        total = sum(self.operand_bytes) + workspace_bytes
        return workspace_bytes <= device.max_buffer and total <= 0.9 * device.global_memory

    def divided(self, factor: int) -> Self:
        """A stack keeps its batch."""
        return self._replace(shape=tuple(-(-size // factor) for size in self.shape))

    def distance(self, other: "Problem") -> float:
        """How far apart two shapes of one routine are, in doublings."""
        return math.hypot(*(math.log2(a / b) for a, b in zip(self.sizes, other.sizes, strict=True)))

    def remoteness(self, other: "Problem") -> tuple[float, int, "Problem"]:
        """Sorts shapes of the same routine with the closest first, and the larger on a tie."""
        return self.distance(other), -other.flops, other


@cache
def _extent_places(name: str, form: str) -> tuple[int, ...]:
    routine = ALL_ROUTINES[name]
    return tuple(map(f"{routine.dimensions}1".index, routine.extent_letters(form)))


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


def stack_shapes(device: Device, precision: str, batch: int, count: int) -> list[Shape]:
    """The same for a stack of GEMMs, whose matrices are smaller as a rule."""
    shapes = []
    for size in _STACK_LADDERS[device.is_cpu][:count]:
        problem = Problem("gemm", precision, "NN", (size,) * 3, batch)
        while problem.why_too_large(device) and problem.shape[0] > 1:
            problem = problem.divided(2)
        shapes.append(problem.shape)
    return shapes


def parse_batch(text: str) -> int:
    """Raises ValueError with the cause and the remedy."""
    if not re.fullmatch("[0-9]{1,18}", text.strip()) or not 0 < int(text) <= MAX_SIZE:
        raise ValueError(f"{text!r} is not a batch; write a whole number from 1 to {MAX_SIZE}")
    return int(text)


def parse_size(text: str) -> Shape:
    """N, MxN or MxNxK. Raises ValueError with the cause and the remedy."""
    if not re.fullmatch(r"[0-9]{1,18}([xX][0-9]{1,18}){0,2}", text.strip()):
        raise ValueError(f"{text!r} is not a size; write N, MxN or MxNxK, as in 1024 or 512x256x64")
    shape = tuple(map(int, text.lower().split("x")))
    if not all(0 < number <= MAX_SIZE for number in shape):
        raise ValueError(f"{text!r} is out of range; use sizes from 1 to {MAX_SIZE}")
    return shape


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"
