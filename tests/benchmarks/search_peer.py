"""Runs Kernel Tuner's strategies on a table of measured times, as replay_search.py runs our search.

    python tests/benchmarks/search_peer.py FILE --variants 100 --seeds 10

It needs `pip install kernel_tuner`, and neither tuitune nor a device.
"""

import argparse
import csv
import json
import random
import tempfile
import warnings
from pathlib import Path
from statistics import mean

import numpy as np
from kernel_tuner import tune_kernel

STRATEGIES = "bayes_opt,dual_annealing,genetic_algorithm,pso"


def read_table(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        (*names, _), *rows = filter(None, csv.reader(file))
    return names, {tuple(map(int, row[:-1])): float(row[-1] or "inf") for row in rows}


def cache_of(names, choices, times):
    """What its simulation mode replays."""
    entries = {}
    for values, time in times.items():
        outcome = {"time": time} if time < np.inf else {"time": "RuntimeFailedConfig", "__error__": "failed"}
        entries[",".join(map(str, values))] = dict(zip(names, values, strict=True)) | outcome
    about = {"device_name": "table", "kernel_name": "table", "problem_size": 1, "objective": "time"}
    return about | {"tune_params_keys": names, "tune_params": choices, "cache": entries}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--variants", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--strategies", default=STRATEGIES)
    arguments = parser.parse_args()
    names, times = read_table(arguments.file)
    names = [f"p{index}" for index in range(len(names))]  # it has rules of its own for some names
    choices = {
        name: sorted(set(column)) for name, column in zip(names, zip(*times, strict=True), strict=True)
    }
    warnings.simplefilter("ignore")

    def is_listed(*values):
        """Some strategies pass the values, and others one dict of them."""
        return (tuple(map(values[0].get, names)) if isinstance(values[0], dict) else values) in times

    def share(strategy, seed, cache):
        random.seed(seed)
        np.random.seed(seed)
        results, _ = tune_kernel(
            "table",
            "__global__ void table() {}",
            1,
            [],
            choices,
            restrictions=is_listed,
            strategy=strategy,
            strategy_options={"max_fevals": arguments.variants},
            cache=str(cache),
            simulation_mode=True,
            quiet=True,
        )
        tried = list(dict.fromkeys(tuple(map(result.get, names)) for result in results))[: arguments.variants]
        return min(times.values()) / min(map(times.get, tried)), len(tried)

    with tempfile.TemporaryDirectory() as scratch:
        (cache := Path(scratch, "cache.json")).write_text(json.dumps(cache_of(names, choices, times)))
        for strategy in arguments.strategies.split(","):
            shares, counts = zip(
                *(share(strategy, seed, cache) for seed in range(arguments.seeds)), strict=True
            )
            print(
                f"{strategy}: {mean(shares):.3f} of the optimum, with {mean(counts):.0f} variants", flush=True
            )


if __name__ == "__main__":
    main()
