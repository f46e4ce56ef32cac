"""A spec at one size on one device: its arrays' shapes, its rules, and each variant's program and launch."""

import math
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.array_files import open_array, path_for
from tuitune.engine.libraries.own.bulk import Unsuited, evaluate_rows
from tuitune.engine.libraries.own.cases import format_size
from tuitune.engine.libraries.own.expressions import ExpressionError, evaluate, holds, names_in
from tuitune.engine.libraries.own.spec import DEVICE_NAMES, PROGRAM, Argument, Fill, Size, Spec
from tuitune.engine.parameters import Value
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_bytes

GUARD_BYTES = 2**16  # on each side of an array
COPY_ARRAYS = "arrays' files do not travel with --host, so copy them to the same paths there"
_MOST_SINGLY = 2**18  # elements whose formula is interpreted one by one
Parameters = Mapping[str, Value]


class Rule(NamedTuple):
    """What a variant must satisfy: a constraint of the spec, or a limit of the device."""

    key: str
    expression: str
    words: str


class Sized:
    """Its methods raise SpecError."""

    def __init__(self, spec: Spec, size: Size, device: Device) -> None:
        self.spec, self.size, self.device = spec, size, device
        self.constants: dict[str, Value] = {name: getattr(device, name) for name in DEVICE_NAMES} | size

    # Arrays.

    def dtype(self, argument: Argument) -> np.dtype[Any]:
        return np.dtype(argument.dtype) if argument.dtype else self.file(argument, argument.fill).dtype

    def shape(self, argument: Argument) -> tuple[int, ...]:
        if not argument.shape:
            return self.file(argument, argument.fill).shape
        key = f"arguments.{argument.name}.shape"
        lanes = (argument.lanes,) if argument.lanes > 1 else ()
        return (*(self._count(key, text, {}) for text in argument.shape), *lanes)

    def array_bytes(self, argument: Argument) -> int:
        return math.prod(self.shape(argument)) * self.dtype(argument).itemsize

    def file(self, argument: Argument, fill: Fill) -> NDArray[Any]:
        key, path = self.key_of(argument, fill), path_for(fill, self.size)
        if not self.spec.path and not os.path.isfile(path):  # noqa: PTH113
            if self.spec.circumstances.label == PROGRAM:
                raise self.spec.error(key, "the copy of this array has gone; make the same call again")
            raise self.spec.error(key, f"{path!s:.300} is missing on this host; {COPY_ARRAYS}")
        try:
            return open_array(fill, self.size, argument.dtype)
        except ValueError as error:
            raise self.spec.error(key, str(error)) from None

    def key_of(self, argument: Argument, fill: Fill) -> str:
        key = "expected" if fill is argument.expected else "file" if fill.file else "fill"
        return f"arguments.{argument.name}.{key}"

    def bounds(self, argument: Argument) -> tuple[Any, Any]:
        """Of its random values."""
        key, dtype = f"arguments.{argument.name}.range", self.dtype(argument)
        if not argument.fill.bounds:
            return (-1, 1) if dtype.kind in "fc" else (0, 100)
        low, high = (self.number(key, text, {}) for text in argument.fill.bounds)
        if not (low < high and math.isfinite(high - low)):
            raise self.spec.error(key, f"there is nothing from {low} to {high}; write [low, high]")
        self.stored(key, [low, high - (dtype.kind in "iu")], dtype)
        return low, high

    @cached_property
    def work(self) -> float:
        if not self.spec.work:
            return float(sum(self.array_bytes(one) for one in self.spec.arguments if one.is_array))
        key = "flops" if self.spec.unit == "GFLOP/s" else "bytes"
        if not 0 < (work := self.number(key, self.spec.work, {})) < 1e30:
            raise self.spec.error(key, f"it is {work}; count the work of one call")
        return float(work)

    def check_arrays(self) -> None:
        """Without making any."""
        for argument in (one for one in self.spec.arguments if one.is_array):
            count, dtype = math.prod(self.shape(argument)), self.dtype(argument)
            for fill in filter(None, (argument.fill, argument.expected)):
                key = self.key_of(argument, fill)
                if fill.kind == "formula":
                    self._check_formula(key, fill.formula, count, dtype)
                elif not fill.file:
                    self.bounds(argument)
                elif problem := self._misfit(argument, fill, count):
                    raise self.spec.error(key, f"{path_for(fill, self.size)} {problem}")

    def why_too_large(self) -> str | None:
        """The device keeps a second copy of each array, and a third of each output, to check by."""
        total = 0
        for argument in (one for one in self.spec.arguments if one.is_array):
            if (its := self.array_bytes(argument) + 2 * GUARD_BYTES) > self.device.max_buffer:
                limit = format_bytes(self.device.max_buffer)
                return f"{argument.name} takes {format_bytes(its)}, and a buffer holds {limit}"
            total += its * (3 if argument.role == "output" else 2)
        if total > self.device.global_memory:
            limit = format_bytes(self.device.global_memory)
            return f"the arrays and their copies take {format_bytes(total)}, and the device has {limit}"
        return None

    def _check_formula(self, key: str, formula: str, count: int, dtype: np.dtype[Any]) -> None:
        ends = 0, count - 1
        self.stored(key, [self.number(key, formula, {"i": index}) for index in ends], dtype)
        if count > _MOST_SINGLY and "i" in names_in(formula):
            try:
                evaluate_rows(formula, {**self.constants, "i": np.array(ends)})
            except Unsuited:
                problem = f"with lists or numbers beyond 2**53 it may fill only {_MOST_SINGLY:,} elements"
                raise self.spec.error(key, f"{problem}; simplify it, or use a .npy file") from None

    def _misfit(self, argument: Argument, fill: Fill, count: int) -> str | None:
        values, is_expected = self.file(argument, fill), fill is argument.expected
        if values.size != count and not (is_expected and argument.tolerance.compare == "sum"):
            return f"has {values.size:,} elements, not {count:,}; mend the shape or the file"
        is_convertible = is_expected and argument.dtype and values.dtype.kind in "biufc"
        if not is_convertible and values.dtype.name != self.dtype(argument).name:
            return f"holds {values.dtype.name}, not {self.dtype(argument).name}; save it in that type"
        return None

    # Variants.

    @cached_property
    def rules(self) -> list[Rule]:
        spec = self.spec
        rules = [Rule(f"constraints[{i}]", text, f"`{text:.200}`") for i, text in enumerate(spec.constraints)]
        items, most = " * ".join(f"({text})" for text in spec.local), self.device.max_work_group
        rules.append(
            Rule("local", f"1 <= {items} <= {most}", f"the device's limit of {most:,} items in a group")
        )
        rules += [Rule("groups", f"{text} >= 1", "the need for at least one group") for text in spec.groups]
        local = [one for one in spec.arguments if one.role == "local"]
        for one in local:
            words = "the need for at least one element of local memory"
            rules.append(Rule(f"arguments.{one.name}.local", f"({one.value}) >= 1", words))
        if local and (most := self.device.local_memory):
            total = " + ".join(f"({one.value}) * {self._item_bytes(one)}" for one in local)
            words = f"the device's {format_bytes(most)} of local memory"
            rules.append(Rule(f"arguments.{local[-1].name}.local", f"{total} <= {most}", words))
        return rules

    def parameters_in(self, rule: Rule) -> list[str]:
        try:
            names = names_in(rule.expression)
        except ExpressionError as error:
            raise self.spec.error(rule.key, str(error)) from None
        return [name for name in self.spec.parameters if name in names]

    def holds(self, rule: Rule, parameters: Parameters) -> bool:
        try:
            return holds(rule.expression, {**self.constants, **parameters})
        except ExpressionError as error:
            raise self.spec.error(rule.key, str(error)) from None

    def why_invalid(self, parameters: Parameters) -> str | None:
        choices = self.spec.parameters
        if odd := sorted(choices.keys() ^ parameters.keys()):
            return f"parameter {odd[0]:.40} is {'missing' if odd[0] in choices else 'unknown'}"
        for name, value in parameters.items():
            if not any(one == value and type(one) is type(value) for one in choices[name]):
                return f"{name} is {value!r:.40}, which is not among its values"
        broken = next((rule for rule in self.rules if not self.holds(rule, parameters)), None)
        return f"it breaks {broken.words}" if broken else None

    def macros(self, parameters: Parameters) -> dict[str, Value]:
        macros = {name: parameters[name] for name in self.spec.parameters}
        for name, text in self.spec.defines.items():
            value = self._value(f"defines.{name}", text, parameters)
            if isinstance(value, list) or not str(value).isprintable() or str(value).endswith("\\"):
                raise self.spec.error(f"defines.{name}", "it is no number or word; make it one")
            macros[name] = int(value) if isinstance(value, bool) else value
        return macros

    def source(self, parameters: Parameters) -> str:
        """Macros are not options, since drivers disagree on how to quote a value with a space."""
        defines = "".join(f"#define {name} {value}\n" for name, value in self.macros(parameters).items())
        return defines + self.spec.source.decode()

    @property
    def options(self) -> list[str]:
        """The folders serve only an include whose name is a macro. Drivers differ on those with spaces."""
        folders = (folder.decode(errors="replace") for folder in self.spec.circumstances.include_folders)
        return [*self.spec.options, *(f"-I{folder}" for folder in folders if " " not in folder)]

    def grid(self, parameters: Parameters) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The global and the local size, in work-items."""
        local = tuple(self._count("local", text, parameters) for text in self.spec.local)
        groups = (self._count("groups", text, parameters) for text in self.spec.groups)
        return tuple(count * items for count, items in zip(groups, local, strict=True)), local

    def scalar(self, argument: Argument, parameters: Parameters) -> NDArray[Any]:
        key = f"arguments.{argument.name}.value"
        value = self._value(key, argument.value, parameters)
        values = value if isinstance(value, list) else [value] * argument.lanes
        if len(values) != argument.lanes or not all(isinstance(one, int | float) for one in values):
            raise self.spec.error(key, f"it is {value!r:.40}; give {argument.lanes} number(s)")
        return self.stored(key, values, np.dtype(argument.dtype))

    def local_bytes(self, argument: Argument, parameters: Parameters) -> int:
        count = self._count(f"arguments.{argument.name}.local", argument.value, parameters)
        return count * self._item_bytes(argument)

    def check_launch(self, parameters: Parameters) -> None:
        self.macros(parameters)
        self.grid(parameters)
        for argument in self.spec.arguments:
            if not argument.is_array:
                (self.scalar if argument.role == "scalar" else self.local_bytes)(argument, parameters)

    # Expressions.

    def number(self, key: str, text: str, variables: Parameters) -> int | float:
        if not isinstance(value := self._value(key, text, variables), int | float):
            raise self.spec.error(key, f"it is {value!r:.40}; make it a number")
        return value

    def stored(self, key: str, numbers: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        for number in numbers if dtype.kind in "iu" else ():
            if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max or number % 1:
                raise self.spec.error(key, f"{number} does not fit into {dtype.name}; use another type")
        with np.errstate(over="ignore"):
            return np.array(numbers, dtype)

    def _count(self, key: str, text: str, variables: Parameters) -> int:
        number = self.number(key, text, variables)
        if not 1 <= number < 2**62 or number % 1:
            where = format_size(self.size)
            problem = f"it comes to {number}{f' at {where}' * bool(where)}"
            raise self.spec.error(key, f"{problem}; make it a whole number from 1 up, dividing with //")
        return int(number)

    def _value(self, key: str, text: str, variables: Parameters) -> Any:
        try:
            return evaluate(text, {**self.constants, **variables})
        except ExpressionError as error:
            raise self.spec.error(key, str(error)) from None

    def _item_bytes(self, argument: Argument) -> int:
        return np.dtype(argument.dtype).itemsize * argument.lanes
