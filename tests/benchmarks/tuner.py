"""How fast the tuner gets there, from an empty database and cold driver caches.

    python tests/benchmarks/tuner.py time --db DIR [SELECTION]     where a run's time goes
    python tests/benchmarks/tuner.py race "sgemm NN 4096x4096x4096"

`race` tunes one case twice with the standard effort and once thoroughly. Then it times the
winner that a program would have had at each moment, all side by side and beside the peer.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import mean, median

from tuitune.engine.service.client import Watch
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Trial, Winner
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem, format_shape


def watched_run(folder, words):
    """Returns each winner with its age and the database's bytes up to it."""
    if databases_in(folder):
        raise SystemExit(f"{folder} already holds a database")
    began = time.time()
    command = [sys.executable, "-m", "tuitune", "tune", "--db", str(folder), *words]
    tune = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while not databases_in(folder) and tune.poll() is None:
        time.sleep(0.02)
    runner, builders, winners, trials = Counter(), [], [], []
    with Watch(databases_in(folder)[0]) as watch:
        running = True
        while running:
            running = tune.poll() is None
            for record in watch.news():
                if isinstance(record, Winner):
                    winners.append((record.at - began, record, watch.database.length))
                elif isinstance(record, Trial):
                    trials.append(record.at - began)
            if live := watch.live:
                runner[
                    "waiting for a build"
                    if not live.timing
                    else "trials"
                    if live.timing.variant
                    else "rematches"
                ] += 1
                builders.append(len(live.building))
            time.sleep(0.05)
    seconds, database = time.time() - began, watch.database
    shares = ", ".join(f"{name} {count / runner.total():.0%}" for name, count in runner.most_common())
    print(
        f"tune {' '.join(words)}: exit {tune.returncode}, {database.progress().percent:g}% in {seconds:.0f} s"
    )
    print(
        f"  {dict(database.outcomes)}, {len(trials) / seconds:.1f} a second, the first at {trials[0]:.1f} s"
    )
    print(f"  the runner: {shares}; builders at work: {mean(builders):.1f} of {max(builders)}", flush=True)
    return winners, database.path


def flags_for(problem):
    precision = "--" + PRECISIONS[problem.precision].name.replace(" ", "-")
    return [f"--{problem.routine}", precision, "--form", problem.form, "--size", format_shape(problem.shape)]


def as_it_was(path, length):
    """A new folder with the start of a database."""
    folder = path.parent / str(length)
    folder.mkdir()
    (folder / path.name).write_bytes(path.read_bytes()[:length])
    return folder


def race(problem):
    from contestants import Tuitune, usual_peer
    from speed import measure

    from tuitune import blas
    from tuitune.engine.opencl.describe import describe
    from tuitune.library.host_calls import default_queue

    with tempfile.TemporaryDirectory() as scratch:
        moments = {}
        for run, effort in enumerate(("standard", "standard", "thorough"), 1):
            winners, path = watched_run(Path(scratch, str(run)), [*flags_for(problem), "--effort", effort])
            for age, winner, length in winners:
                folder = as_it_was(path, length)
                moments[f"run {run}, {effort}, {age:5.1f} s, {winner.trials:3} trials"] = folder, winner, []

        queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
        device = describe(queue.device)
        contestants = Tuitune(queue), usual_peer(device)
        for _ in range(3):
            for folder, _, ratios in moments.values():
                os.environ["TUITUNE_DB"] = str(folder)
                blas.reload()
                ours, theirs = measure(
                    problem, contestants, turns=1, repeats=7, rest=0.15 * device.is_cpu
                ).values()
                ratios.append(theirs / ours)
        for label, (_, winner, ratios) in moments.items():
            print(f"{label}: {median(ratios):.3f} of {contestants[1].name}  {winner.variant}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["time", "--db", folder, *words]:
            watched_run(Path(folder), words)
        case ["race", problem]:
            race(Problem.parse(problem))
        case _:
            raise SystemExit(__doc__)
