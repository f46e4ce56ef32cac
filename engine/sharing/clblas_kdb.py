"""Reads how complete a `.kdb` file of clAmdBlasTune or clBLAS-tune is. It never writes one.

The file is a header, then patterns (kernel templates), each with a bucket for every precision and
set of flags, each bucket with six records. The tuner writes the whole skeleton first, and most of
it stays empty even after a full run, so only the buckets that a run can fill are counted.
"""

import errno
import gzip
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.errors import TuituneError, cannot_read, printable
from tuitune.kernels.model.routines import ROUTINES

_MAGIC, _GZIP_MAGIC, _VERSION = b"CBS", b"\x1f\x8b", 3
_ENDING = re.compile(r"\.kdb(\.gz)?$", re.IGNORECASE)
_MOST_BYTES = 2**23  # the skeleton is under 2 MB, and only kernel binaries can follow it
_PATTERNS, _RECORDS = 18, 6
_LAUNCH_WIDTHS = (16, 24, 28)  # the one thing that differs between releases, which all say version 3
_SLOWEST_MS = 10_000  # clBLAS discards a slower record
_PRECISIONS = "sdcz"

# The flags that a look-up keeps. A bucket with any other is never tuned.
_MASKS = {"gemv": 0x31, "symv": 0x30, "gemm": 0x15, "trmm": 0x71, "trsm": 0x71, "syrk": 0x11, "syr2k": 0x11}
# The flags for which clBLAS picks a routine's subgroup pattern.
_SUBGROUP_FLAGS = {
    "gemm": (0x04, 0x11),
    "trmm": (0x11, 0x31, 0x41, 0x61),
    "syrk": (0x00, 0x11),
    "syr2k": (0x00, 0x11),
}


class KdbFile(NamedTuple):
    path: Path
    device: str  # from the file's name, the only place that has it
    cells: dict[tuple[str, str], tuple[int, int]]  # by routine and precision: buckets tuned, and tunable
    notes: tuple[str, ...]


class _Bucket(NamedTuple):
    pattern: str
    precision: str
    flags: int
    tuned: int  # records

    @property
    def routine(self) -> str:
        return self.pattern.rpartition(" ")[2]

    @property
    def is_tunable(self) -> bool:
        routine = self.routine
        if routine not in _MASKS or self.flags & ~_MASKS[routine]:
            return False
        if routine == "trsm":
            return self.pattern == "2-staged cached global memory based block trsm"
        if routine == "symv" and self.precision in "cz":
            return False
        usual = "trmm" if routine == "trmm" else f"block {routine}"
        kind = f"subgroup {routine}" if self.flags in _SUBGROUP_FLAGS.get(routine, ()) else usual
        return self.pattern == f"Cached global memory based {kind}"


class _Damaged(Exception):
    pass


def is_kdb(path: Path) -> bool:
    """By its first bytes or else by its name, so that a damaged one is still called what it is."""
    try:
        start = _contents(path, 8)
    except (OSError, _Damaged):
        start = b""
    return start.startswith(_MAGIC) or (bool(_ENDING.search(path.name)) and not start.startswith(b"tuitune"))


def read_kdb(path: Path) -> KdbFile:
    try:
        reader = _Reader(_contents(path, _MOST_BYTES))
        buckets = list(reader.buckets())
    except OSError as error:
        raise TuituneError(cannot_read(path, error)) from None
    except _Damaged as error:
        raise TuituneError(f"{path} is a damaged .kdb file: {error}; use another copy of it") from None
    tunable = [bucket for bucket in buckets if bucket.is_tunable]
    cases = Counter((bucket.routine, bucket.precision) for bucket in tunable)
    done = Counter((bucket.routine, bucket.precision) for bucket in tunable if bucket.tuned == _RECORDS)
    if not cases:
        raise TuituneError(f"{path} has none of clBLAS's kernel patterns; use another copy of it")
    order = ((routine, precision) for routine in ROUTINES for precision in _PRECISIONS)
    cells = {cell: (done[cell], cases[cell]) for cell in order if cell in cases}
    return KdbFile(path, printable(_ENDING.sub("", path.name)), cells, tuple(_notes(buckets, cells)))


def _notes(buckets: Sequence[_Bucket], cells: dict[tuple[str, str], tuple[int, int]]) -> Iterator[str]:
    if partial := sum(bucket.is_tunable and 0 < bucket.tuned < _RECORDS for bucket in buckets):
        yield f"partly tuned cases, which count as not done: {partial}"
    if forced := sum(not bucket.is_tunable and bucket.tuned == _RECORDS for bucket in buckets):
        yield f"tuned cases in patterns that clBLAS uses only when forced to, not counted: {forced}"
    missing = {cell for cell, (done, cases) in cells.items() if done < cases}
    if missing == {("trsm", "z"), ("syrk", "z"), ("syr2k", "z")}:
        yield "the tuner for Windows skips ztrsm, zsyrk and zsyr2k, so this may be a finished run"


def _contents(path: Path, most: int) -> bytes:
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is not a plain file")
    with path.open("rb") as file:
        if not file.peek(2).startswith(_GZIP_MAGIC):
            return file.read(most)
        try:
            return gzip.GzipFile(fileobj=file).read(most)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _Damaged("its gzip stream is broken or cut short") from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0
        self._record_widths: tuple[int, ...] = ()

    def buckets(self) -> Iterator[_Bucket]:
        if not self._data.startswith(_MAGIC):
            raise _Damaged("it does not begin as one does" if self._data else "it is empty")
        version = _number(self._block("header", 3, 4, 4, 8)[1])
        if version != _VERSION:
            raise _Damaged(f"its version is {version}, and only {_VERSION} is known")
        # The header's count is of something else. What follows the last pattern is kernel binaries.
        for _ in range(_PATTERNS):
            length = min(_number(self._data[self._offset : self._offset + 4]), 256)
            _, name, count = self._block("pattern", 4, length, 4)
            for _ in range(_number(count)):
                yield self._bucket(name.rstrip(b"\0").decode(errors="replace"))

    def _bucket(self, pattern: str) -> _Bucket:
        start = self._offset
        precision, flags, records = map(_number, self._block("bucket", 4, 4, 4))
        if precision >= len(_PRECISIONS) or records != _RECORDS:
            raise _Damaged(f"the bucket at byte {start} is of an unknown kind")
        return _Bucket(pattern, _PRECISIONS[precision], flags, sum(self._is_tuned() for _ in range(records)))

    def _is_tuned(self) -> bool:
        start = self._offset
        self._record_widths = self._record_widths or self._probe_record_widths()
        fields, intact = self._fields(self._record_widths)
        self._offset += sum(self._record_widths) + 4
        if not _number(fields[1]):  # no tile height: clBLAS takes it as untuned, whatever its checksum
            return False
        if not intact:
            raise _Damaged(f"the record at byte {start} fails its checksum")
        milliseconds: float = struct.unpack("<d", fields[-1])[0]
        return milliseconds <= _SLOWEST_MS

    def _probe_record_widths(self) -> tuple[int, ...]:
        """The first bucket is followed by another, whose checksum shows how long the records were."""
        for launch in _LAUNCH_WIDTHS:
            widths = (*(4,) * 15, launch, 24, 12, 8)
            if self._fields((4, 4, 4), skip=_RECORDS * (sum(widths) + 4))[1]:
                return widths
        raise _Damaged("its records have no known length")

    def _block(self, name: str, *widths: int) -> list[bytes]:
        fields, intact = self._fields(widths)
        if not intact:
            raise _Damaged(f"the {name} at byte {self._offset} fails its checksum")
        self._offset += sum(widths) + 4
        return fields

    def _fields(self, widths: Sequence[int], skip: int = 0) -> tuple[list[bytes], bool]:
        """The next block's fields, and whether its checksum holds: a CRC-32 chained field by field."""
        fields, checksum, offset = [], 0, self._offset + skip
        if offset + sum(widths) + 4 > len(self._data):
            raise _Damaged(f"it is cut short at byte {len(self._data)}")
        for width in widths:
            fields.append(self._data[offset : offset + width])
            checksum = zlib.crc32(fields[-1], checksum ^ 0xFFFFFFFF)
            offset += width
        return fields, checksum == _number(self._data[offset : offset + 4])


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")
