"""What the runner's time goes on, and so what holds the builders up.

    python tests/benchmarks/runner.py --db DIR [SELECTION]

It runs the engine in this process, with a stopwatch on each thing that the runner may wait for.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a real engine

import asyncio
import contextlib
import sys
import time
from collections import defaultdict
from functools import partial

import numpy as np

from tuitune.cli.arguments import parse
from tuitune.cli.selection import selection_of
from tuitune.engine.host.discovery import discover
from tuitune.engine.host.resources import builder_count
from tuitune.engine.host.scratch import scratch_folder
from tuitune.engine.libraries.registry import LIBRARIES
from tuitune.engine.service.protocol import Job
from tuitune.engine.service.run import Run
from tuitune.engine.store.folder import database_folder, database_path, ensure_writable
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.workers.pool import Worker

STEPS = {"prepare": "operands and the host's results", "load": "loading what was built"}
CHECKS = "checks, warm-ups, and any search that outlasts them"


class Stopwatch:
    """Its readings are pairs: the seconds that have passed, and the seconds that builders have worked."""

    def __init__(self):
        self.spent = defaultdict(lambda: np.zeros(2))
        self.builders_at_work, self.runner_at_work, self.hidden_search = 0, False, 0.0
        self._reading, self._read_at = np.zeros(2), time.perf_counter()

    def read(self):
        before, self._read_at = self._read_at, time.perf_counter()
        self._reading = self._reading + (self._read_at - before) * np.array([1, self.builders_at_work])
        return self._reading

    def timed(self, function, label):
        def call(*arguments):
            began = self.read()
            try:
                return function(*arguments)
            finally:
                if not self.runner_at_work:
                    self.spent[label] += self.read() - began
                elif label == "search":
                    self.hidden_search += (self.read() - began)[0]

        return call

    async def ask(self, ask, order):
        began = self.read()
        if order.action == "build":
            self.builders_at_work += 1
            try:
                return await ask()
            finally:
                self.read()
                self.builders_at_work -= 1
        if CHECKS not in self.spent:
            self.spent.clear()
            self.spent["starting up"], self.spent[CHECKS] = began.copy(), np.zeros(2)
        self.runner_at_work = True
        try:
            reply = await ask()
        finally:
            self.runner_at_work = False
        taken = self.read() - began
        calls = taken * sum(map(sum, reply.times)) / taken[0]
        self.spent["timed calls of rematches" if order.action == "race" else "timed calls of trials"] += calls
        self.spent[STEPS.get(order.action, CHECKS)] += taken - calls
        return reply

    def report(self, builders):
        whole = self.read()
        self.spent["waiting for builders, and the rest"] = whole - sum(self.spent.values())
        print("The runner's time, and the builders' that went unused meanwhile")
        for label, (seconds, worked) in sorted(self.spent.items(), key=lambda item: -item[1][0]):
            print(f"{seconds / whole[0]:6.1%} {(seconds - worked / builders) / whole[0]:6.1%}  {label}")
        print(f"{self.hidden_search / whole[0]:6.1%} {'':6}  search while the runner works")
        print(f"Builders at work: {whole[1] / whole[0]:.1f} of {builders}")


def main():
    arguments = parse(["tune", *sys.argv[1:]])
    selection, folder = selection_of(arguments), database_folder(arguments.db)
    listing = discover().choose(arguments.device)[0]
    ensure_writable(folder)
    path = database_path(folder, listing.device, selection.shard)
    job = Job(os.fsencode(path), listing, selection.request(listing.device), LIBRARIES[selection.library])
    watch, ask, builders = Stopwatch(), Worker.ask, builder_count(listing.device)
    Worker.ask = lambda worker, order, limit: watch.ask(partial(ask, worker, order, limit), order)
    DatabaseWriter.write = watch.timed(DatabaseWriter.write, "checkpoints")
    Agenda.next_trial = watch.timed(Agenda.next_trial, "search")

    with contextlib.closing(DatabaseWriter(path, listing.device)) as writer, scratch_folder() as scratch:
        asyncio.run(Run(job, writer, scratch).to_the_end())
        database = writer.database
        print(f"{database.run_progress().percent:g}% in {watch.read()[0]:.0f} s: {dict(database.outcomes)}")
        watch.report(builders)


if __name__ == "__main__":
    main()
