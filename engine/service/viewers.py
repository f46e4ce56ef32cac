"""Serves any number of viewers without waiting for one, and stays in their reach."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Self

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import Listener
from tuitune.engine.service import last_words
from tuitune.engine.service.protocol import Command, Live

LOOK_ROUND_EVERY = 0.5  # seconds
_MOST_VIEWERS = 200  # each takes a file descriptor, and the workers need some
_TELL_EVERY = 0.1
_MOST_FAILURES = 3  # in a row, since a cleaner may be at work on the socket's folder


class Viewers:
    """For the owner of the database's lock."""

    def __init__(self, database: Path, live: Callable[[], Live], obey: Callable[[Command], None]) -> None:
        self._database, self._live, self._obey = database, live, obey
        self._last_told: dict[asyncio.StreamWriter, bytes] = {}
        self._listening = contextlib.ExitStack()
        self._failures = 0

    async def __aenter__(self) -> Self:
        last_words.clear(self._database)
        await self._listen(displaces=True)  # the owner of a file that was replaced may not have ended yet
        self._informing = asyncio.create_task(self._keep_informed())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._informing.cancel()
        self._listening.close()

    async def stay_in_reach(self) -> None:
        """Makes a new socket if the old one is lost. Raises TuituneError once that has kept failing."""
        try:
            if not self._listener.is_in_reach:
                await self._listen(displaces=False)
            self._failures = 0
        except TuituneError:
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                raise

    async def _listen(self, displaces: bool) -> None:
        self._listening.close()  # those who are connected stay so
        self._listener = Listener(self._database, displaces)
        server = await asyncio.start_unix_server(self._serve, sock=self._listener.socket)
        self._listening.callback(server.close)
        self._listening.callback(self._listener.remove)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._last_told) >= _MOST_VIEWERS:
            return writer.transport.abort()
        self._last_told[writer] = b""
        self._tell()
        try:
            while True:
                self._obey(await framing.Reader(Command).receive(reader))
        except (EOFError, OSError, codec.Malformed, asyncio.CancelledError):
            pass
        finally:
            del self._last_told[writer]
            writer.transport.abort()

    async def _keep_informed(self) -> None:
        while True:
            await asyncio.sleep(_TELL_EVERY)
            self._tell()

    def _tell(self) -> None:
        """A viewer that is behind is skipped, and gets the newest state once it has caught up."""
        if not self._last_told:
            return
        news = framing.message(self._live())
        for writer, told in self._last_told.items():
            if news != told and not writer.is_closing() and not writer.transport.get_write_buffer_size():
                writer.write(news)
                self._last_told[writer] = news
