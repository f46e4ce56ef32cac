import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.engine.made_up import GPU
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tests.engine.remote.fixtures import boxes  # noqa: F401
from tuitune.bench import main as timing
from tuitune.cli import bench, main
from tuitune.cli.arguments import parse
from tuitune.display.benchmark import Board
from tuitune.engine.benchmark.messages import Assignment, Crossover, News, Result
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.service.benchmark import Benchmark
from tuitune.kernels.model.problem import Problem

SMALL = "--float", "--size", "48"


def lines_of(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def keys_for(flags):
    arguments = parse(["bench", *flags.split()])
    return bench.question_for(Listing("0:0", GPU, {}), bench.tunable_part(arguments), arguments).keys


def test_without_sizes_or_forms_each_routine_and_precision_is_timed_once():
    assert len(keys := keys_for("")) == 7 * 4 and keys[0] == "sgemm NN 4096x4096x4096"
    assert keys_for("--herk --trsv --dot --complex") == [
        "cherk LN 4096x4096",
        "ctrsv LN 8192",
        "cdot 67108864",
    ]
    assert keys_for("--half --batch 8 --batch 64") == [f"hgemm NN 512x512x512 batch {n}" for n in (8, 64)]


def test_otherwise_the_cases_are_those_of_tune():
    assert keys_for("--gemv --float --size 5x6") == ["sgemv N 5x6", "sgemv T 5x6"]
    assert keys_for("--trmv --double --form UT --size 9") == ["dtrmv UT 9"]
    assert len(keys_for("--gemv --float --fast")) == 2


@pytest.mark.parametrize("flags", ["--dot --half", "--trsv --form NN", "--kernel docs/examples/stencil.toml"])
def test_a_selection_with_nothing_to_time_is_refused(flags, capsys):
    assert main(["bench", *flags.split()]) == 2
    assert ("has no peer" if "--kernel" in flags else "has no BLAS call") in capsys.readouterr().err


def test_a_peer_that_crashes_or_is_wrong_costs_no_other_figure(tuitune, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    peer = tmp_path / "libclblast.so.1"
    subprocess.run(["cc", "-shared", "-o", peer, Path(__file__).with_name("faulty_clblast.c")], check=True)
    flags = "--gemv", "--symv", "--form", "N", "--form", "L", *SMALL, "--json"
    done = tuitune("bench", *flags, env={"TUITUNE_CLBLAST": str(peer)})
    gemv, symv = lines_of(done)

    assert "CLBlast's gemv is left out: at sgemv N 48x48 the process was killed by signal 11" in done.stderr
    assert (gemv["case"], list(gemv["peers"]), gemv["note"]) == ("sgemv N 48x48", ["host"], None)
    assert (list(symv["peers"]), symv["note"]) == (["host"], "CLBlast's result differs, so it is left out")
    for line in (gemv, symv):
        assert min(line["gflops"], line["with_copies"], line["peers"]["host"]) > 0
        assert line["peak_share"] == line["gflops"] / line["peak"]
        assert (line["source"], line["error"]) == ("default", None)
        assert (line["wins_from"] or 0) <= line["tried_up_to"]


def test_a_wrong_result_of_our_own_is_an_error_and_gets_no_rate(listing, monkeypatch):
    monkeypatch.setattr(timing.Tuitune, "call", lambda *arguments: lambda: None)
    *_, news = timing.news(Assignment(listing, (Problem.parse("sgemv N 8x8"),)))
    assert news.result == Result(
        "sgemv N 8x8", error="the result differs from the host's; run `tuitune check`"
    )


def test_a_device_that_is_being_tuned_is_left_alone(runs, db):  # noqa: F811
    runs.plant("waits")
    runs.start()
    runs.until_checking(0)
    with pytest.raises(TuituneError, match=r"is being timed by .* `tuitune pause`"):
        next(Benchmark(runs.listing, (Problem.parse("sgemv N 8x8"),)).answer(db))
    runs.switch("go")


def test_the_table_sets_each_rate_against_the_peers_and_the_peak():
    board = Board()
    results = [
        Result("a", 400, {"host": 50, "clblast": 100}, 90, 500, "arithmetic", Crossover(1536, 4096), "tuned"),
        Result("b", 20, {"host": 40}, 1, 25, "memory", Crossover(0, 8192), "default"),
        Result("c", 90, {}, 1, 25, "memory"),
        Result("d", error="[/it] broke"),
    ]
    board.take(News(peers={"host": "OpenBLAS", "clblast": "/lib"}))
    assert [board.take(News(result=result)) for result in results] == [[], [], [], ["d: [/it] broke"]]
    rows = [board.headings, *map(board.cells, results), *board.summary()[:3]]
    assert [" ".join(str(cell).strip() for cell in row).strip() for row in rows] == [
        "case GFLOP/s x host x CLBlast of peak wins from variant",
        "a 400 8.00x 4.00x 80% 1,536 tuned",
        "b 20 0.50x - 80%m > 8,192 default",
        "c 90 - - cached -",
        "d - - - - - failed",
        "Host 2.00x its rate on average over 2 cases (OpenBLAS)",
        "CLBlast 4.00x its rate (/lib)",
        "Untuned 1 case ran on a default; tuning may gain more",
    ]


@pytest.mark.slow
def test_another_host_is_timed_and_the_budget_is_kept(tuitune, boxes):  # noqa: F811
    boxes.add("box")
    done = tuitune("bench", "--host", "box", "--gemv", *SMALL, "--budget", "0.1s")
    assert done.returncode == 0 and done.stdout.startswith("box: "), done.stderr
    assert "sgemv N 48x48 " in done.stdout and "1 case, since the time budget is spent" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--her2k --hemv --trmv --complex --form LT --form U",
        "--gemm --float --half --bfloat16 --batch 3 --form TN",
        "--dot --nrm2 --axpy --scal --complex",
    ],
)
def test_the_real_peers_agree_with_the_library(listing, monkeypatch, flags):
    if cause := CLBlast.why_missing():
        pytest.skip(cause)
    monkeypatch.setattr(timing, "crossover", lambda wins_at, largest: Crossover(0, largest))
    arguments = parse(["bench", "--size", "40", *flags.split()])
    question = bench.question_for(listing, bench.tunable_part(arguments), arguments)
    results = [one.result for one in timing.news(Assignment(*question[:3])) if one.result]
    assert [(one.case, one.error, one.note) for one in results] == [(key, "", "") for key in question.keys]
    for one in results:
        assert list(one.peers) == ["host"] + ["clblast"] * (one.case[0] not in "hb")
