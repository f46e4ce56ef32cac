"""The shapes file that TUITUNE_RECORD names, as any number of processes count their calls in it."""

import fcntl
import os
import re
import threading
import warnings
from typing import NamedTuple

from tuitune.engine.planning.shapes.columns import COLUMNS

_COLUMNS, _BATCH_COLUMN = ",".join(COLUMNS).encode(), b",batch"  # the last comes with the first stack
EMPTY, HEADER = _COLUMNS + b"\n", re.compile(b"%s(%s)?\n" % (_COLUMNS, _BATCH_COLUMN))
_LINE = re.compile(rb"\n((?:[^,\n]*,){%d})([0-9]{1,18})(,[0-9]+|)(?=\n)" % (len(COLUMNS) - 1))
_MOST_MOVED = 2**14  # bytes that are moved to make room for a digit; beyond that, the row itself moves

_lock = threading.Lock()  # a file's lock does not keep one process's threads apart


class _Row(NamedTuple):
    """What stands before and after its count."""

    start: bytes
    end: bytes


class Recording:
    """Each call raises its count in the file itself, under a lock that all processes share.

    Nothing waits for the exit, since the workers of a pool and killed jobs run no exit handlers.
    Rows only ever move towards the end, so a process reads nearly every byte only once.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._descriptor = -1
        self._offsets: dict[_Row, int] = {}  # where each row was last seen
        self._seen = 0  # the length of the file at that time
        try:
            self._descriptor = os.open(os.path.expanduser(name), os.O_RDWR | os.O_CREAT, 0o666)  # noqa: PTH111
        except OSError as error:
            self._give_up(error.strerror)

    def count(self, start: bytes, calls: int = 1, batch: int = 1) -> None:
        """`start` is all that comes before the count in its row."""
        with _lock:
            if self._descriptor < 0:
                return
            try:
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
                try:
                    self._add_calls(_Row(start, b",%d" % batch if batch > 1 else b""), calls)
                finally:
                    fcntl.lockf(self._descriptor, fcntl.LOCK_UN)
            except OSError as error:
                self._give_up(error.strerror or str(error))

    def close(self) -> None:
        with _lock:
            self._close()

    def _add_calls(self, row: _Row, calls: int) -> None:
        if not (count := self._count_of(row) or self._find(row)):
            return self._append(row, b"%d" % calls)
        raised, start = b"%d" % (int(count) + calls), self._offsets[row] + len(row.start)
        if len(raised) == len(count):
            os.pwrite(self._descriptor, raised, start)
        elif (rest := self._size - start - len(count)) <= _MOST_MOVED:
            self._write(raised + os.pread(self._descriptor, rest, start + len(count)), start)
        else:
            self._append(row, raised)
            os.pwrite(self._descriptor, b"\n" * len(row.start + count + row.end), start - len(row.start))

    def _count_of(self, row: _Row) -> bytes | None:
        """None unless the row is where it was last seen."""
        if row not in self._offsets:
            return None
        line = _LINE.match(os.pread(self._descriptor, len(row.start + row.end) + 20, self._offsets[row] - 1))
        return line[2] if line and line.group(1, 3) == row else None

    def _find(self, row: _Row) -> bytes | None:
        if is_new := not self._size:
            self._write(EMPTY, 0)
        if is_new or self._size < self._seen:  # somebody has emptied it
            self._offsets, self._seen = {}, 0
        if not (header := HEADER.match(os.pread(self._descriptor, len(EMPTY + _BATCH_COLUMN), 0))):
            raise OSError("it holds something other than a recording")
        if row.end and not header[1]:
            self._write(_BATCH_COLUMN + os.pread(self._descriptor, self._size, len(_COLUMNS)), len(_COLUMNS))
        self._read_from(self._seen)
        if row in self._offsets and not self._count_of(row):
            self._read_from(self._offsets[row])
        return self._count_of(row)

    def _read_from(self, offset: int) -> None:
        start, self._seen = max(0, offset - 1), self._size
        lines = _LINE.finditer(os.pread(self._descriptor, self._seen - start, start))
        self._offsets |= {_Row(line[1], line[3]): start + line.start(1) for line in lines}

    def _append(self, row: _Row, count: bytes) -> None:
        end = self._size
        gap = b"" if os.pread(self._descriptor, 1, end - 1) == b"\n" else b"\n"
        self._write(gap + row.start + count + row.end + b"\n", end)
        self._offsets[row] = end + len(gap)

    def _write(self, tail: bytes, offset: int) -> None:
        """The file grows first, so that a full disk leaves it as it was."""
        os.pwrite(self._descriptor, b"\n", offset + len(tail) - 1)
        os.pwrite(self._descriptor, tail, offset)

    @property
    def _size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def _close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

    def _give_up(self, cause: str | None) -> None:
        self._close()
        advice = "name another file in TUITUNE_RECORD"
        warnings.warn(f"tuitune: calls are not recorded in {self._name}: {cause}; {advice}", stacklevel=2)
