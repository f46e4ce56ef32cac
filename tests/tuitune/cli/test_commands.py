import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tuitune import blas
from tuitune.cli import main
from tuitune.display import values
from tuitune.engine.host import children
from tuitune.engine.store.folder import databases_in
from tuitune.kernels.catalog import Catalog

SGEMM = ["tune", "--gemm", "--float", "--form", "NN", "--size", "256", "--variants", "6"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, tuitune):
    folder = tmp_path_factory.mktemp("tuned")
    return folder, tuitune(*SGEMM, "--json", "--db", folder)


@pytest.fixture
def tuned(first_run, db):
    shutil.copytree(first_run[0], db)
    return [json.loads(line) for line in first_run[1].stdout.splitlines()]


def test_a_run_tries_as_many_variants_as_asked_and_ends_complete(first_run, tuned):
    assert first_run[1].returncode == 0
    trials = [event for event in tuned if event["event"] == "trial"]
    assert [(t["routine"], t["precision"], t["outcome"]) for t in trials] == [("gemm", "s", "ok")] * 6
    assert all(trial["gflops"] > 0 for trial in trials)
    assert len({json.dumps(trial["parameters"]) for trial in trials}) == 6
    assert [event["percent"] for event in tuned] == sorted(event["percent"] for event in tuned)
    assert (tuned[-1]["event"], tuned[-1]["percent"], tuned[-1]["complete"]) == ("end", 100, True)


def test_run_again_it_says_so_and_writes_nothing(tuned, tuitune, db):
    (path,) = databases_in(db)
    before, again = path.read_bytes(), tuitune(*SGEMM)
    assert again.returncode == 0 and "already complete" in again.stdout
    assert path.read_bytes() == before


def test_status_has_the_promised_shape(tuned, tuitune, db, listing):
    (status,) = json.loads(tuitune("status", "--json").stdout)["databases"]
    promised = {"path": str(*databases_in(db)), "device": listing.device.name, "state": "idle", "pid": None}
    assert status.items() >= (promised | {"complete": True, "trials": 6}).items()
    assert status["outcomes"] == {"ok": 6, "build": 0, "launch": 0, "wrong": 0, "timeout": 0, "crash": 0}
    assert status["routines"]["gemm"].items() >= {"cases": 1, "done": 1, "percent": 100}.items()


def test_explain_names_the_winner_and_a_program_gets_that_very_variant(tuned, tuitune, monkeypatch):
    winner = [event for event in tuned if event["event"] == "winner"][-1]
    explained = json.loads(tuitune("explain", "gemm", "--float", "--size", "300", "--json").stdout)
    assert (explained["source"], explained["parameters"]) == ("tuned", winner["parameters"])
    other = json.loads(tuitune("explain", "gemm", "--size", "256", "--form", "nt", "--json").stdout)
    assert other["source"] == "default" and "no winner for sgemm NT" in other["reason"]

    used, launches = [], Catalog.launches
    monkeypatch.setattr(Catalog, "launches", lambda *a: used.append(a[2].parameters) or launches(*a))
    blas.reload()
    a = np.random.default_rng(0).random((300, 300), np.float32)
    assert np.allclose(blas.gemm(a, a), a @ a, rtol=1e-4)
    blas.reload()
    assert used == [winner["parameters"]]


def test_devices_has_the_promised_shape(tuitune, listing):
    (row,) = [row for row in json.loads(tuitune("devices", "--json").stdout) if row["id"] == listing.id]
    device = listing.device
    assert row.items() >= {"name": device.name, "type": device.type, "platform": device.platform}.items()
    assert row["usable"] is True


@pytest.mark.parametrize(
    ("words", "status", "cause", "remedy"),
    [
        ("tune --flaot", 2, "unknown flag '--flaot'", "did you mean --float?"),
        ("--gem", 2, "unknown flag '--gem'", "did you mean --gem"),
        ("tnue", 2, "no command 'tnue'", "did you mean tune?"),
        ("--gemm tune", 2, "the command comes first", "tuitune tune"),
        ("tune --size 0", 2, "'0' is out of range", "from 1 to"),
        ("tune --size 12x", 2, "'12x' is not a size", "N, MxN or MxNxK"),
        ("tune --size 1x2x3x4", 2, "is not a size", "N, MxN or MxNxK"),
        ("tune --size", 2, "--size", "--help"),
        ("tune --variants 0", 2, "'0' is no count", "from 1 to"),
        ("tune --budget soon", 2, "'soon' is not a length of time", "90s"),
        ("tune --shard 4/4", 2, "'4/4' is not a shard", "from 0"),
        ("tune --effort heroic", 2, "heroic", "thorough"),
        ("tune --gemm --form LLN", 2, "LLN fits no selected routine", "NN, NT, TN, TT"),
        ("tune --device abacus", 2, "no device matches 'abacus'", "choose one of"),
        ("tune --gemm --size 2000000", 1, "is too large", "smaller --size"),
        ("explain axpy --size 9", 2, "no routine 'axpy'", "gemm"),
        ("explain gemm --size 9 --form L", 2, "no form 'L'", "NN"),
        ("explain dgemm --float --size 9", 2, "one precision", "only one"),
    ],
)
def test_bad_input_gets_one_line_with_cause_and_remedy_and_changes_nothing(
    words, status, cause, remedy, db, capsys
):
    assert main(words.split()) == status
    out, error = capsys.readouterr()
    assert cause in error and remedy in error
    assert (out, error.count("\n"), db.exists()) == ("", 1, False)


@pytest.mark.parametrize("place", ["a-file", "a-file/below", "/proc/nowhere", "/proc"])
def test_a_folder_that_cannot_be_written_gets_one_line(place, tmp_path):
    (tmp_path / "a-file").write_text("mine")
    command = [sys.executable, "-m", "tuitune", *SGEMM, "--db", place]
    result = subprocess.run(command, cwd=tmp_path, env=children.environment(), capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "cannot write to the folder" in result.stderr and "--db" in result.stderr
    assert os.listdir(tmp_path) == ["a-file"] and (tmp_path / "a-file").read_text() == "mine"  # noqa: PTH208


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("1.5m", 90), ("2H", 7200), ("1h 30m", 5400)]
)
def test_a_budget_is_read_as_people_write_it(text, seconds):
    assert values.budget(text) == seconds


def test_a_workload_that_is_already_tuned_still_gets_its_times(tuned, tuitune, tmp_path):
    winner = [event for event in tuned if event["event"] == "winner"][-1]
    (tmp_path / "shapes.csv").write_text("routine,m,n,k,calls\nsgemm,256,256,256,10\n")
    words = "tune", "--variants", "6", "--shapes", tmp_path / "shapes.csv"
    end = json.loads(tuitune(*words, "--json").stdout.splitlines()[-1])
    assert end["workload"]["after"] == pytest.approx(10 * winner["seconds"])
    assert "Workload: " in tuitune(*words).stdout
