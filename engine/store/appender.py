"""Adds records to a log, for as long as nobody else writes to it.

The lock does not bind `cp`, nor another node where locks are local. So before it changes the file, the
appender makes sure that it still holds what it held after the last write.
"""

import contextlib
import fcntl
import os
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from tuitune.engine.errors import StorageError, TuituneError, cannot_read
from tuitune.engine.store.logfile import SIGNATURE, Busy, frame
from tuitune.engine.store.records import Record

_CHUNK = 2**20
_TAIL_BYTES = 2**16


class LostDatabase(TuituneError):
    """The file at the database's path is no longer the one that this process has been writing."""


class Appender:
    """Holds the log's lock, which dies with the process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The file as it was when last seen.
        self._size, self._checksum, self._tail, self._changed_at = 0, 0, b"", 0
        try:
            # O_APPEND: should another writer slip in after the check, nothing of its is overwritten.
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise StorageError(
                f"cannot write {path}: {error.strerror}; check its permissions, or name another --db"
            ) from None
        try:
            self._lock()
            self._remember(os.fstat(self._descriptor).st_size)
        except BaseException:
            self.close()
            raise
        self.length = self._size  # of the whole records; a torn one may follow

    def start_at(self, length: int) -> int:
        """Continue after the last whole record. Returns how many torn bytes follow it."""
        self.length = length
        return max(0, self._size - max(length, len(SIGNATURE)))

    def append(self, records: Iterable[Record]) -> None:
        """Returns once the records are on disk. After a StorageError, none of them is."""
        data = (b"" if self.length else SIGNATURE) + b"".join(map(frame, records))
        written = 0
        try:
            self._ensure_unchanged()
            self._drop_torn_record()
            while written < len(data):
                written += os.write(self._descriptor, data[written:])
            os.fsync(self._descriptor)
            if not self.length:
                _sync_folder(self.path.parent)
            self._remember_added(data)
        except OSError as error:
            with contextlib.suppress(OSError):
                self._take_back(data[:written])
            raise StorageError(f"cannot write {self.path}: {error.strerror}; free some space there") from None
        self.length += written

    def ensure_ours(self) -> None:
        """Raises LostDatabase, unless the path leads to our file and nobody else has written to that."""
        try:
            # Opened, since only that makes an NFS client ask the server.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                is_ours = os.path.sameopenfile(descriptor, self._descriptor)
            finally:
                os.close(descriptor)
            if not is_ours:
                raise LostDatabase(f"{self.path} was replaced by another file, which is left as it is")
            self._ensure_unchanged()
        except (FileNotFoundError, NotADirectoryError):
            raise LostDatabase(f"{self.path} was moved or removed while in use") from None
        except OSError as error:
            raise LostDatabase(cannot_read(self.path, error)) from None

    def close(self) -> None:
        os.close(self._descriptor)

    def _ensure_unchanged(self) -> None:
        """A file's clock is coarse, so its end is always compared. All of it is, if the clock has moved."""
        found = os.fstat(self._descriptor)
        if found.st_size != self._size or self._read_tail() != self._tail:
            raise self._changed()
        if found.st_ctime_ns != self._changed_at:
            if self._checksum_of(self._size) != self._checksum:
                raise self._changed()
            self._changed_at = found.st_ctime_ns

    def _changed(self) -> LostDatabase:
        return LostDatabase(
            f"{self.path} was changed by something else, such as a copy over it or a run on another node, "
            "and is left as it is; start again to go on from what it holds now, and give each node a --shard"
        )

    def _drop_torn_record(self) -> None:
        if self._size > self.length:
            os.ftruncate(self._descriptor, self.length)
            self._remember(self.length)

    def _take_back(self, written: bytes) -> None:
        if written and os.fstat(self._descriptor).st_size == self._size + len(written):
            self._remember_added(written)
            self._ensure_unchanged()
            self._drop_torn_record()

    def _remember(self, size: int) -> None:
        self._size, self._changed_at = size, os.fstat(self._descriptor).st_ctime_ns
        self._checksum, self._tail = self._checksum_of(size), self._read_tail()

    def _remember_added(self, data: bytes) -> None:
        self._size, self._changed_at = self._size + len(data), os.fstat(self._descriptor).st_ctime_ns
        self._checksum, self._tail = zlib.crc32(data, self._checksum), (self._tail + data)[-_TAIL_BYTES:]

    def _read_tail(self) -> bytes:
        return os.pread(self._descriptor, _TAIL_BYTES, max(0, self._size - _TAIL_BYTES))

    def _checksum_of(self, size: int) -> int:
        checksum = 0
        for start in range(0, size, _CHUNK):
            checksum = zlib.crc32(os.pread(self._descriptor, min(_CHUNK, size - start), start), checksum)
        return checksum

    def _lock(self) -> None:
        if not self.path.is_file():
            raise StorageError(f"{self.path} is not a file; move it away")
        # `is_locked` holds a shared lock for an instant, which is no reason to give up.
        for _ in range(10):
            try:
                return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
            except OSError as error:
                raise StorageError(
                    f"cannot lock {self.path}: {error.strerror}; use --db on another file system"
                ) from None
        raise Busy(f"{self.path} is in use")


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # some network file systems refuse
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
