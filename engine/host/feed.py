"""A child process that answers one request with a stream of messages. Its hang or crash hurts nobody."""

import contextlib
import os
import select
import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Generic, NoReturn

from tuitune.engine import codec, framing
from tuitune.engine.codec import T
from tuitune.engine.errors import printable
from tuitune.engine.host import children

_KEPT_OUTPUT = 2**12


class Feed(Generic[T]):
    """The parent's end. The module calls `serve`."""

    def __init__(self, module: str, request: object, kind: type[T], environment: Mapping[str, str]) -> None:
        self.ending = ""  # how the child ended, once it has
        self._reader, self._output = framing.Reader(kind), b""
        self._process = process = subprocess.Popen(
            children.command(module),
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        self._messages, self._errors = process.stdout, process.stderr
        with contextlib.suppress(BrokenPipeError), process.stdin:  # `take` will say why it died
            process.stdin.write(framing.message(request))

    def take(self, wait: float = 0) -> list[T]:
        """What has come since the last call. Waits up to `wait` seconds if nothing has."""
        found: list[T] = []
        try:
            while not self.ending and (
                ready := select.select([self._errors, self._messages], [], [], wait)[0]
            ):
                wait = 0
                output = os.read(self._errors.fileno(), 2**16) if self._errors in ready else b""
                self._output = (self._output + output)[-_KEPT_OUTPUT:]
                if self._messages in ready:
                    if (message := self._reader.take(partial(os.read, self._messages.fileno()))) is not None:
                        found.append(message)
                elif not output:
                    break
        except (EOFError, codec.Malformed):
            self.close()
        return found

    def close(self) -> None:
        if self.ending:
            return
        children.kill_group(self._process.pid)
        self._messages.close()
        self._errors.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it is stuck in the kernel
            self._process.wait(0.2)
        last_words = printable(self._output.decode(errors="replace")).strip().rpartition("\n")[2][:200]
        self.ending = children.describe_exit(self._process.returncode) + f": {last_words}" * bool(last_words)


def serve(kind: type[T], answer: Callable[[T], Iterable[object]]) -> NoReturn:
    """The child's end."""
    children.offer_to_oom_killer()
    # Never closed: the parent takes the end of the stream for the end of the process.
    output = os.fdopen(children.take_stdout(), "wb", closefd=False)
    threading.Thread(target=_exit_when_unheard, args=(output.fileno(),), daemon=True).start()
    for message in answer(framing.Reader(kind).read(os.fdopen(0, "rb"))):
        output.write(framing.message(message))
        output.flush()
    os._exit(0)  # some drivers hang or crash while they unload


def _exit_when_unheard(pipe: int) -> None:
    """Unlike `die_with_parent`, this outlasts the thread that started the child."""
    errors = select.poll()
    errors.register(pipe, 0)
    errors.poll()
    os._exit(0)
