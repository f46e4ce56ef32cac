"""A viewer's line to whoever holds a database on this machine."""

import select
import socket
import time
from pathlib import Path
from typing import NamedTuple

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import socket_path
from tuitune.engine.service import last_words
from tuitune.engine.service.protocol import Command, Live
from tuitune.engine.store import logfile
from tuitune.engine.store.records import Ended

_MOST_LIVE_BYTES = 2**16


class Presence(NamedTuple):
    """What there is to know of a database besides its bytes."""

    is_locked: bool = False
    heard: Live | None = None
    last_words: Ended | None = None  # of a run that could not write its end into the file


class Line:
    def __init__(self, database: Path) -> None:
        self._database, self._was_locked = database, False
        self._socket: socket.socket | None = None
        self.close()

    def presence(self, wait: float = 0) -> Presence:
        """Waits up to `wait` seconds for the engine to speak.

        Ask before reading the file: once the lock is free, it holds all that the run will write.
        """
        if self._socket:
            self._listen(wait)
        elif not self._connect() and self._was_locked:
            time.sleep(wait)
        self._was_locked = bool(self.heard) or logfile.is_locked(self._database)
        words = None if self._was_locked else last_words.of_database(self._database)
        return Presence(self._was_locked, self.heard, words)

    def is_open(self) -> bool:
        """Opens it if it can, as when the engine last heard from has gone and another has come."""
        self._listen(0)
        return bool(self._socket) or self._connect()

    def send(self, command: Command) -> None:
        """Raises OSError if the engine has gone since `is_open`."""
        assert self._socket
        self._socket.sendall(framing.message(command))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self.heard: Live | None = None
        self._socket, self._reader = None, framing.Reader(Live, _MOST_LIVE_BYTES)

    def _connect(self) -> bool:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(1)
        try:
            self._socket.connect(str(socket_path(self._database)))
        except (OSError, TuituneError):  # the file can be read without a socket folder
            self.close()
            return False
        self._socket.settimeout(10)  # a request for the queue can be long
        self._listen(1)
        return bool(self._socket)

    def _listen(self, wait: float) -> None:
        try:
            while self._socket and select.select([self._socket], [], [], wait)[0]:
                if live := self._reader.take(self._socket.recv):
                    self.heard, wait = live, 0
        except (EOFError, OSError, codec.Malformed):
            self.close()
