"""The long soak: random kills and pauses on PoCL. Run it as `python -m tests.benchmarks.soak`."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from tests.engine.planted import PlantedRuns, find_pocl
from tests.engine.soaking import soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blows", type=int, default=268, help="a multiple of 4; three in four are kills")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        home, began = Path(name), time.monotonic()
        os.environ["PLANTED"] = name
        runs = PlantedRuns(home, home / "db", find_pocl(), cache=home / "pocl")
        try:
            tally = soak(runs, arguments.blows, arguments.seed)
        finally:
            runs.close()
    print(f"Complete after {time.monotonic() - began:.0f} s, with no trial lost, doubled or misjudged.")
    print(", ".join(f"{name}: {count}" for name, count in tally.items()))


if __name__ == "__main__":
    main()
