"""From a spec's file, or a program's description, to a Spec. All mistakes that need no device show here."""

import ast
import json
import math
import os
import re
import shlex
import tomllib
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tuitune.engine.libraries.own import sources, t1
from tuitune.engine.libraries.own.arguments import ArgumentReader
from tuitune.engine.libraries.own.array_files import files_of, sampled
from tuitune.engine.libraries.own.expressions import ExpressionError, evaluate
from tuitune.engine.libraries.own.spec import (
    DEVICE_NAMES,
    NAME,
    SIZE_LIMIT,
    Argument,
    Circumstances,
    Reference,
    Size,
    Spec,
    SpecError,
)
from tuitune.engine.libraries.own.table import MOST_ITEMS, Table, choice
from tuitune.engine.parameters import Value, value_of

FORMAT = 1
_MOST_SPEC_BYTES = 2**17
_MOST_PARAMETERS = 30  # the search takes each for an axis, and NumPy has 32
_MOST_SIZES = 64
_MOST_CONSTRAINTS = 200
_QUOTE_WORDS = "put a word in quotes of its own"
_KEYS = (
    *("format", "name", "kernel", "source", "options", "include", "defines", "parameters", "default"),
    *("constraints", "sizes", "local", "global", "groups", "arguments", "flops", "bytes", "reference"),
    *("tolerance", "absolute_tolerance"),
)


def read_spec(path: Path) -> Spec:
    """A source stands for the TOML file beside it. Raises SpecError."""
    if path.suffix.lower() == ".cl":
        source, path = path, path.with_suffix(".toml")
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a name that is too long)
            problem = f"this is a source, not a spec; write {path}, which says how to run it"
            raise SpecError(str(source), "", f"{problem} (see docs/own-kernels.md)")
    if not os.path.isfile(path) and os.path.isfile(f"{path}.toml"):  # noqa: PTH113
        raise SpecError(str(path), "", f"there is no such spec; did you mean {path}.toml?")
    label, path = str(path), Path(os.path.abspath(path))  # noqa: PTH100 (without following links)
    try:
        text = sources.read_text(path, _MOST_SPEC_BYTES)
    except ValueError as error:
        raise SpecError("", "", str(error)) from None
    circumstances = Circumstances(path=os.fsencode(path), label=label, files=(os.fsencode(path),))
    is_t1 = text.lstrip().startswith("{") or path.suffix.lower() == ".json"
    document = _document(text, label, is_t1)
    if is_t1:
        document, circumstances = t1.translated(Table(document, label, {}), path.parent, circumstances)
    else:
        _refuse_strays(Table(document, label, {}))
    return spec_of(document, path, circumstances)


def _refuse_strays(top: Table) -> None:
    """TOML puts a key into the last table above it, where `constraints` would pass for a parameter."""
    for table in map(top.table, ("parameters", "arguments")):
        for key, given in table.items.items():
            are_numbers = isinstance(given, list) and all(isinstance(one, int | float) for one in given)
            if key in _KEYS and key not in top and not (are_numbers or isinstance(given, dict)):
                problem = "this key of the spec has slipped into a table"
                raise table.error(key, f"{problem}; move it above the first [table], or choose another name")


def _document(text: str, label: str, is_json: bool) -> dict[str, Any]:
    try:
        if max(line.count(".") for line in text.split("\n")) > 2 * MOST_ITEMS:  # tomllib squares them
            raise ValueError("a line is too long")
        document = json.loads(text) if is_json else tomllib.loads(text)
        if not isinstance(document, dict):
            raise ValueError("it is not an object")
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else f"{error!s:.200}"
        raise SpecError(
            label, "", f"it is not {'T1 JSON' if is_json else 'TOML'}: {cause}; mend it"
        ) from None
    return document


def spec_of(
    document: Mapping[str, Any], path: Path, circumstances: Circumstances, source: str | None = None
) -> Spec:
    """The document is as TOML gives it, and its paths are from the folder of `path`.

    A program gives the `source` itself. Its arrays are new in each run, and so stay out of the digest.
    """
    top, folder = Table(document, circumstances.label, circumstances.keys), path.parent
    if top.get("format", int, FORMAT) != FORMAT:
        raise top.error("format", f"this release reads format {FORMAT}; upgrade tuitune")
    top.allow(_KEYS)
    kernel = top.identifier("kernel", top.get("kernel", str))
    parameters = _parameters(top.table("parameters", required=True))
    sizes = _sizes(top, parameters)
    fixed = [*sizes[0], *DEVICE_NAMES]
    names = [*parameters, *fixed]
    options, folders = _options(top, folder)
    flattener = sources.Flattener(folder, folders)
    try:
        text = flattener.flatten(folder / top.get("source", str, f"{path.stem}.cl"), source)
    except ValueError as error:
        raise top.error("source", str(error)) from None
    code = sources.without_comments(text)
    _check_source(top, code, kernel, parameters)
    reader = ArgumentReader(top, folder, fixed, names, sizes[0])
    arguments = reader.read(sources.signature(code, kernel))
    reference, reference_files = _reference(top, folder, arguments, sizes[0])
    if "flops" in top and "bytes" in top:
        raise top.error("bytes", "a call has one rate; keep either flops or bytes")
    work = next((top.expression(key, fixed) for key in ("flops", "bytes") if key in top), "")
    if len(constraints := top.expressions("constraints", names, _QUOTE_WORDS)) > _MOST_CONSTRAINTS:
        raise top.error("constraints", f"there are over {_MOST_CONSTRAINTS}; use fewer")
    local, groups = _grid(top, names)
    spec = Spec(
        name=_name(top, kernel, path),
        kernel=kernel,
        source=text.encode(errors="replace"),
        options=options,
        parameters=parameters,
        default=_default(top.table("default"), parameters),
        constraints=constraints,
        defines=_defines(top.table("defines"), names, parameters),
        size_names=tuple(sizes[0]),
        local=local,
        groups=groups,
        arguments=arguments,
        work=work,
        unit="GFLOP/s" if "flops" in top else "GB/s",
        reference=reference,
        data="",
        circumstances=circumstances,
    )
    arrays = files_of(spec, sizes)
    files = map(os.fsencode, [*flattener.files, *reference_files, *arrays])
    return spec._replace(
        data=sampled(arrays) if circumstances.path else "",
        circumstances=circumstances._replace(
            files=(*circumstances.files, *dict.fromkeys(files)),
            include_folders=tuple(map(os.fsencode, folders)),
            keys={"groups": "groups" if "groups" in top else "global"} | circumstances.keys,
            notes=(*circumstances.notes, *_notes_on_unused(spec, code)),
            sizes=sizes,
        ),
    )


def _check_source(top: Table, code: str, kernel: str, parameters: Mapping[str, tuple[Value, ...]]) -> None:
    if "##" not in code and not re.search(rf"\b{kernel}\b", code):
        advice = choice(kernel, found) if (found := sources.kernel_names(code)) else "name another source"
        raise top.error("kernel", f"the source has no {kernel}; {advice}")
    for name in sorted(sources.fixed_macros(code) & parameters.keys()):
        if len(parameters[name]) > 1:  # compilers only warn of it
            problem = f"the source has a #define {name}, which would replace every value"
            raise top.error(f"parameters.{name}", f"{problem}; remove that, or put it under #ifndef {name}")


def _notes_on_unused(spec: Spec, code: str) -> list[str]:
    """Not errors, since a macro's name may be pasted together, or stand in a file that we do not see."""
    values = (argument.value for argument in spec.arguments if not argument.is_array)
    texts = " ".join([code, *spec.options, *spec.local, *spec.groups, *spec.defines.values(), *values])
    used = set(re.findall(r"\w+", texts))
    unused = [name for name, values in spec.parameters.items() if len(values) > 1 and name not in used]
    return [f"neither the source nor the launch uses {', '.join(unused)}; check the spelling"] * bool(unused)


def _name(top: Table, kernel: str, path: Path) -> str:
    """Two specs for one kernel, as for float and for double, must not take each other's results."""
    stem = re.sub(r"[^\w-]+", "_", path.stem, flags=re.ASCII)[:30]
    name = top.get("name", str, kernel if stem == kernel else f"{stem}.{kernel}")
    if not NAME.fullmatch(name):
        raise top.error("name", f"{name!r:.40} cannot be a name; use up to 100 letters, digits, _, - and .")
    return name


def _parameters(table: Table) -> dict[str, tuple[Value, ...]]:
    if not 0 < len(table.items) <= _MOST_PARAMETERS:
        raise table.error(
            "", f"there are {len(table.items)}; give 1 to {_MOST_PARAMETERS}, as in TILE = [8, 16]"
        )
    parameters: dict[str, tuple[Value, ...]] = {}
    for name, listed in table.items.items():
        if table.identifier(name, name, for_expressions=True) in DEVICE_NAMES:
            raise table.error(name, "that name stands for a limit of the device; choose another")
        if isinstance(listed, str):
            try:
                listed = evaluate(table.expression(name, (), 'list words, as in ["float"]'), {})
            except ExpressionError as error:
                raise table.error(name, str(error)) from None
        listed = table.typed(name, listed if isinstance(listed, list) else [listed], list)
        parameters[name] = tuple(dict.fromkeys(_value(table, name, one) for one in listed))
        if not parameters[name]:
            raise table.error(name, "it has no value; list some, as in [8, 16]")
    if math.prod(map(len, parameters.values())) >= 2**62:
        raise table.error("", "they have over 2**62 combinations; list fewer values")
    return parameters


def _value(table: Table, key: str, given: Any) -> Value:
    if isinstance(given, float):
        return table.typed(key, given, float)
    if not isinstance(given, str):
        return int(given) if isinstance(given, bool) else table.typed(key, given, int)
    if not re.fullmatch(r"[ -\[\]-~]{0,80}", given) or "/*" in given or "//" in given:
        raise table.error(key, f"{given!r:.40} cannot be a macro's value; use up to 80 plain characters")
    return table.typed(key, number, int) if isinstance(number := value_of(given), int) else number


def _default(table: Table, parameters: Mapping[str, tuple[Value, ...]]) -> dict[str, Value]:
    table.allow(parameters)
    default = {}
    for name, given in table.items.items():
        values = parameters[name]
        if (value := _value(table, name, given)) not in values:
            listed = ", ".join(map(str, values))
            raise table.error(name, f"{value} is not among its values; choose from {listed:.200}")
        default[name] = values[values.index(value)]
    return default


def _defines(table: Table, names: Collection[str], parameters: Collection[str]) -> dict[str, str]:
    for name in table.items:
        if table.identifier(name, name) in parameters:
            raise table.error(name, "a parameter is a macro already; remove it here")
    return {name: table.expression(name, names, _QUOTE_WORDS) for name in table.items}


def _sizes(top: Table, parameters: Collection[str]) -> tuple[Size, ...]:
    tables = top.tables("sizes")
    if len(tables) > _MOST_SIZES:
        raise top.error("sizes", f"there are over {_MOST_SIZES}; use fewer")
    sizes = []
    for table in tables:
        table.allow(first := tables[0].items)
        for name in first:
            if table.identifier(name, name, for_expressions=True) in (*parameters, *DEVICE_NAMES):
                raise table.error(name, "a parameter or a limit of the device has that name; choose another")
            if not 0 < table.get(name, int) < SIZE_LIMIT or len(first) > 8:
                raise table.error(name, "a size has up to 8 whole numbers, each from 1 to 2**48; mend it")
        sizes.append({name: table.get(name, int) for name in first})
    return tuple(sizes) or ({},)


def _grid(top: Table, names: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The items of a work-group, and the count of work-groups."""
    if ("global" in top) == ("groups" in top):
        raise top.error("global", 'give either global, in work-items, or groups, as in global = ["n"]')
    key = "global" if "global" in top else "groups"
    local, extents = top.expressions("local", names), top.expressions(key, names)
    for its, given in (("local", local), (key, extents)):
        if not 0 < len(given) <= 3:
            raise top.error(its, f'it has {len(given)} dimensions; give 1 to 3, as in {its} = ["64"]')
    count = max(len(local), len(extents))
    local, extents = ((*one, "1", "1")[:count] for one in (local, extents))
    divisors = local if key == "global" else ("1",) * count
    return local, tuple(f"ceil_div(({a}), ({b}))" for a, b in zip(extents, divisors, strict=True))


def _options(top: Table, folder: Path) -> tuple[tuple[str, ...], list[Path]]:
    """The compiler's options, apart from the folders for includes, and those."""
    try:
        words = iter([word for text in top.texts("options") for word in shlex.split(text)])
    except ValueError as error:
        raise top.error("options", f"{error}; mend the quotes") from None
    options, named = [], top.texts("include")
    for word in words:
        if word.startswith("-I"):
            named.append(word[2:] or next(words, ""))
        else:
            options.append(f'"{word}"' if " " in word else word)
    for name in named:
        if not os.path.isdir(folder / name):  # noqa: PTH112 (Path's raises for a name that is too long)
            key = "include" if name in top.texts("include") else "options"
            raise top.error(key, f"there is no folder {folder / name!s:.200}; check the path")
    return tuple(options), [folder / name for name in named]


def _reference(
    top: Table, folder: Path, arguments: Collection[Argument], size: Size
) -> tuple[Reference | None, list[Path]]:
    """Its file is only parsed here. It runs in a worker."""
    if "reference" not in top:
        return None, []
    file, _, function = top.get("reference", str).rpartition(":")
    if not file:
        raise top.error("reference", 'it names no function; write "FILE.py:FUNCTION"')
    try:
        code = sources.read_text(folder / file)
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code, file)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise top.error("reference", f"{file} is not Python: {error}; mend it") from None
    except ValueError as error:
        raise top.error("reference", str(error)) from None
    functions = {node.name: node.args for node in module.body if isinstance(node, ast.FunctionDef)}
    if function not in functions:
        advice = choice(function, functions) if functions else "define it there"
        raise top.error("reference", f"{file} defines no function {function:.40}; {advice}")
    asked = functions[function]
    known = [*(argument.name for argument in arguments if argument.role != "local"), *size]
    for name in (one.arg for one in asked.args[: len(asked.args) - len(asked.defaults)]):
        if name not in known:
            raise top.error(
                "reference",
                f"{function}() asks for {name}, which is no argument or size; {choice(name, known)}",
            )
    return Reference(function, file, code.encode(errors="replace")), [folder / file]
