"""A worker process: it takes orders from the engine and carries them out on a Bench."""

import os
import pkgutil
import resource
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from tuitune.engine import children, codec
from tuitune.engine.messages import Order, Reply, Setup
from tuitune.engine.records import Case
from tuitune.engine.tunable import Bench, Failure

_CLEAR_LOSER = 1.5  # times the best
_TRIAL_SECONDS = 0.01  # of repeated calls, for short ones
_LONG_CALL = 0.002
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
            for variant in variants:
                bench.load(case, variant)
        case "check":
            return Reply(times=((bench.check(case, variants[0]),),))
        case "call":
            return Reply(times=((bench.time(case, variants[0]),),))
        case "trial":
            first = bench.check(case, variants[0])
            # A first call is no fair measure of a short kernel, and repeating one costs little.
            if first < _LONG_CALL:
                return Reply(times=_race(bench, case, variants, _TRIAL_SECONDS, 3))
            lost = order.best and first > _CLEAR_LOSER * order.best
            return Reply(times=((first, *(() if lost else _race(bench, case, variants, 0, 2)[0])),))
        case "time":
            bench.time(case, variants[0])
            return Reply(times=_race(bench, case, variants, _TRIAL_SECONDS, 3))
        case "race":
            for variant in variants:
                bench.time(case, variant)
            times = _race(bench, case, variants, _RACE_SECONDS, 7)
            # Checked last, which also catches one that is right itself but harms the others.
            for variant in variants:
                bench.check(case, variant)
            return Reply(times=times)
        case "binaries":
            return Reply(binaries=bench.binaries(case, variants[0]))
    return Reply()


def _race(
    bench: Bench, case: Case, variants: Sequence[str], seconds: float, fewest_rounds: int
) -> tuple[tuple[float, ...], ...]:
    """Times the variants in turn, each round starting with another, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in variants]
    spent, rounds = 0.0, 0
    while rounds < fewest_rounds or (spent < seconds and rounds < 15 * fewest_rounds):
        for turn in range(len(variants)):
            index = (turn + rounds) % len(variants)
            if not (taken := bench.time(case, variants[index])) > 0:
                raise Failure("wrong", f"a time of {taken} s cannot be right")
            times[index].append(taken)
            spent += taken
        rounds += 1
    return tuple(map(tuple, times))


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
        replies.write(codec.message(reply))
        replies.flush()

    setup = codec.read_message(Setup, orders)
    try:
        bench = pkgutil.resolve_name(setup.bench)(setup.listing, Path(os.fsdecode(setup.scratch)))
    except Exception as error:
        return answer(_failed(error))
    answer(Reply())
    while True:
        order = codec.read_message(Order, orders)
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
