"""A worker process: it takes orders from the engine and carries them out on a Bench."""

import os
import pkgutil
import resource
import sys
import traceback
from pathlib import Path

from tuitune.engine import framing
from tuitune.engine.host import children
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.workers.messages import Order, Reply, Setup
from tuitune.engine.workers.timing import race, time_one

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
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return Reply("crash", cause, traceback.format_exc()[-_MOST_LOG:], isinstance(error, MemoryError))


def main() -> None:
    children.die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected here
    children.offer_to_oom_killer()
    orders, replies = sys.stdin.buffer, os.fdopen(children.take_stdout(), "wb")

    def answer(reply: Reply) -> None:
        replies.write(framing.message(reply))
        replies.flush()

    setup = framing.Reader(Setup).read(orders)
    try:
        bench = pkgutil.resolve_name(setup.bench)(setup.listing, Path(os.fsdecode(setup.scratch)))
    except Exception as error:
        return answer(_failed(error))
    answer(Reply())
    while True:
        order = framing.Reader(Order).read(orders)
        try:
            reply = carry_out(bench, order)
        except Exception as error:
            reply = _failed(error)
        answer(reply)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, BrokenPipeError):
        os._exit(0)  # the engine has gone
