"""The files that hold a user's arrays. They are mapped, so that asking about one costs no memory."""

import contextlib
import hashlib
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.spec import Fill, Size, Spec

_SAMPLE_BYTES = 2**20


def path_for(fill: Fill, size: Size) -> Path:
    return Path(re.sub(r"\{(\w+)\}", lambda name: str(size.get(name[1], name[0])), os.fsdecode(fill.file)))


def files_of(spec: Spec, sizes: Iterable[Size]) -> list[Path]:
    fills = [fill for one in spec.arguments for fill in (one.fill, one.expected) if fill and fill.file]
    return sorted({path_for(fill, size) for size in sizes for fill in fills})


def open_array(fill: Fill, size: Size, dtype: str) -> NDArray[Any]:
    """Raises ValueError with the cause and the remedy."""
    path = path_for(fill, size)
    return open_npy(path) if fill.kind == "npy" else _mapped(path, dtype)


def open_npy(path: Path) -> NDArray[Any]:
    return _mapped(path, None)


def _mapped(path: Path, raw_dtype: str | None) -> NDArray[Any]:
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        raise ValueError(f"{path!s:.300} is missing; check the path")
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.memmap(path, raw_dtype, "r") if raw_dtype else np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}; check its permissions") from None
    except Exception as error:  # NumPy passes on whatever its parser of headers raises
        raise ValueError(
            f"{path} holds no plain array ({error!s:.100}); write it anew with numpy.save"
        ) from None
    if not values.nbytes:
        raise ValueError(f"{path} is empty; save an array with elements")
    return np.asarray(values)


def sampled(paths: Iterable[Path]) -> str:
    """A hash of each file's length, start and end. `status` asks for it, so it must not read gigabytes."""
    digests = []
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError), path.open("rb") as file:
            start, length = file.read(_SAMPLE_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(0, length - _SAMPLE_BYTES))
            digests.append(hashlib.sha256(b"%d %b%b" % (length, start, file.read())).digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16] if digests else ""
