"""The file format: a signature, then records that are only ever appended."""

import contextlib
import fcntl
import math
import os
import stat
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tuitune.engine import codec
from tuitune.engine.errors import StorageError, TuituneError, cannot_read
from tuitune.engine.store.records import KINDS, Mark, Record, Trial, VariantText

FORMAT = 1
_MAGIC = b"tuitune\0"
SIGNATURE = _MAGIC + struct.pack("<I", FORMAT)

# A marker that no text contains, the payload's length and its CRC-32.
_FRAME = struct.Struct("<4sII")
_MARKER = b"\xc1\xf5\x7e\xc0"
_PAGE = 2**12
# Once this much has been checksummed in vain, a length over a page is no longer believed.
_MOST_WASTED_BYTES = 4 * codec.MAX_BYTES


class UnreadableDatabase(TuituneError):
    """The file cannot be opened, is not ours, or is of a newer format."""


class NotADatabase(UnreadableDatabase):
    """The file can be read, and does not begin as one of ours does."""


class Busy(TuituneError):
    """Another process has the database."""


class Damage(NamedTuple):
    """Bytes in the middle of a file that are no record."""

    length: int


def frame(record: Record) -> bytes:
    payload = codec.pack([type(record).__name__.lower(), codec.to_plain(record)])
    if len(payload) > codec.MAX_BYTES:
        raise StorageError(f"a record of {len(payload)} bytes is over the limit of {codec.MAX_BYTES}")
    return _FRAME.pack(_MARKER, len(payload), zlib.crc32(payload)) + payload


@contextlib.contextmanager
def open_log(path: Path) -> Iterator[BinaryIO]:
    """The file, once its signature has been checked. One cut short within it is an empty log."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableDatabase(f"{path} is not a file; name a .tunedb file")
        with path.open("rb", buffering=16 * _PAGE) as file:
            start = file.read(len(SIGNATURE))
            if not SIGNATURE.startswith(start):
                if start.startswith(_MAGIC) and int.from_bytes(start[len(_MAGIC) :], "little") > FORMAT:
                    raise UnreadableDatabase(f"{path} is from a newer tuitune; upgrade to read it")
                raise NotADatabase(f"{path} is not a tuitune database; move it away or name another")
            yield file
    except OSError as error:
        raise UnreadableDatabase(cannot_read(path, error)) from None


def scan(
    file: BinaryIO, offset: int, limit: int | None = None, every_mark: bool = True
) -> Iterator[tuple[int, int, Record | Damage | None]]:
    """Yields (start, end, item) up to `limit`. An item is None for a kind that a later release added.

    It stops before a torn last record, which may be one that is still being written.
    Without `every_mark`, one that its trial follows is passed over: it no longer says anything.
    """
    size = os.fstat(file.fileno()).st_size
    size = size if limit is None else min(size, limit)
    offset = max(offset, len(SIGNATURE))
    frames = _Frames(file, size)
    item: Record | Damage | None
    while True:
        run = frames.run_from(offset)
        for end, payload in run if every_mark else _without_answered_marks(run):
            offset = end - len(payload) - _FRAME.size
            try:
                kind, fields = codec.unpack(payload)
                item = _READERS[kind](fields) if kind in _READERS else None
            except (ValueError, TypeError):
                item = Damage(end - offset)
            yield offset, end, item
            offset = end
        if not (end := frames.next_after(offset)):
            return
        yield offset, end, Damage(end - offset)
        offset = end


def read_record(path: Path, offset: int) -> Record | None:
    with open_log(path) as file:
        start, _, item = next(scan(file, offset), (None, None, None))
    return None if start != offset or isinstance(item, Damage) else item


def is_locked(path: Path) -> bool:
    """Whether an engine has the file, on this host or another."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def tail_checksum(log: BinaryIO, length: int) -> int:
    """Tells the log that was read up to `length` from another that has taken its place."""
    start = log.seek(min(max(0, length - 256), 2**62))
    return zlib.crc32(log.read(min(256, max(0, length - start))))


class _Frames:
    """Finds the whole frames in the first `size` bytes of a file, in time linear in that size."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size
        self._longest, self._wasted = codec.MAX_BYTES, 0

    def run_from(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """The end and the payload of each frame, for as long as whole ones follow each other."""
        read, head_size = self._file.read, _FRAME.size
        self._file.seek(offset)
        while len(head := read(head_size)) == head_size:
            marker, length, checksum = _FRAME.unpack(head)
            offset += head_size + length
            if marker != _MARKER or not 0 < length <= self._longest or offset > self._size:
                return
            if zlib.crc32(payload := read(length)) != checksum:
                self._wasted += length
                if self._wasted > _MOST_WASTED_BYTES:
                    self._longest = _PAGE
                return
            yield offset, payload

    def next_after(self, offset: int) -> int:
        """The offset of the next whole frame, or 0."""
        while (offset := offset + 1) < self._size:
            self._file.seek(offset)
            found = self._file.read(_PAGE + len(_MARKER)).find(_MARKER)
            offset += _PAGE if found < 0 else found
            if found >= 0 and any(self.run_from(offset)):
                return offset
        return 0


# Nearly all of a large file is marks and trials that went well, so these have short cuts.

_MARK_START, _TRIAL_START = (codec.pack([kind, None])[:-1] for kind in ("mark", "trial"))
_ALWAYS_IN_A_GOOD_TRIAL = itemgetter("at", "case", "variant", "outcome", "seconds")


def _without_answered_marks(frames: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    for one in frames:
        while one[1].startswith(_MARK_START) and (following := next(frames, None)):
            if not following[1].startswith(_TRIAL_START):
                yield one
            one = following
        yield one


@lru_cache(maxsize=1024)
def _key(plain: Any) -> str:
    """Keys and variants recur, so each is checked once and kept once."""
    return sys.intern(_read_text(plain))


@lru_cache(maxsize=2**14)
def _variant(plain: Any) -> str:
    return sys.intern(_read_variant(plain))


def _read_mark(fields: Any) -> Mark:
    if type(fields) is dict:
        return tuple.__new__(Mark, (_key(fields.get("case")), _variant(fields.get("variant"))))
    return codec.from_plain(Mark, fields)


def _read_trial(fields: Any) -> Trial:
    try:
        at, case, variant, outcome, seconds = _ALWAYS_IN_A_GOOD_TRIAL(fields)
    except (KeyError, TypeError):
        return codec.from_plain(Trial, fields)
    calls, spread = fields.get("calls", 0), fields.get("spread")
    if (
        outcome == "ok"
        and "cause" not in fields
        and "log" not in fields
        and type(at) is type(seconds) is float
        and type(calls) is int
        and (spread is None or type(spread) is float)
        and math.isfinite(at + seconds + (spread or 0))
    ):
        return tuple.__new__(Trial, (at, _key(case), _variant(variant), "ok", seconds, "", "", calls, spread))
    return codec.from_plain(Trial, fields)


_read_text = codec.reader(str)
_read_variant: Callable[[Any], str] = codec.reader(VariantText)
_READERS: dict[str, Callable[[Any], Record]] = {
    **{name: codec.reader(kind) for name, kind in KINDS.items()},
    "mark": _read_mark,
    "trial": _read_trial,
}
