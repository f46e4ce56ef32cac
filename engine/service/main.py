"""The engine's process. It holds one database, and sees to it that the run stays in reach."""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path

from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.scratch import mark_in_use, scratch_folder
from tuitune.engine.service.protocol import Command, Greeting, Job
from tuitune.engine.service.shift import Shift
from tuitune.engine.service.viewers import LOOK_ROUND_EVERY, Viewers
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model.sources import read_all_sources


async def serve(job: Job) -> None:
    path = Path(os.fsdecode(job.path))
    # The lock goes last: whoever finds it free finds nothing else left of this engine.
    with contextlib.closing(DatabaseWriter(path, job.listing.device)) as writer, scratch_folder() as scratch:
        shift = Shift(job, writer, scratch)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, shift.obey, Command("stop"))
        async with Viewers(path, lambda: shift.run.live, shift.obey) as viewers:
            looking = asyncio.create_task(_look_round(shift, writer, viewers, scratch))
            _greet(Greeting())
            try:
                ended = await shift.to_the_end()
            finally:
                looking.cancel()
    if ended.reason != "stopped":  # only now, so that the user's command finds the database free
        shift.run_hooks(ended.reason, ended.message)


async def _look_round(shift: Shift, writer: DatabaseWriter, viewers: Viewers, scratch: Path) -> None:
    """Viewers find a run by its database's path and its socket. One that they cannot find must end."""
    try:
        while True:
            await asyncio.sleep(LOOK_ROUND_EVERY)
            writer.ensure_ours()
            await viewers.stay_in_reach()
            mark_in_use(scratch)
    except TuituneError as error:
        shift.run.give_up(str(error))


def _read_job() -> Job:
    """An app that was opened before an upgrade would plan with the old code what the new has to run."""
    read_all_sources()
    with contextlib.suppress(codec.Malformed):
        if (job := framing.Reader(Job).read(sys.stdin.buffer)).version == version.RUNNING:
            return job
    raise version.Upgraded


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
        asyncio.run(serve(_read_job()))
    except TuituneError as error:
        _greet(Greeting(str(error), busy=isinstance(error, Busy)))
    except OSError as error:
        _greet(Greeting(f"the engine did not start: {error}; check the temporary folder"))


if __name__ == "__main__":
    main()
