"""One ssh session with `tuitune serve` at its far end, on which any thread may ask questions."""

import contextlib
import itertools
import queue
import subprocess
import threading
import typing
from collections.abc import Generator
from concurrent.futures import Future
from functools import cache
from typing import IO, Any

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host import children
from tuitune.engine.host.config import HostSettings
from tuitune.engine.remote import ssh
from tuitune.engine.remote.wire import OPENING, Ask, Hello, Reply
from tuitune.engine.service.host import A, LinkLost, Question

GREETING_SECONDS = 40.0
_MOST_REPLY_BYTES = 2**22
_MOST_CHATTER_BYTES = 2**16  # that a login's scripts print
_MOST_ERROR_CHARACTERS = 2000


class Link:
    def __init__(self, name: str, settings: HostSettings) -> None:
        self._name, self._settings = name, settings
        command = ssh.command(name, settings)
        try:
            # In a session of its own, so that Ctrl-C leaves it to carry the stop. It ends with its input.
            self._client = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise LinkLost(f"cannot run {command[0]}: {error.strerror}; install OpenSSH's client") from None
        self._hello = Future[Hello | None]()
        self._numbers = itertools.count()
        self._awaited: dict[int, queue.SimpleQueue[Reply | None]] = {}
        self._outbox = queue.SimpleQueue[bytes]()  # so that a stalled link holds up nobody who sends
        self._ending = threading.Lock()
        self._why_lost, self._said = "", b""
        self._listening = threading.Thread(target=self._keep_errors, daemon=True)
        self._listening.start()
        for work in (self._write, self._read):
            threading.Thread(target=work, daemon=True).start()

    def greeting(self) -> Hello:
        with contextlib.suppress(TimeoutError):
            if hello := self._hello.result(GREETING_SECONDS):
                return hello
        raise self.close(f"no answer in {GREETING_SECONDS:g} s; see that `ssh {self._name}` works")

    def ask(self, question: Question[A], patience: float | None) -> Generator[A, None, None]:
        kind, number = type(question), next(self._numbers)
        ask = Ask(number, f"{kind.__module__}:{kind.__name__}", codec.pack(codec.to_plain(question)))
        if len(ask.question) > codec.MAX_BYTES - 2**10:
            raise TuituneError(f"the request is over {codec.MAX_BYTES:,} bytes; select fewer cases")
        try:
            while (reply := self._exchange(ask, patience)).answer:
                try:
                    answer = codec.from_plain(answer_kind(kind), codec.unpack(reply.answer))
                except codec.Malformed as error:
                    raise self.close(ssh.why_nonsense(error)) from None
                yield answer
                ask = Ask(number)
        finally:
            self._outbox.put(framing.message(Ask(number, is_withdrawn=True)))
        if reply.error:
            raise (UsageError if reply.is_usage_error else TuituneError)(reply.error[:_MOST_ERROR_CHARACTERS])

    def close(self, why: str = "the link is closed") -> LinkLost:
        """Returns the error for the first cause that was given."""
        with self._ending:
            if not self._why_lost:
                self._why_lost = why
                if self._client.poll() is None:
                    children.kill_group(self._client.pid)
                self._outbox.put(b"")
                for inbox in list(self._awaited.values()):
                    inbox.put(None)
        return LinkLost(self._why_lost)

    def _exchange(self, ask: Ask, patience: float | None) -> Reply:
        inbox = self._awaited[ask.number] = queue.SimpleQueue()
        self._outbox.put(framing.message(ask))
        with contextlib.suppress(queue.Empty):
            if not self._why_lost and (reply := inbox.get(timeout=patience)):
                return reply
        raise self.close(f"no answer in {patience or 0:g} s")

    def _write(self) -> None:
        assert self._client.stdin
        with contextlib.suppress(OSError), self._client.stdin as stream:
            while message := self._outbox.get():
                stream.write(message)
                stream.flush()

    def _read(self) -> None:
        assert self._client.stdout
        try:
            with self._client.stdout as stream:
                _skip_chatter(stream)
                self._hello.set_result(framing.Reader(Hello, _MOST_CHATTER_BYTES).read(stream))
                reader = framing.Reader(Reply, _MOST_REPLY_BYTES)
                while inbox := self._awaited.pop((reply := reader.read(stream)).number, None):
                    inbox.put(reply)
                raise codec.Malformed("nothing was asked")
        except (codec.Malformed, RecursionError) as error:
            self.close(ssh.why_nonsense(error))
        except (EOFError, OSError):
            self.close(self._why_ended())
        if not self._hello.done():
            self._hello.set_result(None)
        self._client.wait()

    def _why_ended(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._client.wait(2)
        self._listening.join(1)  # a connection that ssh shares keeps the pipe open
        if not self._hello.done():
            return ssh.why_never_up(self._name, self._settings, self._client.returncode, self._said)
        return ssh.last_line(self._said) or "the connection was closed"

    def _keep_errors(self) -> None:
        assert self._client.stderr
        with self._client.stderr as stream:
            while said := stream.readline(2**12):
                self._said = (self._said + said)[-(2**12) :]


def _skip_chatter(stream: IO[bytes]) -> None:
    left = _MOST_CHATTER_BYTES
    while not (line := stream.readline(left)).endswith(OPENING):
        if not line:
            raise EOFError
        if not (left := left - len(line)):
            raise codec.Malformed(f"its login prints over {_MOST_CHATTER_BYTES:,} bytes")


@cache
def answer_kind(question: Any) -> Any:
    return typing.get_args(typing.get_type_hints(question.answer)["return"])[0]
