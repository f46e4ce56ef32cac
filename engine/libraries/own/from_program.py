"""A spec from what a program passes, in the terms of Kernel Tuner's `tune_kernel`."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from numpy.typing import NDArray

from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.own import sources
from tuitune.engine.libraries.own.arguments import OPENCL_TYPES
from tuitune.engine.libraries.own.cases import key_of
from tuitune.engine.libraries.own.reading import spec_of
from tuitune.engine.libraries.own.spec import PROGRAM, Circumstances, Size, Spec, SpecError
from tuitune.engine.libraries.own.t1 import kernel_tuner_macros

_KEPT_SECONDS = 30 * 24 * 3600  # for arrays that no call has given again
_FOLDER_DIGITS = 16
_SIZE_NAMES = "nx", "ny", "nz"
_BLOCK_SIZES = "block_size_x", "block_size_y", "block_size_z"
_TYPE_NAMES = {dtype: name for name, dtype in OPENCL_TYPES.items()}
_KEYS = {
    **{"kernel": "kernel_name", "source": "kernel_source", "parameters": "tune_params"},
    **{"constraints": "restrictions", "options": "compiler_options", "local": "block_size_names"},
    **{"sizes": "problem_size", "groups": "problem_size or grid_div"},
    **{"tolerance": "rtol", "absolute_tolerance": "atol"},
}


class LocalMemory(NamedTuple):
    """An argument in local memory. Its bytes may be an expression of the parameters."""

    size: int | str


@dataclass
class Call:
    """Its fields are the arguments of `tuitune.own.tune`."""

    kernel_name: str
    kernel_source: str | os.PathLike[str]
    problem_size: int | str | Sequence[int | str]
    arguments: Sequence[Any]
    tune_params: Mapping[str, Iterable[Any]]
    restrictions: Sequence[str]
    grid_div: Sequence[Sequence[str | int] | None]
    block_size_names: Sequence[str] | None
    answer: Sequence[Any] | None
    compiler_options: Sequence[str]
    compare: str
    name: str
    others: Mapping[str, Any]  # by the keys that a spec has for them

    def __post_init__(self) -> None:
        if not isinstance(self.kernel_source, str | os.PathLike):
            raise SpecError(PROGRAM, "kernel_source", "it is no text and no path; pass one of those")
        if not isinstance(self.arguments, Sequence):
            raise SpecError(PROGRAM, "arguments", "it is no list; pass one, with an item for each argument")
        if not isinstance(self.tune_params, Mapping) or not all(isinstance(k, str) for k in self.tune_params):
            raise SpecError(PROGRAM, "tune_params", 'it is no dict by name; write {"block_size_x": [32, 64]}')

    @property
    def key(self) -> str:
        return key_of(self.name, self._size)

    def save_arrays(self, database: Path) -> None:
        """Workers read them from files. They stay, so that the run can be resumed and checked."""
        folder = self._folder(database)
        _remove_old(folder.parent)
        arrays = {}
        for index, (value, answer) in enumerate(zip(self.arguments, self._answers, strict=True)):
            if _is_array(value):
                arrays[f"{index}.npy"] = _as_in_memory(value, value)
                if answer is not None:
                    arrays[f"{index}-answer.npy"] = _as_in_memory(np.atleast_1d(answer), value)
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, mode=0o700)
            for name, values in arrays.items():
                np.save(folder / name, values, allow_pickle=False)
        except OSError as error:
            raise TuituneError(
                f"cannot keep the arrays in {folder}: {error.strerror or error}; set another XDG_CACHE_HOME"
            ) from None
        except ValueError:
            raise SpecError(PROGRAM, "arguments", "an array holds objects; use numbers") from None

    def spec(self, database: Path) -> Spec:
        """Once the arrays are saved. Raises SpecError."""
        path, text = self._source
        parameters = {name: _plain(values) for name, values in self.tune_params.items()}
        local, groups = self._grid(parameters)
        arguments, keys = self._arguments(self._folder(database))
        document = {
            "name": self.name,
            "kernel": self.kernel_name,
            "source": path.name,
            "options": _plain(self.compiler_options),
            "parameters": parameters,
            "constraints": self._restrictions(),
            "defines": kernel_tuner_macros(sources.with_includes(path, text), parameters, local, groups),
            "sizes": [self._size],
            "local": local,
            "groups": groups,
            "arguments": arguments,
            **{key: _plain(value) for key, value in self.others.items() if value is not None},
        }
        return spec_of(document, path, Circumstances(label=PROGRAM, keys=_KEYS | keys), text)

    def _folder(self, database: Path) -> Path:
        digest = hashlib.sha256(repr((database, self.key)).encode()).hexdigest()[:_FOLDER_DIGITS]
        return Path(platformdirs.user_cache_dir("tuitune"), "arrays", digest)

    @cached_property
    def _source(self) -> tuple[Path, str]:
        """Text has its includes in the current folder."""
        if isinstance(self.kernel_source, str) and "{" in self.kernel_source:
            return Path.cwd() / "kernel_source", sources.as_on_unix(self.kernel_source)
        try:
            return (path := Path(self.kernel_source).absolute()), sources.read_text(path)
        except ValueError as error:
            raise SpecError(PROGRAM, "kernel_source", str(error)) from None

    @cached_property
    def _extents(self) -> list[Any]:
        extents = _listed(self.problem_size)
        if not 0 < len(extents) <= len(_SIZE_NAMES):
            raise SpecError(PROGRAM, "problem_size", f"it has {len(extents)} dimensions; give 1 to 3")
        return extents

    @property
    def _size(self) -> Size:
        named = zip(_SIZE_NAMES, self._extents, strict=False)
        return {name: extent for name, extent in named if not isinstance(extent, str)}

    @cached_property
    def _answers(self) -> Sequence[Any]:
        if self.answer is not None and len(self.answer) != len(self.arguments):
            raise SpecError(PROGRAM, "answer", "it needs one item for each argument; use None for inputs")
        return [None] * len(self.arguments) if self.answer is None else self.answer

    def _restrictions(self) -> Any:
        if callable(self.restrictions) or any(map(callable, self.restrictions)):
            raise SpecError(
                PROGRAM, "restrictions", 'a function is not supported; write text, as "a % b == 0"'
            )
        return _plain(self.restrictions)

    def _grid(self, parameters: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        given = _listed(self.block_size_names or ())
        names = [*given, *_BLOCK_SIZES[len(given) :]]
        if not given and not parameters.keys() & set(names):
            problem = "no parameter is called block_size_x; name the sizes of a work-group"
            raise SpecError(PROGRAM, "block_size_names", problem)
        local = [str(one) if one in parameters or one not in _BLOCK_SIZES else "1" for one in names]
        groups = []
        for axis, extent in enumerate(self._extents):
            divisors = _listed(local[axis] if self.grid_div[axis] is None else self.grid_div[axis])
            product = " * ".join(f"({one})" for one in divisors) or "1"
            groups.append(
                f"ceil_div(({extent if isinstance(extent, str) else _SIZE_NAMES[axis]}), {product})"
            )
        while len(local) > len(groups) and local[-1] == "1":
            local.pop()
        return local, groups

    def _arguments(self, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
        """And what the program calls each."""
        code = sources.without_comments(sources.with_includes(*self._source))
        declared = sources.signature(code, self.kernel_name)
        if not declared or len(declared) != len(self.arguments):
            declared = [f"argument_{index}" for index in range(len(self.arguments))]
        tables: dict[str, dict[str, Any]] = {}
        keys = {}
        for index, (value, declaration) in enumerate(zip(self.arguments, declared, strict=True)):
            name = declaration.split()[-1]
            keys[f"arguments.{name}"] = key = f"arguments[{index}]"
            keys[f"arguments.{name}.expected"] = f"answer[{index}]"
            keys[f"arguments.{name}.compare"] = "compare"
            if _is_array(value):
                tables[name] = {"file": str(folder / f"{index}.npy"), "shape": value.size}
                tables[name] |= self._role(declaration, folder / f"{index}-answer.npy", self._answers[index])
            elif isinstance(value, np.generic | np.ndarray) and value.dtype.name in _TYPE_NAMES:
                tables[name] = {"type": _TYPE_NAMES[value.dtype.name], "value": repr(value.item())}
            elif isinstance(value, np.complexfloating):
                parts = {"type": f"{_TYPE_NAMES[value.real.dtype.name]}2"}
                tables[name] = parts | {"value": repr([float(value.real), float(value.imag)])}
            elif type(value).__name__ == "LocalMemory":  # ours or pyopencl's
                tables[name] = {"type": "uchar", "local": _plain(value.size)}
            else:
                wanted = "an array, a NumPy scalar such as np.int32(n), or LocalMemory"
                raise SpecError(PROGRAM, key, f"it cannot be of type {type(value).__name__}; pass {wanted}")
        return tables, keys

    def _role(self, declaration: str, answer_file: Path, answer: Any) -> dict[str, Any]:
        """Without any answers, all that the kernel may write is an output."""
        if answer is not None:
            return {"expected": str(answer_file), "compare": self.compare}
        if {"const", "constant", "__constant"} & set(declaration.partition("*")[0].split()):
            return {}
        return {"output": True, "compare": self.compare} if self.answer is None else {"scratch": True}


def _remove_old(arrays: Path) -> None:
    """Each kernel, size and database has its own folder, and one may hold gigabytes."""
    for folder in arrays.glob("[0-9a-f]" * _FOLDER_DIGITS):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _as_in_memory(values: NDArray[Any], argument: NDArray[Any]) -> NDArray[Any]:
    """A kernel gets a Fortran-ordered array as it lies, just as from pyopencl."""
    return values.T if np.isfortran(argument) else values


def _listed(value: Any) -> list[Any]:
    return plain if isinstance(plain := _plain(value), list) else [plain]


def _plain(value: Any) -> Any:
    """As TOML would give it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else value
