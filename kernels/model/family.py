"""A family is one parameterised kernel: its space, its constraints and its launches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from tuitune.kernels.model.call import Call
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.launch import Launch, vector_bytes
from tuitune.kernels.model.precision import Precision
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

# Parameters by attribute. In constraints they may be NumPy arrays, which lets a search filter a
# whole space at once: write `&` and `|` there, not `and`, `or` or chained comparisons.
Values = SimpleNamespace
Choices = dict[str, tuple[int, ...]]
Constraints = Iterator[tuple[Any, str]]


class Target(NamedTuple):
    """What a variant is built for."""

    device: Device
    precision: Precision

    @property
    def vector(self) -> int:
        """Elements in a `vec`."""
        return vector_bytes(self.device) // self.scalar_bytes

    @property
    def scalar_bytes(self) -> int:
        """Of an element once it is loaded, in a register or in local memory."""
        return self.precision.accumulator.bytes

    @property
    def words(self) -> int:
        """32-bit registers that one element fills."""
        return self.scalar_bytes // 4

    def fits(self, group: Any, local_bytes: Any) -> Constraints:
        yield group <= self.device.max_work_group, "the work-group must fit the device"
        # Drivers keep a little local memory for themselves.
        yield local_bytes <= self.device.local_memory - 64, "the local memory must fit the device"


class Estimate(NamedTuple):
    """What a cost model expects of a variant. Only the ratio of two estimates holds on every device."""

    seconds: float
    variant: Variant


class Parameterised(ABC):
    """Parameters, the values that they may take together, and where a search should start."""

    name: str

    @abstractmethod
    def choices(self, target: Target) -> Choices:
        """The values that each parameter may take, in rising order."""

    @abstractmethod
    def constraints(self, v: Values, target: Target) -> Constraints:
        """Pairs of a condition and the rule that it stands for."""

    @abstractmethod
    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        """Likely variants, best first. They need not be valid, but the last must suit any device."""

    def why_invalid(self, parameters: Mapping[str, int], target: Target) -> str | None:
        choices = self.choices(target)
        if odd := sorted(choices.keys() ^ parameters.keys()):
            return f"parameter {odd[0]} is {'missing' if odd[0] in choices else 'unknown'}"
        for name, value in parameters.items():
            if value not in choices[name]:
                return f"{name} is {value}, not one of {', '.join(map(str, choices[name]))}"
        rules = self.constraints(Values(**parameters), target)
        return next((rule for holds, rule in rules if not holds), None)

    def first_variants(self, target: Target, problem: Problem) -> Iterator[Variant]:
        """The valid guesses."""
        for guess in self.guesses(target, problem):
            if not self.why_invalid(guess, target):
                yield Variant.of(self.name, guess)


class Family(Parameterised):
    """One of our own kernels. Its first start is its default.

    Constraints do not depend on form or shape: a variant that passes is right for every call.
    """

    routines: tuple[str, ...]  # those that `launches` knows
    files: tuple[str, ...]
    specimen: Mapping[str, int]  # the values whose launches go into its stamp; they never need to change

    # A family with a switch is optional: the environment variable of that name turns it off with 0, and
    # it is the default only where it `pays`. The plain families stand in for it everywhere else.
    switch = ""
    has_narrow_range = False  # whether it must notice extreme values, and deal with them otherwise

    def pays(self, target: Target, problem: Problem) -> bool:
        """Whether an optional family's default is clearly faster than the plain ones."""
        return False

    def serves(self, problem: Problem) -> bool:
        return problem.routine in self.routines

    @abstractmethod
    def runs_on(self, target: Target) -> bool:
        """By the target alone."""

    @abstractmethod
    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]: ...

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        """Parameters that change nothing for this problem, so that a search can leave them be."""
        return ()

    def estimate(
        self, variant: Variant, target: Target, problem: Problem, refit: bool = False
    ) -> Estimate | None:
        """None for a family without a cost model. `refit` may change what is not compiled in."""
        return None


@cache
def powers(low: int, high: int) -> tuple[int, ...]:
    """The powers of two from low to high, both included."""
    return tuple(2**exponent for exponent in range(high.bit_length()) if 2**exponent >= low)


def settings(names: str, *values: int) -> dict[str, int]:
    return dict(zip(names.split(), values, strict=True))
