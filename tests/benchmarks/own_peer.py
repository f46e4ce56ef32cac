"""Tunes the convolution of docs/examples with Kernel Tuner and with tuitune, each from cold caches.

    python tests/benchmarks/own_peer.py FOLDER [--size N] [--runs 3] [--replay]

Times are from the start of each process. Kernel Tuner tries every variant, as it does by default, and
checks none. Its times alone decide how near the best a variant is. `--replay` runs its other strategies
on those results, and adds up what each variant had cost it. A FOLDER with results needs no device.
It needs `pip install kernel_tuner`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import tomllib
import warnings
from datetime import datetime
from pathlib import Path
from statistics import median

SPEC = Path(__file__).parents[2] / "docs" / "examples" / "convolution.toml"
DOCUMENT = tomllib.loads(SPEC.read_text())
NAMES = list(DOCUMENT["parameters"])
NEAR = 1.03
STRATEGIES = "random_sample", "bayes_opt", "dual_annealing", "genetic_algorithm", "pso"


def tune_with_peer(folder, size, local_memory, **options):
    import numpy as np
    from kernel_tuner import tune_kernel

    rng, taps = np.random.default_rng(0), DOCUMENT["defines"]["TAPS"]
    arrays = [rng.random((side, side), np.float32) for side in (size + taps - 1, taps)]
    return tune_kernel(
        DOCUMENT["kernel"],
        f"#define TAPS {taps}\n{SPEC.with_suffix('.cl').read_text()}",
        (size, size),
        [np.int32(size), np.int32(size), *arrays, np.zeros((size, size), np.float32)],
        DOCUMENT["parameters"],
        restrictions=[text.replace("local_memory", str(local_memory)) for text in DOCUMENT["constraints"]],
        block_size_names=DOCUMENT["local"],
        grid_div_x=["GROUP_X", "COLUMNS"],
        grid_div_y=["GROUP_Y", "ROWS"],
        lang="OpenCL",
        cache=str(folder / "peer.json"),
        quiet=True,
        **options,
    )[0]


def be_the_peer(folder, size):
    import pyopencl as cl

    local_memory = cl.get_platforms()[0].get_devices()[0].local_mem_size
    (folder / "setting.json").write_text(json.dumps([size, local_memory, float(os.environ["BEGAN"])]))
    tune_with_peer(folder, size, local_memory)


def cold(database, *words):
    """Each line of the output with its time, and the time of the whole."""
    with tempfile.TemporaryDirectory() as caches:
        names, began = ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME", "XDG_STATE_HOME"), time.time()
        env = os.environ | {name: f"{caches}/{name}" for name in names}
        env |= {"TUITUNE_DB": str(database), "BEGAN": str(began)}
        with subprocess.Popen([sys.executable, "-u", *words], env=env, stdout=subprocess.PIPE) as child:
            lines = [(time.time() - began, line) for line in child.stdout]
        assert child.returncode == 0, lines[-3:]
        return [(at, json.loads(line)) for at, line in lines if line.startswith(b"{")], time.time() - began


def key_of(parameters):
    return tuple(parameters[name] for name in NAMES)


def peers_results(folder):
    """Of each variant that ran: its time over the best, when that was known, and what it cost."""
    began = json.loads((folder / "setting.json").read_text())[2]
    entries = list(json.loads((folder / "peer.json").read_text())["cache"].values())
    ends = [datetime.fromisoformat(entry["timestamp"]).timestamp() - began for entry in entries]
    costs = [(entry["compile_time"] + entry["benchmark_time"]) / 1e3 for entry in entries]
    times = [entry["time"] if isinstance(entry.get("time"), float) else float("inf") for entry in entries]
    rows = zip(entries, times, ends, costs, strict=True)
    return {key_of(entry): (taken / min(times), end, cost) for entry, taken, end, cost in rows}


def measure(folder, size, runs):
    command = "-m", "tuitune", "tune", "--kernel", SPEC, "--size", str(size), "--json"
    ours = [cold(folder / f"db-{run}", *command) for run in range(runs)]
    (folder / "ours.json").write_text(json.dumps(ours))
    cold(folder, __file__, folder, "--size", str(size), "--peer")


def report(folder):
    table = peers_results(folder)
    whole = max(end for _, end, _ in table.values())
    near = [end for lag, end, _ in table.values() if lag <= NEAR]
    print(f"Kernel Tuner: {len(table)} variants in {whole:.1f} s; {len(near)} are within 3% of the best,")
    print(f"  and it has the first of those after {min(near):.1f} s")
    for events, seconds in json.loads((folder / "ours.json").read_text()):
        trials, winners = (
            [(at, table[key_of(one["parameters"])][0]) for at, one in events if one["event"] == kind]
            for kind in ("trial", "winner")
        )
        print(f"tuitune: {len(trials)} variants in {seconds:.1f} s, {seconds / whole:.2f} of that time;")
        print(f"  its winner takes {winners[-1][1]:.3f} times as long as the best")
        for name, found in (("trial", trials), ("winner", winners)):
            first = next((f"after {at:.1f} s" for at, lag in found if lag <= NEAR), "never")
            print(f"  the first {name} within 3%: {first}")


def replay(folder, seeds=10):
    import numpy as np

    warnings.simplefilter("ignore")
    table, (size, local_memory, _) = peers_results(folder), json.loads((folder / "setting.json").read_text())
    _, first_end, first_cost = next(iter(table.values()))
    for strategy in STRATEGIES:
        times = []
        for seed in range(seeds):
            random.seed(seed)
            np.random.seed(seed)
            options = {"max_fevals": len(table), **({"fraction": 1.0} if strategy == "random_sample" else {})}
            results = tune_with_peer(
                folder, size, local_memory, simulation_mode=True, strategy=strategy, strategy_options=options
            )
            tried = [table[key] for key in dict.fromkeys(map(key_of, results))]
            count = next((i + 1 for i, (lag, _, _) in enumerate(tried) if lag <= NEAR), None)
            times.append(
                first_end - first_cost + sum(cost for *_, cost in tried[:count]) if count else np.inf
            )
        print(f"{strategy}: within 3% after {median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--replay", action="store_true")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    if arguments.peer:
        return be_the_peer(arguments.folder, arguments.size)
    if not (arguments.folder / "peer.json").exists():
        measure(arguments.folder, arguments.size, arguments.runs)
    report(arguments.folder)
    return replay(arguments.folder) if arguments.replay else None


if __name__ == "__main__":
    main()
