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
from collections import Counter

from tuitune.cli.arguments import parse, selection_of
from tuitune.engine.agenda import Agenda
from tuitune.engine.folder import database_folder, database_path, ensure_writable
from tuitune.engine.journal import Journal
from tuitune.engine.messages import Job
from tuitune.engine.resources import builder_count
from tuitune.engine.run import Run
from tuitune.engine.runtime import scratch_folder
from tuitune.engine.survey import survey
from tuitune.engine.tunable import LIBRARIES
from tuitune.engine.workers import Worker

STEPS = {"prepare": "operands and the host's results", "load": "loading what was built"}
spent = Counter()  # of the runner's time
beside = Counter()  # what goes on while the runner works
orders_out = []


def with_stopwatch(function, label):
    def timed(*arguments):
        began = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            (beside if orders_out else spent)[label] += time.perf_counter() - began

    return timed


async def timed_ask(worker, order, limit, ask=Worker.ask):
    began = time.perf_counter()
    if order.action == "build":
        reply = await ask(worker, order, limit)
        beside["building"] += time.perf_counter() - began
        return reply
    orders_out.append(order)
    try:
        reply = await ask(worker, order, limit)
    finally:
        orders_out.pop()
    calls = sum(map(sum, reply.times))
    spent["timed calls of rematches" if order.action == "race" else "timed calls of trials"] += calls
    rest = "checks, warm-ups, and any search that outlasts them"
    spent[STEPS.get(order.action, rest)] += time.perf_counter() - began - calls
    return reply


def main():
    arguments = parse(["tune", *sys.argv[1:]])
    selection, folder = selection_of(arguments), database_folder(arguments.db)
    listing = survey().choose(arguments.device)[0]
    ensure_writable(folder)
    path = database_path(folder, listing.device, selection.shard)
    job = Job(os.fsencode(path), listing, selection.request(listing.device), LIBRARIES[selection.library])
    Worker.ask = timed_ask
    Journal.write = with_stopwatch(Journal.write, "checkpoints")
    Agenda.next_trial = with_stopwatch(Agenda.next_trial, "search")

    began = time.perf_counter()
    with contextlib.closing(Journal(path, listing.device)) as journal, scratch_folder(path) as scratch:
        asyncio.run(Run(job, journal, scratch).to_the_end())
    seconds, database = time.perf_counter() - began, journal.database
    spent["waiting for builders, and the rest"] = seconds - spent.total()
    print(f"{database.run_progress().percent:g}% in {seconds:.0f} s: {dict(database.outcomes)}")
    for label, share in spent.most_common():
        print(f"{share / seconds:6.1%}  {label}")
    print(f"{beside['search'] / seconds:6.1%}  search while the runner works")
    print(f"Builders at work: {beside['building'] / seconds:.1f} of {builder_count(listing.device)}")


if __name__ == "__main__":
    main()
