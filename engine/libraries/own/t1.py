"""Translates the Auto-Tuning Association's T1 JSON, in KTT's dialect or Kernel Tuner's, to our own keys."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from tuitune.engine.libraries.own import sources
from tuitune.engine.libraries.own.expressions import ExpressionError, evaluate
from tuitune.engine.libraries.own.spec import Circumstances
from tuitune.engine.libraries.own.table import Table

_AXES = "XYZ"
_REAL_TYPES = "half", "float", "double"
_TYPES = {
    **{"int8": "char", "int16": "short", "int32": "int", "int64": "long", "bool": "uchar"},
    **{"uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong"},
    **{name: name for name in _REAL_TYPES},
    **{f"{name}{n}": f"{name}x{n}" for name in _REAL_TYPES for n in (2, 4, 8, 16)},
}
_KERNEL_KEYS = (
    *("Language", "KernelName", "KernelFile", "CompilerOptions", "GlobalSizeType", "GlobalSize", "LocalSize"),
    *("ProblemSize", "GridDivX", "GridDivY", "GridDivZ", "Arguments", "ReferenceArguments"),
)
_OFF_UNLESS_SET = "Profiling", "SharedMemory", "SimulationInput", "Stream"
_WITHOUT_BEARING = "Device", "BenchmarkName", "Misc"
_FILL_KEYS = "Name", "FillType", "FillValue", "DataSource", "RandomSeed"
_ARGUMENT_KEYS = *_FILL_KEYS, "Type", "MemoryType", "Size", "TypeSize", "AccessType", "Output", "MemType"
_REFERENCE_KEYS = *_FILL_KEYS, "TargetName", "ValidationMethod", "ValidationThreshold"
_METHODS = "SideBySideComparison", "SideBySideRelativeComparison", "AbsoluteDifference"

Document = dict[str, Any]


def translated(top: Table, folder: Path, circumstances: Circumstances) -> tuple[Document, Circumstances]:
    translator = _Translator(top, folder)
    document = translator.document()
    unused = [key for key in top.items if key not in ("ConfigurationSpace", "KernelSpecification", "Budget")]
    unused += [key for key in _WITHOUT_BEARING if key in top.table("KernelSpecification")]
    named = ", ".join(key[:40] for key in unused[:8] if key.isidentifier() and key != "General")
    notes = (f"not used: {named}; tuitune has its own search, and --device",) * bool(named)
    return document, _with_budget(top, circumstances._replace(keys=translator.keys, notes=notes))


def _with_budget(top: Table, circumstances: Circumstances) -> Circumstances:
    for budget in top.tables("Budget"):
        kind = budget.one_of("Type", ("TuningDuration", "ConfigurationCount", "ConfigurationFraction"))
        if not 0 < (value := budget.get("BudgetValue", float)) <= 1e6:
            raise budget.error("BudgetValue", "it is out of range; use a number above 0, up to a million")
        if kind == "TuningDuration":
            circumstances = circumstances._replace(seconds=value)
        elif kind == "ConfigurationCount":
            circumstances = circumstances._replace(variants=max(1, round(value)))
        else:
            circumstances = circumstances._replace(share=min(1.0, value))
    return circumstances


def kernel_tuner_macros(source: str, parameters: Document, local: list[str], groups: list[str]) -> Document:
    """Those that Kernel Tuner adds. Only the ones in use, since a grid's size makes each size a new build."""
    macros = {"kernel_tuner": "1"}
    for axis, items, count in zip("xyz", [*local, "1", "1"], [*groups, "1", "1"], strict=False):
        macros |= {f"block_size_{axis}": items, f"grid_size_{axis}": count}
    return {name: text for name, text in macros.items() if name in source and name not in parameters}


def _default_first(values: str, default: object) -> object:
    """It is only a preference: in published files it may break a condition, or be none of the values."""
    with contextlib.suppress(ExpressionError):  # they are read again, and the error then has its key
        if isinstance(listed := evaluate(values, {}), list) and default in listed:
            return sorted(listed, key=lambda value: value != default)
    return values


class _Translator:
    def __init__(self, top: Table, folder: Path) -> None:
        self._space = top.table("ConfigurationSpace", required=True)
        self._kernel, self._folder = top.table("KernelSpecification", required=True), folder
        self._parameters: dict[str, str] = {}
        self._problem = [self._kernel.text_of(key, item) for key, item in self._kernel.each("ProblemSize")]
        ours = {"kernel": "KernelName", "source": "KernelFile", "options": "CompilerOptions"}
        ours |= {"local": "LocalSize", "arguments": "Arguments"}
        ours |= dict.fromkeys(
            ("global", "groups", "defines"), "ProblemSize" if self._problem else "GlobalSize"
        )
        self.keys = {key: self._kernel.place(theirs) for key, theirs in ours.items()}
        self.keys["parameters"] = self._space.place("TuningParameters")
        self.keys["constraints"] = self._space.place("Conditions")

    def document(self) -> Document:
        kernel = self._kernel
        kernel.one_of("Language", ["OpenCL"], "OpenCL")
        kernel.allow((*_KERNEL_KEYS, *_OFF_UNLESS_SET, *_WITHOUT_BEARING))
        for key in filter(kernel.items.get, _OFF_UNLESS_SET):
            raise kernel.error(key, "it is not supported; remove it")
        self._space.allow(("TuningParameters", "Conditions"))
        parameters, source = self._read_parameters(), self._source()
        return {
            "kernel": kernel.get("KernelName", str),
            "source": source,
            "options": kernel.texts("CompilerOptions"),
            "parameters": parameters,
            "constraints": self._constraints(),
            "arguments": self._arguments(),
            **self._grid(source),
        }

    def _read_parameters(self) -> Document:
        parameters: Document = {}
        for table in self._space.tables("TuningParameters"):
            table.allow(("Name", "Type", "Values", "Default"))
            table.one_of("Type", ("int", "uint", "float", "bool", "string"), "int")
            if (name := table.get("Name", str)) in self._parameters:
                raise table.error("Name", f"{name:.40} is there twice; remove one")
            if isinstance(listed := table.items.get("Values"), list):
                items = (
                    repr(one) if isinstance(one, str) else table.text_of("Values", one) for one in listed
                )
                self._parameters[name] = f"[{', '.join(items)}]"
            else:
                self._parameters[name] = table.get("Values", str)
            self.keys[f"parameters.{name}"] = f"{table.place('Values')} ({name:.40})"
            parameters[name] = _default_first(self._parameters[name], table.items.get("Default"))
        return parameters

    def _constraints(self) -> list[str]:
        conditions = self._space.tables("Conditions")
        self.keys |= {f"constraints[{i}]": one.place("Expression") for i, one in enumerate(conditions)}
        return [self._at_size(condition.get("Expression", str)) for condition in conditions]

    def _source(self) -> str:
        """Kernel Tuner also looks in the folder above."""
        name = self._kernel.get("KernelFile", str)
        return next((one for one in (name, f"../{name}") if os.path.isfile(self._folder / one)), name)  # noqa: PTH113

    def _grid(self, source: str) -> Document:
        kernel = self._kernel
        if not self._problem:
            counts_items = kernel.one_of("GlobalSizeType", ("OpenCL", "CUDA", "Vulkan"), "OpenCL") == "OpenCL"
            extents = {"global" if counts_items else "groups": self._axes("GlobalSize")}
            return {"local": self._axes("LocalSize"), **extents}
        local, groups = self._axes("LocalSize"), []
        for axis, extent, items in zip(_AXES, self._problem, [*local, "1", "1"], strict=False):
            named = kernel.each(f"GridDiv{axis}") if kernel.items.get(f"GridDiv{axis}") else []
            divisors = [kernel.text_of(key, item) for key, item in named] or [items]
            groups.append(f"ceil_div(({extent}), {' * '.join(f'({one})' for one in divisors)})")
        text = sources.with_includes(self._folder / source)
        defines = kernel_tuner_macros(text, self._parameters, local, groups)
        return {"local": local, "groups": groups, "defines": defines}

    def _axes(self, key: str) -> list[str]:
        table = self._kernel.table(key, required=True)
        table.allow(list(_AXES))
        count = max((_AXES.index(axis) + 1 for axis in table.items), default=0)
        return [self._at_size(table.text_of(axis, table.items.get(axis, 1))) for axis in _AXES[:count]]

    def _arguments(self) -> Document:
        arguments: dict[str, Document] = {}
        our_names = {}  # by those in the file
        tables = self._kernel.tables("Arguments")
        references = self._kernel.tables("ReferenceArguments")
        has_marks = bool(references) or any(table.items.get("Output") for table in tables)
        for index, table in enumerate(tables):
            given = table.get("Name", str, "")
            name = given if re.fullmatch(r"[A-Za-z_]\w{0,63}", given, re.ASCII) else f"argument_{index}"
            name = f"argument_{index}" if name in arguments else name
            arguments[name], our_names[given] = self._argument(table, name, has_marks), name
        for table in references:
            name = our_names[table.one_of("TargetName", our_names)]
            arguments[name] |= self._reference(table, name)
        return arguments

    def _argument(self, table: Table, name: str, has_marks: bool) -> Document:
        """Where no argument is marked as an output, all that may be written are."""
        table.allow(_ARGUMENT_KEYS)
        ours = {"": "", ".type": "Type", ".shape": "Size", ".local": "Size", ".value": "FillValue"}
        ours |= {".range": "FillValue", ".seed": "RandomSeed", ".file": "DataSource"}
        self.keys |= {f"arguments.{name}{key}": table.place(theirs) for key, theirs in ours.items()}
        argument: Document = {"type": _TYPES[table.one_of("Type", _TYPES)]}
        kind = table.one_of("MemoryType", ("Scalar", "Vector", "Local"))
        if kind == "Scalar":
            return argument | {"value": self._text(table, "FillValue")}
        if kind == "Local":
            return argument | {"local": self._text(table, "Size")}
        access = table.one_of("AccessType", ("ReadOnly", "WriteOnly", "ReadWrite"), "ReadWrite")
        if table.items.get("Output") or (access != "ReadOnly" and not has_marks):
            argument["output"] = True
        argument["scratch"] = access != "ReadOnly"
        fill = self._fill(table)
        if "Size" in table or "file" not in fill:
            argument["shape"] = self._with_lists(self._text(table, "Size"))
        return argument | fill

    def _fill(self, table: Table) -> Document:
        match table.one_of("FillType", ("Constant", "Random", "Generator", "BinaryRaw"), "Constant"):
            case "BinaryRaw":
                return {"file": table.get("DataSource", str)}
            case "Generator":
                return {"fill": self._text(table, "DataSource")}
            case "Constant":
                return {"fill": self._text(table, "FillValue") if "FillValue" in table else 0}
        seed = {"seed": table.get("RandomSeed", int)} if "RandomSeed" in table else {}
        # Kernel Tuner draws from the normal distribution, and KTT from 0 up to the value.
        if self._problem and table.get("Type", str).startswith(_REAL_TYPES):
            return {"fill": "normal", **seed}
        bounds = {"range": [0, self._text(table, "FillValue")]} if table.items.get("FillValue") else {}
        return {"fill": "random", **bounds, **seed}

    def _reference(self, table: Table, name: str) -> Document:
        table.allow(_REFERENCE_KEYS)
        table.one_of("FillType", ("Constant", "Generator", "BinaryRaw"))
        fill = self._fill(table)
        self.keys[f"arguments.{name}.expected"] = table.place("")
        checking: Document = {"output": True, "expected": fill.get("fill", fill)}
        method = table.one_of("ValidationMethod", _METHODS, _METHODS[0])
        if "ValidationThreshold" in table:
            key = "tolerance" if method == "SideBySideRelativeComparison" else "absolute_tolerance"
            checking[key] = table.get("ValidationThreshold", float)
            checking["compare"] = "total" if method == "AbsoluteDifference" else "each"
            self.keys[f"arguments.{name}.{key}"] = table.place("ValidationThreshold")
        return checking

    def _text(self, table: Table, key: str) -> str:
        return self._at_size(table.text(key))

    def _at_size(self, text: str) -> str:
        whole = f"[{', '.join(self._problem)}]" if len(self._problem) > 1 else "".join(self._problem)
        if len(self._problem) == 1:
            text = text.replace("ProblemSize[0]", "ProblemSize")
        return re.sub(r"\bProblemSize\b", lambda _: f"({whole:.200})", text) if whole else text

    def _with_lists(self, text: str) -> str:
        """In an array's size a parameter stands for the list of its values, as in max(filter_width)."""
        lists = self._parameters
        return re.sub(
            r"\w+", lambda word: f"({lists[word[0]]})" if word[0] in lists else word[0], text, count=200
        )
