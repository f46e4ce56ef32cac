"""A worker process: it takes orders from the engine and carries them out on a Bench."""

import contextlib
import os
import pkgutil
import resource
import traceback
from pathlib import Path

from tuitune.engine import framing, version
from tuitune.engine.host import children
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.workers.child_bench import ChildFailed
from tuitune.engine.workers.messages import Order, Reply, Setup
from tuitune.engine.workers.timing import race, time_one
from tuitune.kernels.model.sources import read_all_sources

_RACE_SECONDS = 0.3
_MOST_LOG = 2**15


def carry_out(bench: Bench, order: Order) -> Reply:
    case, variants = order.case, order.variants
    match order.action:
        case "build":
            bench.build(case, variants[0])
        case "prepare":
            bench.prepare(case)
        case "load":
            for variant in order.field:
                bench.load(case, variant)
        case "check":
            return Reply(times=((bench.check(case, variants[0]),),))
        case "call":
            return Reply(times=((bench.time(case, variants[0]),),))
        case "trial":
            return Reply(times=time_one(bench, order, first=bench.check(case, variants[0])))
        case "time":
            return Reply(times=time_one(bench, order, first=bench.time(case, variants[0])))
        case "race":
            for variant in variants:
                bench.time(case, variant)
            times = race(bench, case, variants, _RACE_SECONDS, 7)
            # Checked last, which also catches one that is right itself but harms the others.
            for variant in variants:
                bench.check(case, variant)
            return Reply(times=times)
        case "binaries":
            return Reply(binaries=bench.binaries(case, variants[0]))
    return Reply()


def _failed(error: Exception) -> Reply:
    if isinstance(error, Failure):
        return Reply(error.outcome, error.cause, error.log[:_MOST_LOG], error.too_large)
    if isinstance(error, ChildFailed):
        return error.reply
    cause, log = f"{type(error).__name__}: {error}".splitlines()[0], traceback.format_exc()[-_MOST_LOG:]
    wants_memory = isinstance(error, MemoryError)
    return Reply("launch", cause, log, too_large=wants_memory, internal=not wants_memory)


def main() -> None:
    children.die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected here
    children.offer_to_oom_killer()
    orders, replies = os.fdopen(0, "rb"), os.fdopen(children.take_stdout(), "wb")

    bench: Bench | None = None
    while orders.peek(1):  # until the engine has gone
        try:
            if bench:
                message = framing.message(carry_out(bench, framing.Reader(Order).read(orders)))
            else:
                bench = _make_bench(framing.Reader(Setup).read(orders))
                message = framing.message(Reply(version=version.installed()))  # now that all is loaded
        except Exception as error:
            message = framing.message(_failed(error))
        replies.write(message)
        replies.flush()


def _make_bench(setup: Setup) -> Bench:
    read_all_sources()
    bench: Bench = pkgutil.resolve_name(setup.bench)(setup.listing, Path(os.fsdecode(setup.scratch)))
    return bench


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        main()
    os._exit(0)  # the engine has gone
