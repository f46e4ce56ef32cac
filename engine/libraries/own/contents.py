"""What a user's arrays hold before a call, and should hold after it. Only a worker makes them."""

import contextlib
import inspect
import math
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.bulk import Unsuited, evaluate_rows
from tuitune.engine.libraries.own.expressions import names_in
from tuitune.engine.libraries.own.sized import Parameters, Sized
from tuitune.engine.libraries.own.spec import Argument, Fill
from tuitune.engine.libraries.tunable import Failure

Array = NDArray[Any]

_CHUNK = 2**20  # elements


def initial(sized: Sized, argument: Argument) -> Array:
    """The same in every worker and every run."""
    shape, dtype, fill = sized.shape(argument), sized.dtype(argument), argument.fill
    if fill.kind not in ("random", "normal"):
        return np.ascontiguousarray(given(sized, argument, fill), dtype).reshape(shape)
    rng, (low, high) = np.random.default_rng(fill.seed), sized.bounds(argument)
    if dtype.kind in "iu":
        return rng.integers(int(low), int(high), shape, dtype)
    real = np.finfo(dtype).dtype
    count, drawn_as = math.prod(shape) * dtype.itemsize // real.itemsize, np.promote_types(real, np.float32)
    if fill.kind == "normal":
        values = rng.standard_normal(count, drawn_as)
    else:
        values = rng.random(count, drawn_as)
        values *= high - low
        values += low
    return values.astype(real, copy=False).view(dtype).reshape(shape)


def given(sized: Sized, argument: Argument, fill: Fill) -> Array:
    """From a file or a formula."""
    if fill.file:
        return sized.file(argument, fill)
    key, dtype = sized.key_of(argument, fill), sized.dtype(argument)
    count = math.prod(sized.shape(argument))
    if "i" not in names_in(fill.formula):
        is_total = fill is argument.expected and argument.tolerance.compare == "sum"
        return np.full(1 if is_total else count, sized.number(key, fill.formula, {}), dtype)
    values = np.empty(count, dtype)
    for start in range(0, count, _CHUNK):
        indices = np.arange(start, min(count, start + _CHUNK))
        try:
            part, undefined = evaluate_rows(fill.formula, {**sized.constants, "i": indices})
            if undefined.any():
                raise Unsuited
            values[indices] = part
        except Unsuited:
            numbers = [sized.number(key, fill.formula, {"i": index}) for index in indices.tolist()]
            values[indices] = sized.stored(key, numbers, dtype)
    return values


def from_reference(sized: Sized, default: Parameters) -> dict[str, Array]:
    """Runs the user's function. It gets the arguments and sizes that it names, and its own copies."""
    spec, reference = sized.spec, sized.spec.reference
    assert reference
    arguments = {argument.name: argument for argument in spec.arguments if argument.role != "local"}

    def value_of(name: str) -> Any:
        if name not in arguments:
            return sized.size[name]
        if arguments[name].is_array:
            return initial(sized, arguments[name]).copy()
        return sized.scalar(arguments[name], default).squeeze().tolist()

    folder = spec.path.parent if spec.path and spec.path.parent.is_dir() else Path()
    file, who = folder / reference.file, f"the reference {reference.function}()"
    if spec.path and str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        with contextlib.chdir(folder):  # its own paths are from the spec's folder too
            module: dict[str, Any] = {"__name__": "tuitune_reference", "__file__": str(file)}
            exec(compile(reference.code.decode(), file, "exec"), module)
            function = module[reference.function]
            asked = inspect.signature(function).parameters
            takes_all = any(one.kind is one.VAR_KEYWORD for one in asked.values())
            names = (name for name in {**arguments, **sized.size} if takes_all or name in asked)
            result = function(**(passed := {name: value_of(name) for name in names}))
    except (Exception, SystemExit) as error:
        cause = f"{who} raised {type(error).__name__}: {error}"
        raise Failure("wrong", cause.splitlines()[0][:200], traceback.format_exc()) from None
    return _by_output(sized, passed if result is None else result, who)


def _by_output(sized: Sized, result: Any, who: str) -> dict[str, Array]:
    outputs = [output for output in sized.spec.outputs if not output.expected]
    if not isinstance(result, Mapping):
        is_several = isinstance(result, tuple) or (isinstance(result, list) and len(outputs) > 1)
        result = dict(zip((one.name for one in outputs), result if is_several else [result], strict=False))
    arrays = {}
    for output in outputs:
        values, count = _as_array(result.get(output.name)), math.prod(sized.shape(output))
        if not (values.dtype.kind in "biufc" if output.dtype else values.dtype == sized.dtype(output)):
            raise Failure("wrong", f"{who} gives no array for {output.name}; return one for each output")
        if values.size != count and output.tolerance.compare != "sum":
            raise Failure("wrong", f"{who} gives {values.size:,} elements for {output.name}, not {count:,}")
        arrays[output.name] = values
    return arrays


def _as_array(value: Any) -> Array:
    """Of objects, if it is none."""
    try:
        return np.asarray(value)
    except Exception:  # a ragged list, or another library's array with an objection of its own
        return np.asarray(None)
