"""`compare`, `status` on an export, `check`'s old rates, `health`, and the end of a run."""

import json
import shutil
from pathlib import Path

import pytest

from tests.engine.made_up import GPU, OTHER_GPU, case, tuned, variants, write
from tests.engine.planted import LIMITS, gemv
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tuitune.cli import check, main
from tuitune.display.against_host import host_rows
from tuitune.engine.host.devices import Listing
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Ended, HostRates
from tuitune.engine.tuning.winner_check import Finding

GEMM, GEMV, SYMV = "sgemm NN 1000x1000x1000", "sgemv N 1000x1000", "ssymv L 1000"
UPGRADED = GPU._replace(driver="2.0")
FIXTURES = Path(__file__).parents[2] / "engine/fixtures"


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def database(folder, rates, device=GPU, shard=None):
    records = (
        record
        for key, rate in rates.items()
        for record in tuned(case(key), seconds=case(key).flops / rate / 1e9, device=device)
    )
    return write(folder, *records, device=device, shard=shard).path


def words_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_an_export_is_set_beside_a_database_with_the_worst_first(command, tmp_path):
    before = database(tmp_path / "old", {GEMM: 100, GEMV: 40, SYMV: 7})
    after = database(tmp_path / "new", {GEMM: 400, GEMV: 10, "dsymv L 8": 1}, UPGRADED)
    command("export", "--db", before.parent, export := tmp_path / "old.json")

    lines = [json.loads(line) for line in command("compare", export, after, "--json").splitlines()]
    assert [line["case"] for line in lines] == [GEMV, GEMM, SYMV, "dsymv L 8"]
    figures = [line[name] for line in lines for name in ("before", "after", "ratio")]
    assert figures == pytest.approx([40, 10, 0.25, 100, 400, 4, 7, None, None, None, 1, None])
    assert lines[0]["drivers"] == {"before": "1.0", "after": "2.0"}

    text = words_of(command("compare", export, after.parent))
    assert text[1] == f"{GEMV} 40 GFLOP/s 10 GFLOP/s 0.25x"
    assert text[3] == f"{SYMV} 7 GFLOP/s - - only before"
    assert "After Tahiti: 3 winners, tuned under driver 2.0" in text
    assert "Ratio 1.00x on average over 2 cases: 1 faster, 1 slower, 0 within 5%" in text

    [status] = json.loads(command("status", export, "--json"))["databases"]
    assert (status["export"], status["device"], status["routines"]["gemv"]["done"]) == (True, "Tahiti", 1)
    [status] = json.loads(command("status", after.parent, "--json"))["databases"]
    assert status["path"] == str(after)


def test_everything_has_slowed_only_on_the_same_model(command, tmp_path):
    before = database(tmp_path / "old", {GEMM: 100, GEMV: 40})
    for device in (UPGRADED, OTHER_GPU):
        database(tmp_path / device.name, {GEMM: 50}, device, shard=(0, 2))
        database(tmp_path / device.name, {GEMV: 20}, device, shard=(1, 2))
        text = command("compare", before, tmp_path / device.name)
        assert "0.50x on average over 2 cases" in text
        assert ("everything has slowed, which points to the driver" in text) == (device is UPGRADED)
    defaults = (record for key in (GEMM, GEMV) for record in tuned(case(key), variants(case(key))[0], 5.0))
    assert "most cases have another variant" in command("compare", before, write(tmp_path, *defaults).path)


def test_several_devices_are_paired_by_model_or_must_be_named(command, tmp_path):
    for folder, names in {"a": "PQ", "b": "QP", "c": "RS"}.items():
        for rate, name in enumerate(names, 1):
            database(tmp_path / folder, {GEMV: rate}, GPU._replace(name=f"Card {name * 3}"))

    def ratios(*words):
        lines = map(json.loads, command("compare", tmp_path / "a", *words, "--json").splitlines())
        return {tuple(line["devices"].values()): round(line["ratio"], 6) for line in lines}

    assert ratios(tmp_path / "b") == {("Card PPP", "Card PPP"): 2, ("Card QQQ", "Card QQQ"): 0.5}
    assert "pick with --device" in command("compare", tmp_path / "a", tmp_path / "c", status=2)
    assert ratios(tmp_path / "c", "--device", "ppp", "--device", "sss") == {("Card PPP", "Card SSS"): 2}


@pytest.mark.parametrize("name", ["format-1-released.json", "format-1-released.msgpack"])
def test_the_first_releases_files_compare(command, tmp_path, name):
    old = shutil.copy(FIXTURES / "format-1-released.tunedb", tmp_path)
    lines = [json.loads(line) for line in command("compare", FIXTURES / name, old, "--json").splitlines()]
    assert lines and [line["ratio"] for line in lines] == pytest.approx([1] * len(lines))


def test_status_gives_the_json_that_the_first_release_gave(command, tmp_path):
    old = shutil.copy(FIXTURES / "format-1-released.tunedb", tmp_path)
    found = command("status", old, "--json").replace(f"{tmp_path}/", "")
    assert found == (FIXTURES / "status-released.json").read_text()


@pytest.mark.parametrize("content", [None, b"", b"not results", b'{"devices": 3}'])
def test_a_file_that_holds_no_results_is_named(command, tmp_path, content):
    if content is not None:
        (tmp_path / "odd").write_bytes(content)
    [line] = command("compare", database(tmp_path, {GEMV: 1}), tmp_path / "odd", status=1).splitlines()
    assert str(tmp_path / "odd") in line


@pytest.mark.parametrize(
    ("slowdowns", "has_all_slowed"), [((2, 2), True), ((4, 1), False), ((1.06, 1.06), False)]
)
def test_check_has_the_old_rate_and_says_when_everything_has_slowed(
    db, monkeypatch, capsys, slowdowns, has_all_slowed
):
    def retimed(writer, listing, tell, *choices):
        for state, slowdown in zip(writer.database.cases.values(), slowdowns, strict=True):
            old, seconds = state.winner, state.winner.seconds * slowdown
            tell(Finding(old.case, old.variant, "confirmed", seconds, 3 * seconds, before=old))

    database(db, {GEMM: 100, GEMV: 40})
    monkeypatch.setattr(check, "check", retimed)
    with check.held_database(db, UPGRADED) as writer:
        assert check.check_and_tell(writer, Listing("0:0", UPGRADED, {})) == 0
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first == f"{GEMM}: confirmed, {100 / slowdowns[0]:.3g} GFLOP/s (was 100), 3.00x the default"
    slowed = "everything has slowed, to 0.50x the old rate on average (2 of 2 winners)"
    assert (last == f"Tahiti: {slowed}: they were tuned under driver 1.0, and this is 2.0.") == has_all_slowed
    assert ("slowed" in last) == has_all_slowed


def test_real_trials_have_their_spread_and_a_real_check_has_the_rates_on_record(shards, tuitune, db):
    run = Database.read(shards[0])
    trials = [trial for state in run.cases.values() for trial in state.trials.values()]
    assert all(trial.calls and (trial.spread is None) == (trial.calls == 1) for trial in trials)

    tuitune("import", shards[0])
    [path] = databases_in(db)
    rates = {key: s.winner.case.gflops(s.winner.seconds) for key, s in Database.read(path).cases.items()}
    lines = [json.loads(line) for line in tuitune("check", "--json").stdout.splitlines()]
    assert {line["case"]: line["before"] for line in lines} == rates
    assert [line["ratio"] for line in lines] == pytest.approx([x["gflops"] / x["before"] for x in lines])


def test_a_real_run_ends_with_its_winner_set_against_the_host(runs, command):  # noqa: F811
    runs.plant("fast")
    database, case = runs.run(limits=LIMITS._replace(host_blas=120)), gemv()
    ratio = case.gflops(database.cases[case.key].winner.seconds) / database.ended.host.gflops[case.key]
    assert json.loads(command("wait", "--json"))["against_host"]["ratios"] == {case.key: ratio}
    assert f"Host: {ratio:.2f}x the rate of {database.ended.host.blas} on {case.key}" in command("wait")


def test_the_end_of_a_run_has_the_range_against_the_host_and_owns_up_to_a_busy_one(db):
    states = Database.read(database(db, {GEMM: 800, GEMV: 20, SYMV: 5})).cases.values()
    ended = Ended(0, "complete", 1, host=HostRates("OpenBLAS", {GEMM: 100, GEMV: 40}))
    [(label, text)] = host_rows(ended, states)
    assert (label, text.plain) == (
        "Host",
        f"2.00x the rate of OpenBLAS on average over 2 cases, from 0.50x on {GEMV} to 8.00x on {GEMM}, "
        "without copies; see `tuitune bench`",
    )
    busy = ended._replace(host=ended.host._replace(load=0.6))
    assert "other programs had 60% of its cores" in host_rows(busy, states)[0][1]
    assert host_rows(ended._replace(host=None), states) == []


def test_health_has_the_processors_figures(command, listing):
    if not listing.device.is_cpu:
        pytest.skip("the best device is no CPU")
    [facts] = json.loads(command("health", "--device", listing.id, "--json"))
    assert (facts["device"], facts["power"], facts["trouble"]) == (listing.device.name, None, None)
    assert 0 < facts["memory"] < facts["memory_limit"] and 0 <= facts["load"] <= 100
    assert "no device matches" in command("health", "--device", "no such", status=2)
