"""Opens a shapes file, and tells a table from a log."""

import codecs
import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from tuitune.engine.errors import TuituneError, cannot_read
from tuitune.engine.libraries.blas.scope import Workload
from tuitune.engine.planning.shapes.columns import COLUMNS
from tuitune.engine.planning.shapes.logs import read_log
from tuitune.engine.planning.shapes.rocblas_csv import ResultRows
from tuitune.engine.planning.shapes.table import find_header, read_table
from tuitune.engine.planning.shapes.tally import MOST_ROWS

MOST_LOG_BYTES = 2**32

_START_BYTES = 2**24  # a table must fit in these, and a log must show itself in them
_CHUNK_BYTES = 2**20
# All that matters is ASCII, or a space between digits, so one legacy code page stands for all.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "latin_1"]
_LOG_WORDS = ("mkl_verbose", "rocblas", "hipblas", "tunableop_")


def read_shapes(path: Path, routines: Sequence[str] = (), precisions: Sequence[str] = ()) -> Workload:
    """The routines and precisions that the user has selected stand in where a log names none."""
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
            text, encoding = _decoded(path, start)
            if header := find_header(text):
                if file.read(1):
                    raise TuituneError(
                        f"{path} is over the limit of {MOST_ROWS:,} rows or {_START_BYTES >> 20} MiB; "
                        "keep the rows that cost the most"
                    )
                return read_table(path, text, header)
            if _mentions(text, _LOG_WORDS):
                pieces = codecs.iterdecode(chain([start], _rest(path, file)), encoding, errors="replace")
                _check_size(path, os.fstat(file.fileno()).st_size)
                if workload := read_log(path, _lines(pieces), ResultRows(routines, precisions)):
                    return workload
    except OSError as error:
        raise TuituneError(cannot_read(path, error)) from None
    raise TuituneError(
        f"{path} has no header with a routine column, and no call as MKL, rocBLAS or TunableOp log them; "
        f"begin it with the line {','.join(COLUMNS)}"
    )


def _decoded(path: Path, start: bytes) -> tuple[str, str]:
    import charset_normalizer  # only here, since it slows the start of every program

    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise TuituneError(f"{path} is a spreadsheet's own file; save it as CSV")
    if start.startswith(b"\x1f\x8b"):
        raise TuituneError(f"{path} is compressed; unpack it with gunzip")
    # A table of digits gives it little to go by, so no reading is ruled out for looking odd.
    readings = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=math.inf)
    texts = ((str(reading), reading.encoding) for reading in readings)
    return next((one for one in texts if _mentions(one[0], ("routine", "function", *_LOG_WORDS))), ("", ""))


def _mentions(text: str, words: Iterable[str]) -> bool:
    return any(map(text.lower().__contains__, words))


def _rest(path: Path, file: BinaryIO) -> Iterator[bytes]:
    size = _START_BYTES
    for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
        _check_size(path, size := size + len(chunk))  # a pipe states no size
        yield chunk


def _check_size(path: Path, size: int) -> None:
    if size > MOST_LOG_BYTES:
        raise TuituneError(
            f"{path} is over the limit of {MOST_LOG_BYTES >> 30} GiB for a log; give a part of it"
        )


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    newlines, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
    for piece in pieces:
        *lines, rest = (rest[-_CHUNK_BYTES:] + newlines.decode(piece)).split("\n")
        yield from lines
    yield rest
