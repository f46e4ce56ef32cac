"""How quick and how quiet the app is, measured from the far side of a real terminal.

python tests/benchmarks/app.py [--seconds S] [--device D] [--beside CHECKOUT] [start] [run] [overview]
"""

import argparse
import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.engine.remote.fixtures import Boxes, StandIn
from tests.tuitune.ui.pretend import command_there
from tests.tuitune.ui.samples import H100, Sample
from tests.tuitune.ui.terminal import Terminal
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.control import Control
from tuitune.engine.store.records import Mark, Trial, Winner

ROOT = Path(__file__).resolve().parents[2]
# The costliest terminal to draw on.
TERMINAL = {"size": (200, 50), "COLORTERM": "truecolor"}
REPEATS = 11
TRIALS = 100_000
HOSTS, CARDS = 4, 4
# Keys, each with words that only its answer contains. The last leads back to the screen that is measured.
KEYS = {"4": "Latest of this cause", "5": "Trials", "1": "Largest buffer", "7": "across", "?": "esc closes"}
RUN_KEYS = KEYS | {"q": "across", "3": "Routines"}
OVERVIEW_KEYS = KEYS | {"q": "across", "6": "Latest on all hosts"}


def processor_seconds(terminal):
    """Of the app's main thread."""
    return int(Path(f"/proc/{terminal.process.pid}/schedstat").read_text().split()[0]) / 1e9


def seconds_until(pattern, words, checkout):
    """By the clock, and of processor time: the second says more on a busy machine."""
    start = time.perf_counter()
    with Terminal(*words, **TERMINAL, PYTHONPATH=str(checkout)) as terminal:
        terminal.sees(pattern)
        return time.perf_counter() - start, processor_seconds(terminal)


def report_start(name, target, pattern, words, checkouts):
    """The checkouts take turns, after a first start that fills the cache of bytecode."""
    rounds = [[seconds_until(pattern, words, one) for one in checkouts] for _ in range(REPEATS + 1)][1:]
    for index, times in enumerate(zip(*rounds, strict=True)):
        clock, processor = zip(*times, strict=True)
        report(f"  beside it, {checkouts[index]}" if index else name, clock, "s", target)
        report("    in processor time", processor, "s", target)


def bytes_per_second(terminal, seconds):
    before, end = len(terminal.received), time.perf_counter() + seconds
    while time.perf_counter() < end:
        terminal.read(0.05)
    return (len(terminal.received) - before) / seconds


def key_times(terminal, keys):
    for key, answer in itertools.islice(itertools.cycle(keys.items()), len(keys) * 10):
        bytes_per_second(terminal, 0.3)
        start, used = time.perf_counter(), processor_seconds(terminal)
        terminal.press(key)
        terminal.sees(answer)
        yield 1000 * (time.perf_counter() - start), 1000 * (processor_seconds(terminal) - used)


def report_traffic(name, terminal, keys, pause, seconds):
    """`pause` is the key that pauses all that is running."""
    bytes_per_second(terminal, 2)  # the screen's first paint
    tuning = bytes_per_second(terminal, seconds)
    clock, processor = zip(*key_times(terminal, keys), strict=True)
    report(f"a key, {name}", clock, "ms", "under 100")
    print(f"    {sum(one < 100 for one in clock)} of {len(clock)} were under 100 ms")
    report("    in processor time", processor, "ms", "under 100")
    report(f"output, {name}", [tuning / 1000], "kB/s", "under 5")
    terminal.press("7")
    bytes_per_second(terminal, 2)
    report("  on the Health screen", [bytes_per_second(terminal, seconds) / 1000], "kB/s", "under 5")
    terminal.press(list(keys)[-1] + pause)
    terminal.sees("p to resume")
    bytes_per_second(terminal, 5)  # the pause's own news
    report("  while paused", [bytes_per_second(terminal, 10)], "B/s", "0")


def starts(folder, options):
    checkouts = [ROOT, *[options.beside] * bool(options.beside)]
    report_start("first screen", "under 1", "Looking for OpenCL", ["--db", folder / "none"], checkouts)
    words = ["inspect", large_database(folder / "large")]
    report_start(f"opening {TRIALS:,} trials", "under 2", f"{TRIALS:,} trials", words, checkouts)


def one_run(folder, options):
    device = ["--device", options.device] * bool(options.device)
    with Terminal("--db", folder, "--float", "--size", "128", *device, **TERMINAL) as terminal:
        try:
            terminal.sees("Largest buffer")
            terminal.press("\r\r")
            terminal.sees("about .* left")
            report_traffic("during a run", terminal, RUN_KEYS, "p", options.seconds)
        finally:
            list(Control("stop").answer(folder))


def many_runs(folder, options):
    """Their trials and sensors are made up, since real ones would take all of this machine's cores."""
    with (boxes := Boxes(folder, StandIn)).stack:
        for number in range(HOSTS):
            boxes.add(f"box{number}", command_there(CARDS))
        with Terminal("--host", "all", "--device", "all", "--float", **TERMINAL) as terminal:
            terminal.sees("Largest buffer")
            bytes_per_second(terminal, 10)  # until all hosts have answered
            terminal.press("\r\r")
            terminal.sees("Latest on all hosts")
            bytes_per_second(terminal, 10)  # until all runs have begun
            terminal.press("16")
            terminal.sees(f"Overview: {HOSTS * CARDS} running")
            report_traffic(f"with {HOSTS * CARDS} runs", terminal, OVERVIEW_KEYS, "P", options.seconds)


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
    print(f"{name:32}{statistics.median(values):6.3g} {unit}{spread}; target {target}")


def main():
    parts = {"start": starts, "run": one_run, "overview": many_runs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--seconds", type=float, default=20, help="of tuning to count the bytes of")
    parser.add_argument("--device", help="as for tuitune")
    parser.add_argument(
        "--beside", type=Path, help="a checkout of another version, whose starts are timed too"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as bytecode:  # a probe may outlive its app
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", bytecode)
        for name in options.parts or parts:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["XDG_CONFIG_HOME"] = scratch
                parts[name](Path(scratch), options)


if __name__ == "__main__":
    main()
