"""A box of made-up GPUs, whose sensors and runs are made up too. Its files and sockets are real.

As a host's command: python -m tests.tuitune.ui.pretend CARDS serve
"""

import asyncio
import contextlib
import itertools
import os
import random
import sys
import threading
import time
from pathlib import Path

from tests.engine.remote.fixtures import tuitune_there
from tests.tuitune.ui.samples import H100
from tuitune import cli
from tuitune.engine import version
from tuitune.engine.host.devices import Inventory
from tuitune.engine.host.sensors import watch
from tuitune.engine.host.sensors.reading import Reading
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.planning.plan import plan_records
from tuitune.engine.service import questions, queueing, starting
from tuitune.engine.service.protocol import Live
from tuitune.engine.service.viewers import Viewers
from tuitune.engine.store.records import Ended, Started, Trial, Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.workers.messages import Activity

TRIAL_SECONDS = 0.25  # as on an H100


def cards(count):
    return [
        H100._replace(id=f"0:{i}", device=H100.device._replace(name=f"Pretend {i}")) for i in range(count)
    ]


class Sensors:
    """Every figure differs from the one before."""

    def __init__(self, listings):
        self._ids = [listing.id for listing in listings]

    def latest(self):
        return {device: self.reading(device) for device in self._ids}

    @staticmethod
    def reading(device):
        return Reading(
            device,
            time.time(),
            temperature=random.uniform(60, 69),
            clock=random.uniform(1700, 1980),
            power=random.uniform(300, 690),
            power_limit=700,
            memory=random.uniform(2, 9) * 2**30,
            memory_limit=80 * 2**30,
            load=random.uniform(70, 99),
        )

    def close(self):
        pass


class Engine:
    def __init__(self, job):
        self._job, self._kernels = job, BuiltinKernels(job.listing.device)
        (path := Path(os.fsdecode(job.path))).parent.mkdir(exist_ok=True)
        self._writer = DatabaseWriter(path, job.listing.device)
        self._wanted, self._seconds, self._timing = "resume", 0.0, None
        listens = threading.Event()
        threading.Thread(target=lambda: asyncio.run(self._serve(listens)), daemon=True).start()
        assert listens.wait(60)

    async def _serve(self, listens):
        job, writer = self._job, self._writer
        keys = tuple(case.key for case in job.request.cases)
        with contextlib.closing(writer):
            async with Viewers(writer.database.path, self._live, self._obey):
                writer.write(
                    Started(time.time(), job.listing.device, "box", 1, "", keys, job.request.variants),
                    *plan_records(writer.database, job.request, self._kernels),
                )
                listens.set()
                steps = self._steps(writer.database.select(keys))
                while self._wanted != "stop" and (self._wanted == "pause" or next(steps, False)):
                    await asyncio.sleep(TRIAL_SECONDS)
                writer.write(Ended(time.time(), "stopped" if self._wanted == "stop" else "complete", 1))

    def _steps(self, states):
        goal = self._job.request.variants
        for number, state in itertools.product(range(goal), states):
            case, default = state.case, self._kernels.first_variants(state.case)[0]
            seconds = case.flops / random.uniform(2e13, 4e13)
            self._timing = Activity(case.key, default + str(number) * bool(number))
            self._seconds += TRIAL_SECONDS
            self._writer.write(Trial(time.time(), *self._timing[:2], "ok", seconds))
            if number % 6 == 5 or number == goal - 1:
                best, first = state.ranking()[0], state.trials[default]
                stamp = self._kernels.stamp(case)
                self._writer.write(
                    Winner(time.time(), case, best.variant, best.seconds, first.seconds, stamp, number + 1)
                )
            yield True

    def _live(self):
        database = self._writer.database
        progress = database.run_progress()
        return Live(
            "paused" if self._wanted == "pause" else "running",
            os.getpid(),
            database.length,
            self._seconds,
            (progress.work - progress.work_done) * TRIAL_SECONDS,
            timing=self._timing,
            version=version.RUNNING,
            device=self._job.listing.id,
        )

    def _obey(self, command):
        if command.action == "queue":
            self._writer.write(command.queued)
        elif command.action == "unqueue":
            self._writer.write(*queueing.withdrawals(self._writer.database, command.ticket))
        elif command.action in ("pause", "resume", "stop"):
            self._wanted = command.action


def command_there(count):
    """For a host with that many cards."""
    return tuitune_there().removesuffix("tuitune") + f"{__spec__.name} {count}"


def install(listings, put=setattr):
    put(questions, "discover", lambda: Inventory(tuple(listings)))
    put(watch, "Sensors", Sensors)
    put(starting, "start_engine", Engine)


if __name__ == "__main__":
    install(cards(int(sys.argv.pop(1))))
    sys.exit(cli.main())
