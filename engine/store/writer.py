"""The engine's hold on its database. Nothing is known that is not on disk."""

import contextlib
import time
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.store.appender import Appender, LostDatabase
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Binary, Disqualified, Header, Mark, Note, Record, Winner
from tuitune.engine.store.summary import write_summary
from tuitune.kernels.model.device import Device

_SUMMARY_SECONDS = 2  # between two summaries, at least
_SUMMARY_SHARE = 0.01  # of the time, at most: a summary takes as long as the plan is large


class DatabaseWriter:
    def __init__(self, path: Path, device: Device) -> None:
        self._next_summary_at = 0.0
        self._standing_mark: Mark | None = None
        self._appender = Appender(path)
        try:
            self.database = Database.read(path)
            owner = self.database.device
            if owner and owner.identity != device.identity:
                raise TuituneError(f"{path} belongs to {owner.name}, not to {device.name}; move it away")
            self.torn_bytes = self._appender.start_at(self.database.length)
            if not owner:
                self.write(Header(device=device))
        except BaseException:
            self._appender.close()
            raise

    def write(self, *records: Record) -> None:
        """Reads the records back once they are on disk, so running is the same as resuming."""
        self._appender.append(records)
        self._standing_mark = None
        self.ensure_ours()
        for _ in self.database.catch_up(self._appender.length):
            pass
        concerns_programs = any(isinstance(record, Winner | Disqualified | Binary) for record in records)
        if concerns_programs and (began := time.monotonic()) > self._next_summary_at:
            write_summary(self.database)
            self._next_summary_at = began + max(_SUMMARY_SECONDS, (time.monotonic() - began) / _SUMMARY_SHARE)

    def mark(self, case: str, variant: str) -> None:
        """Call this before a launch. A mark stands until the next record."""
        if (mark := Mark(case=case, variant=variant)) != self._standing_mark:
            self.write(mark)
            self._standing_mark = mark

    def note(self, text: str, log: str = "") -> None:
        self.write(Note(at=time.time(), text=text, log=log))

    def ensure_ours(self) -> None:
        """Raises LostDatabase if the file has been moved, replaced, or written to by another."""
        self._appender.ensure_ours()

    def close(self) -> None:
        with contextlib.suppress(LostDatabase):
            self.ensure_ours()
            write_summary(self.database)
        self._appender.close()
