"""A spec: all that is needed to build, run and check a user's kernel, whatever file it was read from.

Text in these fields is an expression, unless a comment says otherwise.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Literal, NamedTuple

from tuitune.engine import codec
from tuitune.engine.errors import UsageError, printable
from tuitune.engine.parameters import Value

DEVICE_NAMES = "max_work_group", "local_memory", "compute_units"  # fields of a Device, for expressions
NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)  # of a kernel's results
PROGRAM = "tuitune.own.tune"  # the label of a spec that a program has given
SIZE_LIMIT = 2**48

Size = dict[str, int]
Role = Literal["input", "output", "scratch", "scalar", "local"]


class SpecError(UsageError):
    def __init__(self, file: str, key: str, problem: str) -> None:
        super().__init__(printable(": ".join(filter(None, [file, key, problem]))).replace("\n", " "))


class Fill(NamedTuple):
    kind: Literal["formula", "random", "normal", "npy", "raw"] = "formula"
    formula: str = "0"  # of the sizes, and of the element's index `i`
    bounds: tuple[str, ...] = ()  # of random values; the upper one is never reached
    seed: int = 0
    file: bytes = b""  # a path, in which {name} stands for a size


class Tolerance(NamedTuple):
    relative: float = 0.0
    absolute: float = 0.0
    # `sum` compares the sums of the elements. `total` holds the sum of their errors to the tolerance.
    compare: Literal["each", "sum", "total"] = "each"


class Argument(NamedTuple):
    name: str
    role: Role
    dtype: str  # NumPy's name; empty for a file's records
    lanes: int = 1  # of an OpenCL vector type
    value: str = ""  # of a scalar, or the count of elements in local memory
    shape: tuple[str, ...] = ()  # empty for that of its file
    fill: Fill = Fill()
    expected: Fill | None = None
    tolerance: Tolerance = Tolerance()

    @property
    def is_array(self) -> bool:
        return self.role not in ("scalar", "local")


class Reference(NamedTuple):
    """A Python function that gives the right outputs."""

    function: str
    file: str  # as the spec names it
    code: bytes


class Circumstances(NamedTuple):
    """What may change without making a result stale."""

    path: bytes = b""  # of the spec; empty if it came from a program or from another host
    label: str = ""  # for messages
    files: tuple[bytes, ...] = ()  # all that were read
    include_folders: tuple[bytes, ...] = ()
    keys: dict[str, str] = {}  # noqa: RUF012 (never changed) what its file calls our keys
    notes: tuple[str, ...] = ()
    sizes: tuple[Size, ...] = ()
    variants: int = 0
    share: float = 0.0  # of the space, in place of a count of variants
    seconds: float = 0.0


class Spec(NamedTuple):
    name: str  # of its results
    kernel: str
    source: bytes  # with its includes in place
    options: tuple[str, ...]
    parameters: dict[str, tuple[Value, ...]]
    default: dict[str, Value]  # of some parameters, or none
    constraints: tuple[str, ...]
    defines: dict[str, str]
    size_names: tuple[str, ...]
    local: tuple[str, ...]
    groups: tuple[str, ...]
    arguments: tuple[Argument, ...]
    work: str  # of one call; empty for the bytes of its arrays
    unit: str
    reference: Reference | None
    data: str  # a hash of samples of the arrays' files
    circumstances: Circumstances

    @property
    def path(self) -> Path | None:
        return Path(os.fsdecode(self.circumstances.path)) if self.circumstances.path else None

    @property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role == "output"]

    @property
    def digest(self) -> str:
        """Of all that its results depend on, and so not of where its files lie."""

        def nowhere(fill: Fill | None) -> Fill | None:
            return fill and fill._replace(file=b"")

        arguments = [
            one._replace(fill=one.fill._replace(file=b""), expected=nowhere(one.expected))
            for one in self.arguments
        ]
        essence = self._replace(name="", arguments=tuple(arguments), circumstances=Circumstances())
        return hashlib.sha256(codec.pack(codec.to_plain(essence))).hexdigest()[:16]

    @property
    def checked(self) -> str:
        """What right means, in words."""
        ways: dict[str, list[str]] = {}
        for output in self.outputs:
            ways.setdefault(self._way_of(output), []).append(output.name)
        return "; ".join(f"{', '.join(names)} {way}" for way, names in ways.items())

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(self.circumstances.label, key_as_written(key, self.circumstances.keys), problem)

    def _way_of(self, output: Argument) -> str:
        if output.expected:
            right = "given values"
        elif self.reference:
            right = f"{self.reference.function}() in {self.reference.file}"
        else:
            right = "the default variant's output"
        relative, absolute, compare = output.tolerance
        limits = [f"{relative:g} relative"] * bool(relative) + [f"{absolute:g} absolute"] * bool(absolute)
        how = f"within {' plus '.join(limits)}" if limits else "exactly"
        return f"{'summed, ' * (compare == 'sum')}against {right}, {how}{' in all' * (compare == 'total')}"


def size_of(label: str, names: Sequence[str], given: int | Sequence[int] | Mapping[str, int]) -> Size:
    """From numbers by name or in order, where one stands for all."""
    if not names:
        raise SpecError(label, "sizes", "there are none, so no other size can be chosen; leave the size out")
    if isinstance(given, Mapping):
        numbers = [given[name] for name in names] if given.keys() == set(names) else []
    else:
        numbers = list(given) if isinstance(given, Iterable) else [given]
    are_whole = all(isinstance(one, Integral) and 0 < one < SIZE_LIMIT for one in numbers)
    if len(numbers) not in (1, len(names)) or not are_whole:
        wanted = f"{' x '.join(names)}, in whole numbers from 1 to 2**48"
        raise SpecError(label, "sizes", f"the size does not fit them; give {wanted}")
    return dict(zip(names, map(int, numbers * len(names)), strict=False))


def key_as_written(key: str, keys: dict[str, str]) -> str:
    """By the longest start of it that has another name."""
    starts = (start for start in keys if key == start or key.startswith((f"{start}.", f"{start}[")))
    return keys.get(max(starts, key=len, default=""), key)
