"""How quick and how quiet the app is, measured from the far side of a real terminal.

python tests/benchmarks/app.py [--seconds S] [--device D]
"""

import argparse
import contextlib
import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.tuitune.ui.samples import H100, Sample
from tests.tuitune.ui.terminal import Terminal
from tuitune.engine.errors import TuituneError
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Mark, Trial, Winner

# The costliest terminal to draw on.
TERMINAL = {"size": (200, 50), "COLORTERM": "truecolor"}
REPEATS = 5
TRIALS = 100_000
# Keys, each with words that only its answer contains.
KEYS = {
    "4": "Latest of this cause",
    "5": "Trials",
    "1": "Largest buffer",
    "3": "Routines",
    "?": "esc closes",
    "q": "Routines",
}


def seconds_until(pattern, *words):
    """By the clock, and of processor time: the second says more on a busy machine."""
    start = time.perf_counter()
    with Terminal(*words, **TERMINAL) as terminal:
        terminal.sees(pattern)
        return time.perf_counter() - start, sum(psutil.Process(terminal.process.pid).cpu_times()[:2])


def report_start(name, target, pattern, *words):
    clock, processor = zip(*(seconds_until(pattern, *words) for _ in range(REPEATS)), strict=True)
    report(name, clock, "s", target)
    report("  in processor time", processor, "s", target)


def bytes_per_second(terminal, seconds):
    before, end = len(terminal.received), time.perf_counter() + seconds
    while time.perf_counter() < end:
        terminal.read(0.05)
    return (len(terminal.received) - before) / seconds


def key_times(terminal):
    for key, answer in itertools.islice(itertools.cycle(KEYS.items()), len(KEYS) * 10):
        bytes_per_second(terminal, 0.3)
        start = time.perf_counter()
        terminal.press(key)
        terminal.sees(answer)
        yield time.perf_counter() - start


def during_a_run(folder, options):
    words = [
        "--db",
        folder,
        "--float",
        "--size",
        "128",
        *(["--device", options.device] * bool(options.device)),
    ]
    with Terminal(*words, **TERMINAL) as terminal:
        try:
            terminal.sees("Largest buffer")
            terminal.press("\r\r")
            terminal.sees("about .* left")
            tuning = bytes_per_second(terminal, options.seconds)
            keys = list(key_times(terminal))
            terminal.press("p")
            terminal.sees("p to resume")
            bytes_per_second(terminal, 2)  # the pause's own news
            return keys, tuning, bytes_per_second(terminal, 10)
        finally:
            for path in databases_in(folder):
                with Watch(path) as watch, contextlib.suppress(TuituneError):
                    watch.send(Command("stop"))
                    watch.update()
                    while watch.state != "idle":
                        watch.update(wait=0.1)


def large_database(folder):
    """The thorough plan of a GPU, record for record as an engine writes it, with made-up times."""
    sample, chance = Sample(folder, H100.device), random.Random(0)
    cases = Selection(effort="thorough").request(H100.device).cases[: TRIALS // 200]
    for at, case in enumerate(cases):
        sample.plan(case.key, 200)
        default, stamp = sample.kernels.first_variants(case)[0], sample.kernels.stamp(case)
        for number in range(200):
            variant = default + f"{number}" * bool(number)
            result = (
                ("ok", chance.uniform(1e-3, 9e-3)) if number % 50 < 49 else ("launch", None, "no registers")
            )
            sample.records += [
                Mark(case.key, variant),
                Trial(at * 200.0 + number, case.key, variant, *result),
            ]
        sample.records.append(Winner(at * 200.0, case, default, 1e-3, 2e-3, stamp, 200))
    return sample.save()


def report(name, values, unit, target):
    values = sorted(values)
    spread = f" (median of {len(values)}; worst {values[-1]:.3g})" if len(values) > 1 else ""
    print(f"{name:28}{statistics.median(values):6.3g} {unit}{spread}; target {target}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of tuning to count the bytes of")
    parser.add_argument("--device", help="as for tuitune")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        report_start("first screen", "under 1", "Looking for OpenCL", "--db", folder / "none")
        path = large_database(folder / "large")
        report_start(f"opening {TRIALS:,} trials", "under 2", f"{TRIALS:,} trials", "inspect", path)
        keys, tuning, paused = during_a_run(folder / "run", options)
        report("a key during a run", [1000 * seconds for seconds in keys], "ms", "under 100")
        print(f"  {sum(seconds < 0.1 for seconds in keys)} of {len(keys)} were under 100 ms")
        report("output while tuning", [tuning / 1000], "kB/s", "under 5")
        report("output while paused", [paused], "B/s", "0")


if __name__ == "__main__":
    main()
