"""Lets `tuitune stop` and SIGTERM end a command that holds a database itself, as Ctrl-C does."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

from tuitune.engine import version
from tuitune.engine.errors import TuituneError
from tuitune.engine.service.protocol import Command, Live
from tuitune.engine.service.viewers import LOOK_ROUND_EVERY, Viewers

_INSIST_AFTER = 3.0  # asyncio defers a first interrupt, and while printing is stuck it never gets to it


@contextlib.contextmanager
def stoppable(database: Path) -> Iterator[None]:
    """For the main thread of the lock's owner, in which a stop raises KeyboardInterrupt."""
    finished = Future[None]()
    # The main thread may be busy for long without awaiting anything.
    serving = threading.Thread(target=lambda: asyncio.run(_serve(database, finished)), daemon=True)
    with contextlib.ExitStack() as stack:
        # A shell starts its background jobs with SIGINT ignored.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: _interrupt()))
        serving.start()
        stack.callback(serving.join)
        stack.callback(finished.set_result, None)
        yield


async def _serve(database: Path, finished: Future[None]) -> None:
    live = Live(state="running", pid=os.getpid(), length=0, seconds=0, version=version.RUNNING, is_run=False)

    def obey(command: Command) -> None:
        if command.action == "stop" and not finished.done():
            _interrupt()
            asyncio.get_running_loop().call_later(_INSIST_AFTER, obey, command)

    async def listen() -> None:
        # Unlike a run, this work ends by itself, so it goes on where there is no place for a socket.
        with contextlib.suppress(TuituneError):
            async with Viewers(database, lambda: live, obey) as viewers:
                while True:
                    await asyncio.sleep(LOOK_ROUND_EVERY)
                    with contextlib.suppress(TuituneError):
                        await viewers.stay_in_reach()

    listening = asyncio.create_task(listen())
    await asyncio.wrap_future(finished)
    listening.cancel()
    await asyncio.wait([listening])


def _interrupt() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
