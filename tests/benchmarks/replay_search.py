"""Runs the product's search on a table of measured times, and says how near the optimum it gets.

    python tests/benchmarks/replay_search.py FILE --variants 50 --seeds 20

FILE is a CSV with a column of whole numbers for each parameter, then `time_ms`, which is empty
where the variant failed. A combination without a row is taken to break a constraint.
"""

import argparse
import csv
import sys
from pathlib import Path
from statistics import mean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))  # so that it runs from a checkout as well

from tuitune.engine.search.bayesian import propose
from tuitune.engine.search.space import Space
from tuitune.kernels.model.variant import Variant


def read_table(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        (*names, _), *rows = filter(None, csv.reader(file))
    names = [f"p{index}" for index in range(len(names))]
    values = np.array([row[:-1] for row in rows], dtype=int)
    times = {
        str(Variant.of("table", dict(zip(names, map(int, row[:-1]), strict=True)))): float(row[-1] or 0)
        or None
        for row in rows
    }
    choices = {name: sorted(set(column.tolist())) for name, column in zip(names, values.T, strict=True)}
    listed = set(map(tuple, values.tolist()))

    def accepts(columns):
        return np.array(
            [row in listed for row in zip(*(columns[n].tolist() for n in names), strict=True)], bool
        )

    return Space("table", choices, accepts), times


def replay(space, times, variants, seed, batch=1):
    """The variants tried, with their times. `batch` are under way at once, as with that many builders."""
    tried, pending = {}, []
    while len(tried) < variants:
        while len(pending) < min(batch, variants - len(tried)) and (
            one := propose([space], tried, pending, seed)
        ):
            pending.append(one)
        if not pending:
            break
        variant = pending.pop(0)
        tried[variant] = times[variant]
    return tried


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--variants", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="variants under way at once")
    arguments = parser.parse_args()
    try:
        space, times = read_table(arguments.file)
        optimum = min(filter(None, times.values()))
    except OSError as error:
        parser.error(str(error))
    except (ValueError, csv.Error):
        parser.error(f"{arguments.file} is not a table of parameters and times; --help has the format")

    def share(tried):
        return optimum / min(filter(None, tried), default=np.inf)

    count, everything = min(arguments.variants, len(times)), list(times.values())
    draws = (np.random.default_rng(seed).choice(len(times), count, replace=False) for seed in range(1000))
    by_chance = mean(share(everything[index] for index in draw) for draw in draws)
    found = [
        share(replay(space, times, count, seed, arguments.batch).values()) for seed in range(arguments.seeds)
    ]
    print(f"{len(times)} variants, of which {count} are tried. Random search reaches {by_chance:.3f}.")
    print(f"Worst seed {min(found):.3f}. Mean share of the optimum: {mean(found):.4f}")


if __name__ == "__main__":
    main()
