"""The engine's process. It holds one database, and serves any number of viewers without waiting for one."""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.scratch import listening_socket, scratch_folder
from tuitune.engine.service.protocol import Command, Greeting, Job
from tuitune.engine.service.run import Run
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.writer import DatabaseWriter

_MOST_COMMAND_BYTES = 1024
_MOST_VIEWERS = 200  # each takes a file descriptor, and the workers need some
_TELL_EVERY = 0.1


class Viewers:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._last_told: dict[asyncio.StreamWriter, bytes] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._last_told) >= _MOST_VIEWERS:
            return writer.transport.abort()
        self._last_told[writer] = b""
        self._tell()
        try:
            while True:
                self._run.obey(await framing.Reader(Command, _MOST_COMMAND_BYTES).receive(reader))
        except (EOFError, OSError, codec.Malformed, asyncio.CancelledError):
            pass
        finally:
            del self._last_told[writer]
            writer.transport.abort()

    async def keep_informed(self) -> None:
        while True:
            await asyncio.sleep(_TELL_EVERY)
            self._tell()

    def _tell(self) -> None:
        """A viewer that is behind is skipped, and gets the newest state once it has caught up."""
        if not self._last_told:
            return
        news = framing.message(self._run.live)
        for writer, told in self._last_told.items():
            if news != told and not writer.is_closing() and not writer.transport.get_write_buffer_size():
                writer.write(news)
                self._last_told[writer] = news


async def serve(job: Job) -> None:
    path = Path(os.fsdecode(job.path))
    # The lock goes last: whoever finds it free finds nothing else left of this engine.
    with (
        contextlib.closing(DatabaseWriter(path, job.listing.device)) as writer,
        scratch_folder(path) as scratch,
        listening_socket(path) as listener,
    ):
        run = Run(job, writer, scratch)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, run.obey, Command("stop"))
        viewers = Viewers(run)
        server = await asyncio.start_unix_server(viewers.serve, sock=listener)
        informing = asyncio.create_task(viewers.keep_informed())
        _greet(Greeting())
        try:
            await run.to_the_end()
        finally:
            informing.cancel()
            server.close()


def _greet(greeting: Greeting) -> None:
    """Answers whoever started this process, and lets go of them."""
    with contextlib.suppress(OSError):
        os.write(1, framing.message(greeting))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)


def main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        asyncio.run(serve(framing.Reader(Job).read(sys.stdin.buffer)))
    except TuituneError as error:
        _greet(Greeting(str(error), busy=isinstance(error, Busy)))
    except OSError as error:
        _greet(Greeting(f"the engine did not start: {error}; check the temporary folder"))


if __name__ == "__main__":
    main()
