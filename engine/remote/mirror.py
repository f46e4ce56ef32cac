"""A copy of another host's database, which the same code reads as a local one."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.remote.looking import Change, Position
from tuitune.engine.service.client import Watch
from tuitune.engine.service.host import Host
from tuitune.engine.service.line import Presence
from tuitune.engine.service.protocol import Command, Live
from tuitune.engine.service.questions import Steer
from tuitune.engine.store import logfile
from tuitune.engine.store.records import Record


class Mirror:
    """One thread fills it, and others read `file` after `presence`, which is never ahead of the bytes."""

    def __init__(self, path: Path, file: Path) -> None:
        self.file, self.position = file, Position(os.fsencode(path))
        self.presence: Presence | None = None  # until the copy is whole for the first time
        self.error = ""
        self._filling = self._aside

    @property
    def _aside(self) -> Path:
        """Where it is filled from the start, so that no reader meets half of it."""
        return self.file.with_suffix(".part")

    def take(self, change: Change) -> None:
        """Raises OSError if the copy cannot be written."""
        if change.starts_anew or (self.position.length and not self._filling.exists()):
            self._filling, self.position = self._aside, Position(self.position.path)
            self._aside.unlink(missing_ok=True)
            if not change.starts_anew:  # a cleaner of temporary files has been round
                return
        if change.data:
            with open(os.open(self._filling, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:  # noqa: PTH123
                file.seek(self.position.length)
                length = self.position.length + file.write(change.data)
                checksum = logfile.tail_checksum(file, length)
            self.position = Position(self.position.path, length, checksum)
        if change.has_more:
            return
        if not self.position.length:
            self.file.unlink(missing_ok=True)
        elif self._filling != self.file:
            self._filling = self._filling.replace(self.file)
        self.error, self.presence = change.error, change.presence


class RemoteWatch(Watch):
    """Without a link, it shows what it saw last."""

    def __init__(self, path: Path, mirror: Mirror, host: Host) -> None:
        super().__init__(path, mirror.file)
        self._mirror, self._host, self.host = mirror, host, host.name

    @property
    def is_known(self) -> bool:
        return self._mirror.presence is not None or bool(self._mirror.error)

    def news(self, wait: float = 0, must_exist: bool = False) -> Iterator[Record]:
        if self._mirror.error:
            raise TuituneError(self._mirror.error)
        return super().news(wait)

    def reach(self) -> bool:
        return self.is_answering

    def send(self, command: Command) -> None:
        """Waits for the host. This machine may have a run of its own under the same path."""
        self._host.ask_once(Steer(self._mirror.position.path, command))

    insist = send

    @property
    def _heard(self) -> Live | None:
        return self._presence.heard

    def _look(self, wait: float) -> Presence:
        time.sleep(wait)
        return self._mirror.presence or Presence()

    def _inode_of(self, found: os.stat_result) -> int:
        """A copy that was filled again may well begin as before. Its checksum tells."""
        return 0
