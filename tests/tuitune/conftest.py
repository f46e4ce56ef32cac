import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tuitune.engine.host import children

# The two routines fall into different shards of two.
SHAPES = "routine,m,n,form,calls\nsgemv,64,48,N,10\nsgemv,32,32,N,1\nssymv,,48,L,5\n"


@pytest.fixture(scope="session")
def python():
    """Runs a program that can import tuitune. Keywords are added to the environment."""

    def run(*words, **variables):
        command = [sys.executable, *map(str, words)]
        environment = children.environment() | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def shards(tuitune, tmp_path_factory):
    """The files of two shards that were tuned at the same time, in one folder. Do not change them."""
    folder = tmp_path_factory.mktemp("shards")
    (folder / "shapes.csv").write_text(SHAPES)

    def tune(shard):
        return tuitune(
            "tune", "--db", folder, "--shapes", folder / "shapes.csv", "--variants=2", "--shard", shard
        )

    with ThreadPoolExecutor() as pool:
        for done in pool.map(tune, ["0/2", "1/2"]):
            assert done.returncode == 0, done.stderr
    return sorted(folder.glob("*.tunedb"))
