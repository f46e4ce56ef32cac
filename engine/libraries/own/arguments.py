"""Reads a spec's arguments, and holds them against the kernel's own signature."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, cast

import numpy as np

from tuitune.engine.libraries.own.array_files import open_npy, path_for
from tuitune.engine.libraries.own.spec import Argument, Fill, Role, Size, Tolerance
from tuitune.engine.libraries.own.table import Table, choice

OPENCL_TYPES = {
    **{"char": "int8", "short": "int16", "int": "int32", "long": "int64"},
    **{"uchar": "uint8", "ushort": "uint16", "uint": "uint32", "ulong": "uint64"},
    **{"half": "float16", "float": "float32", "double": "float64"},
}
_NUMPY_TYPES = (*OPENCL_TYPES.values(), "complex64", "complex128")
_USUAL_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-10}  # by the bytes of a real number
_MOST_ARGUMENTS = 128
_NOT_RAW = ".npz", ".csv", ".tsv", ".txt"  # endings of files whose bytes are no elements
_CHECKING_KEYS = "expected", "tolerance", "absolute_tolerance", "compare"
_ARRAY_KEYS = "type", "shape", "fill", "range", "seed", "file", "output", "scratch", *_CHECKING_KEYS


class ArgumentReader:
    def __init__(
        self, top: Table, folder: Path, fixed: Sequence[str], names: Sequence[str], size: Size
    ) -> None:
        """Arrays are the same for all variants, so they may use only the `fixed` names."""
        self._top, self._folder, self._fixed, self._names, self._size = top, folder, fixed, names, size

    def read(self, signature: Sequence[str] | None) -> tuple[Argument, ...]:
        table = self._top.table("arguments", required=True)
        if len(table.items) > _MOST_ARGUMENTS:
            raise table.error("", f"there are over {_MOST_ARGUMENTS}; use fewer")
        arguments = tuple(
            self._argument(table.identifier(name, name), table.table(name), index)
            for index, name in enumerate(table.items)
        )
        if signature:
            _hold_against(signature, arguments, table)
        if not any(argument.role == "output" for argument in arguments):
            raise table.error("", "none is an output, so nothing could be checked; mark one as an output")
        return arguments

    def _argument(self, name: str, table: Table, index: int) -> Argument:
        if table.items.get("local") is True:
            raise table.error("local", 'it is the count of elements; write that, as in local = "4 * TILE"')
        if key := next((key for key in ("value", "local") if key in table), None):
            table.allow(("type", key))
            value = table.expression(key, self._names)
            return Argument(name, "scalar" if key == "value" else "local", *_type(table), value=value)
        table.allow((*_ARRAY_KEYS, "value", "local"))
        is_output = table.get("output", bool, any(key in table for key in _CHECKING_KEYS))
        role: Role = "output" if is_output else "scratch" if table.get("scratch", bool, False) else "input"
        fill = self._fill(table, role, index)
        if fill.kind == "npy":
            dtype, lanes = self._type_of_file(table, fill)
        else:
            dtype, lanes = _type(table)
        if fill.kind == "normal" and np.dtype(dtype).kind not in "fc":
            raise table.error("fill", 'whole numbers have no normal distribution here; write "random"')
        if not (shape := table.expressions("shape", self._fixed)) and fill.kind not in ("npy", "raw"):
            raise table.error("shape", "it is missing; give an array a shape or a file, and a scalar a value")
        if len(shape) > 8:
            raise table.error("shape", "it has over 8 dimensions; use fewer")
        argument = Argument(name, role, dtype, lanes, shape=shape, fill=fill)
        if not is_output:
            return argument
        return argument._replace(expected=self._expected(table), tolerance=self._tolerance(table, dtype))

    def _fill(self, table: Table, role: Role, index: int) -> Fill:
        if "file" in table and "fill" in table:
            raise table.error("fill", "the array has a file already; keep one of the two")
        is_random = "file" not in table and (role == "input" or "range" in table or "seed" in table)
        given = table.items.get("fill", "random" if is_random else 0)
        for key, fills in (("range", ("random",)), ("seed", ("random", "normal"))):
            if key in table and given not in fills:
                raise table.error(
                    key, 'it has no effect with these contents; remove it, or fill with "random"'
                )
        if "file" in table or _is_file(given):
            return self._file(table, "file" if "file" in table else "fill")
        if given not in ("random", "normal"):
            formula, otherwise = table.text_of("fill", given), 'write a number, "random" or "normal"'
            return Fill(formula=table.checked("fill", formula, [*self._fixed, "i"], otherwise))
        if len(bounds := table.expressions("range", self._fixed)) not in (0, 2):
            raise table.error("range", "it needs two numbers; write [low, high]")
        if (seed := table.get("seed", int, index)) < 0:
            raise table.error("seed", "it is negative; use 0 or more")
        return Fill(given, bounds=bounds, seed=seed)

    def _expected(self, table: Table) -> Fill | None:
        if "expected" not in table:
            return None
        if isinstance(table.items["expected"], dict):
            (inner := table.table("expected")).allow(["file"])
            return self._file(inner, "file")
        if _is_file(table.items["expected"]):
            return self._file(table, "expected")
        return Fill(formula=table.expression("expected", [*self._fixed, "i"]))

    def _file(self, table: Table, key: str) -> Fill:
        if (name := table.get(key, str)).lower().endswith(_NOT_RAW):
            raise table.error(key, f"{name:.200} holds no plain array; write it anew with numpy.save")
        return Fill("npy" if _is_file(name) else "raw", file=os.fsencode(self._folder / name))

    def _type_of_file(self, table: Table, fill: Fill) -> tuple[str, int]:
        try:
            found = open_npy(path_for(fill, self._size)).dtype
        except ValueError as error:
            raise table.error("file", str(error)) from None
        if "type" not in table:
            return found.name if found.kind in "biufc" else "", 1
        dtype, lanes = _type(table)
        if dtype != found.name:
            raise table.error("type", f"the file holds {found.name}, not {dtype}; save it as {dtype}")
        return dtype, lanes

    def _tolerance(self, table: Table, dtype: str) -> Tolerance:
        """The argument's own, else the spec's, else what is usual. Whole numbers are exact by default."""
        keys = "tolerance", "absolute_tolerance"
        compare = table.one_of("compare", ("each", "sum", "total"), "each")
        compare = cast(Literal["each", "sum", "total"], compare)
        is_inexact = dtype.startswith(("float", "complex"))
        for stated in (table, self._top) if is_inexact else (table,):
            if any(key in stated for key in keys):
                relative, absolute = (stated.get(key, float, 0.0) for key in keys)
                if not 0 <= relative < 1 or absolute < 0:
                    raise stated.error(keys[absolute < 0], "it is out of range; use a small number, as 1e-4")
                return Tolerance(relative, absolute, compare)
        usual = _USUAL_TOLERANCES.get(np.finfo(dtype).bits // 8, 0.0) if is_inexact else 0.0
        return Tolerance(usual, compare=compare)


def _hold_against(signature: Sequence[str], arguments: Sequence[Argument], table: Table) -> None:
    if len(signature) != len(arguments):
        problem = f"there are {len(arguments)}, and the kernel takes {len(signature)}"
        raise table.error("", f"{problem}; give one for each of: {', '.join(signature):.300}")
    ours, theirs = [one.name for one in arguments], [declaration.split()[-1] for declaration in signature]
    if ours != theirs and sorted(ours) == sorted(theirs):
        problem = "they are passed in their order, which is not the kernel's"
        raise table.error("", f"{problem}; list them as {', '.join(theirs):.300}")
    for argument, declaration in zip(arguments, signature, strict=True):
        if not _fits(argument, declaration.split()):
            kind = {"scalar": "a scalar", "local": "local memory"}.get(argument.role, "an array")
            problem = f"it is {kind} of {argument.dtype}, where the kernel takes `{declaration:.80}`"
            raise table.error(argument.name, f"{problem}; mend its type, or the order of the arguments")


def _is_file(given: object) -> bool:
    return isinstance(given, str) and given.lower().endswith(".npy")


def _type(table: Table) -> tuple[str, int]:
    """NumPy's name for the element, and how many a vector type has room for."""
    name = table.get("type", str).replace("unsigned ", "u")
    if name in _NUMPY_TYPES and name not in ("int8", "int16", "uint8", "uint16", "float16"):
        return name, 1
    if found := _opencl_type(name):
        if name in _NUMPY_TYPES:
            scalar = next(word for word, dtype in OPENCL_TYPES.items() if dtype == name)
            problem = f"{name} is a vector in OpenCL, and one number in NumPy"
            raise table.error("type", f"{problem}; write {scalar}, or {name.rstrip('168')}x{found[1]}")
        return found
    raise table.error("type", f"there is no type {name!r:.40}; {choice(name, OPENCL_TYPES)}")


def _opencl_type(name: str) -> tuple[str, int] | None:
    match = re.fullmatch(r"([a-z]+?)(?:x?(2|3|4|8|16))?", name)
    if not match or match[1] not in OPENCL_TYPES:
        return None
    return OPENCL_TYPES[match[1]], 4 if match[2] == "3" else int(match[2] or 1)


def _fits(argument: Argument, words: Sequence[str]) -> bool:
    """Refuses only what is surely a mistake: a driver takes an int for a float without a word."""
    declared = next(filter(None, map(_opencl_type, words[:-1])), None)
    is_local = any(word in ("local", "__local") for word in words)
    if "*" in words and (argument.role == "scalar" or is_local != (argument.role == "local")):
        return False
    if not declared or not argument.dtype:
        return True
    ours, theirs = np.dtype(argument.dtype), np.dtype(declared[0])
    is_real = ours.kind in "fc"
    if "*" in words:
        if ours.kind == "u":  # it may stand for any bits
            return True
        if theirs.kind == "f":
            return is_real and np.finfo(ours).bits == 8 * theirs.itemsize
        # Elements may well be read as bytes, or several at once. But NumPy's int64 for an int is a slip.
        return theirs.itemsize == 1 or theirs.itemsize * declared[1] >= ours.itemsize
    is_as_wide = ours.itemsize * argument.lanes == theirs.itemsize * declared[1]
    return argument.role == "scalar" and is_as_wide and is_real == (theirs.kind == "f")
