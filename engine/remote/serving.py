"""The far end of a link. It answers questions, each in a thread, and ends with its ssh session."""

import contextlib
import os
import pkgutil
import queue
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.remote.wire import OPENING, Ask, Hello, Reply

FORGOTTEN_AFTER = 60  # seconds of silence; sshd may take hours to notice that a viewer has gone
_MIND_UPGRADES_EVERY = 10.0
_TIDY_SECONDS = 2.0


def serve(folder: Path, asked: IO[bytes], replies: IO[bytes]) -> None:
    """Also ends after an upgrade, so that the viewer comes back to the new code."""
    server, reader = _Server(folder, replies), framing.Reader(Ask)
    replies.write(OPENING)
    server.send(Hello(version.RUNNING, os.fsencode(folder)))
    minded_at = time.monotonic()
    signal.signal(signal.SIGALRM, _give_up)
    with contextlib.closing(server), contextlib.suppress(EOFError, OSError, codec.Malformed):
        while True:
            signal.alarm(FORGOTTEN_AFTER)
            server.take(reader.read(asked))
            if time.monotonic() > minded_at + _MIND_UPGRADES_EVERY:
                version.ensure_not_upgraded()
                minded_at = time.monotonic()


def _give_up(*_: object) -> None:
    raise EOFError


class _Server:
    def __init__(self, folder: Path, replies: IO[bytes]) -> None:
        self._folder, self._replies = folder, replies
        self._writing = threading.Lock()
        # For each open question: its thread, and whether the viewer wants another answer.
        self._open: dict[int, tuple[threading.Thread, queue.SimpleQueue[bool]]] = {}

    def take(self, ask: Ask) -> None:
        if ask.kind:
            wishes = queue.SimpleQueue[bool]()
            thread = threading.Thread(target=self._attend, args=(ask, wishes), daemon=True)
            self._open[ask.number] = thread, wishes
            thread.start()
        elif found := self._open.get(ask.number):
            found[1].put(not ask.is_withdrawn)

    def send(self, message: Hello | Reply) -> None:
        with self._writing, contextlib.suppress(OSError, ValueError):  # the viewer has gone
            self._replies.write(framing.message(message))
            self._replies.flush()

    def close(self) -> None:
        """Lets questions end their children and remove their files."""
        unfinished, deadline = list(self._open.values()), time.monotonic() + _TIDY_SECONDS
        for _, wishes in unfinished:
            wishes.put(False)
        for thread, _ in unfinished:
            thread.join(max(0, deadline - time.monotonic()))

    def _attend(self, ask: Ask, wishes: queue.SimpleQueue[bool]) -> None:
        try:
            for answer in self._answers(ask):
                self.send(Reply(ask.number, codec.pack(codec.to_plain(answer))))
                if not wishes.get():
                    return
            self.send(Reply(ask.number))
        except TuituneError as error:
            self.send(Reply(ask.number, error=str(error), is_usage_error=isinstance(error, UsageError)))
        except Exception as error:
            self.send(Reply(ask.number, error=f"internal error: {error!r}"))
        finally:
            del self._open[ask.number]

    def _answers(self, ask: Ask) -> Iterator[object]:
        if not ask.kind.startswith("tuitune.engine."):
            raise TuituneError(f"{ask.kind} is no question")
        question = codec.from_plain(pkgutil.resolve_name(ask.kind), codec.unpack(ask.question))
        yield from question.answer(self._folder)
