import json
import warnings
from pathlib import Path

import numpy as np
import pytest

from tuitune import blas
from tuitune.engine.planning.shapes.reading import read_shapes
from tuitune.engine.store.folder import database_path

CHOLESKY = Path(__file__).parents[3] / "docs" / "cholesky.py"

# Counts as the library does, without the cost of a device in every process. It ends as abruptly
# as the worker of a pool.
COUNTER = """
import os
from tuitune.kernels.model.problem import Problem
from tuitune.library.tracing import recorder

for _ in range(3):
    if not os.fork():
        counters = [recorder(Problem("symv", "s", "L", (n,))) for n in (1, 11, 111)]
        for _ in range(400):
            for count in counters:
                count()
        os._exit(0)
for _ in range(3):
    assert not os.wait()[1]
"""


@pytest.fixture(autouse=True)
def fresh_library():
    blas.reload()
    yield
    blas.reload()


def multiply(rows=6, **options):
    result = blas.gemv(np.ones((rows, 4), np.float32), np.ones(4, np.float32), **options)
    assert (result == 4 * options.get("alpha", 1)).all()


def recorded(path):
    return {str(calls.problem): calls.times for calls in read_shapes(path).calls}


def test_a_real_program_is_recorded_tuned_and_then_gets_the_winners(python, tuitune, tmp_path):
    shapes = tmp_path / "shapes.csv"
    before = python(CHOLESKY, 128, 64, TUITUNE_RECORD=shapes, TUITUNE_LOG=1)
    assert recorded(shapes) == {"strsm RLT 64x64": 1, "ssyrk LN 64x64": 1}
    assert before.stderr.count(": default: ") == 2

    tuning = tuitune("tune", "--shapes", shapes, "--variants=2")
    assert tuning.returncode == 0, tuning.stderr
    assert "Workload" in tuning.stdout

    after = python(CHOLESKY, 128, 64, TUITUNE_LOG=1)
    assert all(f"{key}: tuned for this shape" in after.stderr for key in recorded(shapes))
    assert float(after.stdout.split()[-1]) < 1e-5


def test_stacks_and_further_routines_are_recorded_tuned_shared_and_explained(
    tuitune, monkeypatch, db, tmp_path
):
    shapes, export, other = tmp_path / "shapes.csv", tmp_path / "winners.csv", tmp_path / "other"
    monkeypatch.setenv("TUITUNE_RECORD", str(shapes))
    stack, square = np.ones((2, 3, 8, 8), np.float16), np.ones((8, 8), np.complex64)
    blas.gemm(stack, stack)
    blas.herk(square, trans="C")
    blas.dot(square[0], blas.trmv(square, square[0]))
    assert recorded(shapes) == {"hgemm NN 8x8x8 batch 6": 1, "cherk LT 8x8": 1}

    for words in (
        ["tune", "--shapes", shapes, "--variants=1"],
        ["export", export],
        ["import", export, "--db", other],
    ):
        done = tuitune(*words)
        assert done.returncode == 0, done.stderr
    for call in ("gemm --half --batch 6", "herk --form LT"):
        facts = json.loads(tuitune("explain", *call.split(), "--size=8", "--json", "--db", other).stdout)
        assert facts["reason"].startswith("tuned for this shape") and facts["case"] in recorded(shapes)


def test_processes_that_record_at_once_lose_no_call_and_repeat_no_row(python, tmp_path):
    python("-c", COUNTER, TUITUNE_RECORD=tmp_path / "shapes.csv")
    rows = (tmp_path / "shapes.csv").read_text().splitlines()[1:]
    assert sorted(rows) == sorted(f"symv,s,,{n},,L,1200" for n in (1, 11, 111))


def test_each_distinct_call_is_logged_once_and_counted_every_time(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TUITUNE_RECORD", str(tmp_path / "shapes.csv"))
    monkeypatch.setenv("TUITUNE_LOG", "1")
    for options in [{}, {}, {"alpha": 2}, {"alpha": 0}, {"rows": 7}]:
        multiply(**options)
    assert recorded(tmp_path / "shapes.csv") == {"sgemv N 6x4": 3, "sgemv N 7x4": 1}
    logged = [line.split(": ")[1] for line in capsys.readouterr().err.splitlines()]
    assert logged == ["sgemv N 6x4", "sgemv N 7x4"]


@pytest.mark.parametrize("name", ["notes.txt", "missing/shapes.csv"])
def test_a_file_that_cannot_take_the_recording_costs_one_warning_and_is_kept(monkeypatch, tmp_path, name):
    (tmp_path / "notes.txt").write_text("my notes")
    monkeypatch.setenv("TUITUNE_RECORD", str(tmp_path / name))
    with pytest.warns(UserWarning, match="calls are not recorded") as caught:
        multiply(6)
        multiply(7)
    assert len(caught) == 1 and (tmp_path / "notes.txt").read_text() == "my notes"


@pytest.mark.parametrize("is_damaged", [False, True])
def test_calls_work_without_a_database_and_warn_once_of_a_damaged_one(db, listing, capsys, is_damaged):
    if is_damaged:
        db.mkdir()
        database_path(db, listing.device).write_bytes(b"\xff" * 99)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        multiply(6)
        multiply(7)
    assert sum(warning.category is blas.DatabaseWarning for warning in caught) == is_damaged
    assert not capsys.readouterr().err
