"""The commands on a user's own kernel, run for real."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.engine.own_specs import EXAMPLES, SOURCE, write
from tests.engine.planted import find_pocl, wait_for
from tests.engine.remote.fixtures import boxes  # noqa: F401
from tuitune.cli import main
from tuitune.engine.host import children
from tuitune.engine.service.client import Watch
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in

MIXED = SOURCE.replace("const int i", "const INDEX i").replace(
    "\n}", "\n#if GROUP == 64\n  a_secret_name;\n#endif\n}"
)
WORDS = "[32, 16, 64]", '[32, 64]\nINDEX = ["unsigned int"]'


def events(done, kind):
    assert done.returncode == 0, done.stdout + done.stderr
    return [event for event in map(json.loads, done.stdout.splitlines()) if event["event"] == kind]


@pytest.fixture(scope="module")
def first_run(tuitune, tmp_path_factory):
    """A folder with a spec, its database and the state folder. One variant works, and one does not build."""
    home = tmp_path_factory.mktemp("own")
    variables = {"TUITUNE_DB": str(home / "db"), "XDG_STATE_HOME": str(home / "state")}
    done = tuitune("tune", "--kernel", write(home, WORDS, source=MIXED), "--json", env=variables)
    return home, events(done, "trial")


@pytest.fixture
def spec(first_run, db, tmp_path):
    """A copy of the spec and the database, as on a machine that has never seen either."""
    shutil.copytree(first_run[0] / "db", db)
    return write(tmp_path, WORDS, source=MIXED)


@pytest.fixture
def command(capsys):
    """In this process, which is quicker. Returns the exit status and all output."""

    def run(*words):
        status = main(list(map(str, words)))
        return status, "".join(capsys.readouterr())

    return run


def test_a_run_counts_each_variant_and_names_the_line_that_does_not_build(first_run):
    worked, failed = first_run[1]
    assert (worked["outcome"], worked["parameters"]) == ("ok", {"GROUP": 32, "INDEX": "unsigned int"})
    assert failed["outcome"] == "build" and failed["cause"].startswith("scale.cl:5: ")


def test_explain_gives_the_winner_of_the_nearest_size_and_says_when_it_is_stale(spec, command):
    def explained(*words):
        return json.loads(command("explain", "--kernel", spec, "--json", *words)[1])

    facts = explained("--size", "70")
    assert (facts["source"], facts["stale"], facts["global_size"]) == ("tuned", False, [96])
    assert facts["parameters"] == {"GROUP": 32, "INDEX": "unsigned int"}
    write(spec.parent, WORDS, source=MIXED + "// edited")
    assert (explained()["source"], explained()["stale"]) == ("tuned", True)
    write(spec.parent, ("[32, 16, 64]", '[8]\nINDEX = ["int"]'), source=MIXED)
    facts = explained()
    assert (facts["source"], facts["parameters"]["GROUP"]) == ("default", 8) and "not fit" in facts["reason"]


def test_status_says_what_was_checked_and_what_is_stale(spec, command):
    status, text = command("status", "--kernel", spec)
    assert status == 0 and "scale(n=1000): " in text and "against the default variant's output" in text
    [facts] = json.loads(command("status", "--json")[1])["databases"]
    assert facts["routines"]["scale()"]["done"] == 1 and facts["outcomes"]["build"] == 1
    write(spec.parent, WORDS, source=MIXED + "// edited")
    assert "stale" not in text and "stale" in command("status", "--kernel", spec)[1]


def test_t4_has_every_trial(spec, command, tmp_path):
    for _ in range(2):  # it may replace a file of its own
        assert command("export", "--kernel", spec, tmp_path / "t4.json")[0] == 0
    worked, failed = json.loads((tmp_path / "t4.json").read_text())["results"]
    assert (worked["invalidity"], worked["correctness"], failed["invalidity"]) == ("correct", 1, "compile")
    assert worked["measurements"][0] == {
        "name": "time",
        "value": worked["times"]["runtimes"][0],
        "unit": "ms",
    }
    assert failed["configuration"] == {"GROUP": 64, "INDEX": "unsigned int"}


def test_the_header_serves_a_c_program(spec, command, tmp_path):
    assert command("export", "--kernel", spec, "--size", "100", tmp_path / "tuned.h")[0] == 0
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "tuned.h"\n'
        "int main(void) { INDEX all[] = SCALE_GLOBAL_SIZE, group[SCALE_DIMENSIONS] = SCALE_LOCAL_SIZE;\n"
        'return !printf("%d %u %u %s", GROUP, all[0], group[0], SCALE_OPTIONS); }'
    )
    subprocess.run(["cc", "-Wall", "-Werror", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out") == b'32 128 32 -DGROUP=32 -DINDEX="unsigned int"'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune --kernel SPEC --gemm", "does not go with --kernel"),
        ("tune --kernel SPEC --store-kernels", "is not for your kernel"),
        ("tune --kernel SPEC --size 8x8", "the size does not fit them"),
        ("export --kernel SPEC out.csv", "name FILE.h or FILE.json"),
        ("export --kernel SPEC SPEC.h", "is not a header that tuitune wrote"),
        ("export --kernel SPEC --size 5 out.json", "choose with --size from scale(n=1000)"),
        ("export --kernel other out.h", "has no result for other"),
        ("export out.json", "add --kernel SPEC"),
    ],
)
def test_what_does_not_go_together_is_refused(spec, tuitune, command, monkeypatch, words, message):
    monkeypatch.chdir(spec.parent)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (spec.parent / "scale.toml.h").write_text("int mine;")
    status, text = command(*words.replace("SPEC", spec.name).split())
    assert status and message in text


def test_a_database_brings_no_source_and_runs_nothing_until_its_spec_is_named(spec, db, command, tmp_path):
    [path] = databases_in(db)
    assert b"get_global_id" not in path.read_bytes() and b"scale.toml" not in path.read_bytes()
    status, text = command("check")
    assert status == 1 and "skipped" in text and "name it, unchanged, with --kernel" in text
    status, text = command("import", "--db", tmp_path / "other", path)
    assert "1 case of a spec that is unknown here" in text and "0 winners" in text


def test_check_builds_the_spec_that_is_named_and_not_the_one_that_was_tuned(
    spec, command, monkeypatch, first_run, tmp_path
):
    monkeypatch.setenv("XDG_STATE_HOME", str(shutil.copytree(first_run[0] / "state", tmp_path / "state")))
    write(spec.parent, WORDS, source=MIXED + "no longer OpenCL")
    status, text = command("check", "--kernel", spec)
    assert status == 1 and "0 confirmed" in text and "scale.cl:8" in text


def test_a_bug_report_quotes_nothing_of_the_users_source(spec, command, tmp_path, monkeypatch, first_run):
    monkeypatch.setenv("XDG_STATE_HOME", str(first_run[0] / "state"))
    assert command("report", tmp_path / "report.txt")[0] == 0
    text = (tmp_path / "report.txt").read_text()
    assert "scale(n=1000)" in text and "get_global_id" not in text and "a_secret_name" not in text


@pytest.mark.slow
def test_after_an_edit_the_default_and_then_the_old_winner_are_tried_first(tuitune, tmp_path):
    slow = SOURCE.replace("\n}", "\n  if (GROUP != 48 && i == 0) for (volatile int j = 0; j < 3e6; j++);\n}")
    spec = write(tmp_path, ("[32, 16, 64]", "[32, 8, 16, 48, 64]"), source=slow)
    assert events(tuitune("tune", "--kernel", spec, "--json"), "winner")[-1]["parameters"] == {"GROUP": 48}
    assert "already complete" in tuitune("tune", "--kernel", spec).stdout
    spec.with_suffix(".cl").write_text(slow + "// edited")
    assert "stale" in tuitune("status").stdout
    trials = events(tuitune("tune", "--kernel", spec, "--json", "--variants", "3"), "trial")
    assert [trial["parameters"]["GROUP"] for trial in trials[:2]] == [32, 48]
    assert "stale" not in tuitune("status").stdout
    spec.with_suffix(".cl").write_text(slow + "no longer OpenCL")
    assert "1 confirmed" not in tuitune("check").stdout


@pytest.mark.slow
def test_a_default_that_fails_ends_the_run_at_once_and_a_mended_one_starts_anew(tuitune, tmp_path):
    done = tuitune("tune", "--kernel", spec := write(tmp_path, source=SOURCE.replace("factor *", "oops *")))
    assert done.returncode == 1 and "the default (GROUP=32) fails: build: scale.cl:3: " in done.stdout
    assert "1 trial" in done.stdout
    assert len(events(tuitune("tune", "--kernel", write(tmp_path) and spec, "--json"), "trial")) == 3


@pytest.mark.slow
def test_shards_from_another_machine_are_joined_once_the_spec_is_named(tuitune, tmp_path):
    spec, elsewhere = write(tmp_path, ("[32, 16, 64]", "[32]")), {"XDG_STATE_HOME": str(tmp_path / "far")}
    for shard in ("0/2", "1/2"):
        words = "--db", tmp_path / "shards", "--size", "100", "--size", "200", "--shard", shard, "--json"
        assert len(events(tuitune("tune", "--kernel", spec, *words, env=elsewhere), "trial")) == 1
    assert "2 confirmed" in tuitune("import", tmp_path / "shards", "--kernel", spec).stdout
    assert "already complete" in tuitune("tune", "--kernel", spec, "--size", "100", "--size", "200").stdout


@pytest.mark.slow
def test_another_host_gets_the_spec_and_checks_it_without_its_files(tuitune, tmp_path, boxes):  # noqa: F811
    box = boxes.add("far")
    (tmp_path / "right.py").write_text("def right(x, y, factor): return y + factor * x")
    spec = write(tmp_path, ("", 'reference = "right.py:right"'), ("[32, 16, 64]", "[32]"))
    [trial] = events(tuitune("tune", "--host", "far", "--kernel", spec, "--json"), "trial")
    assert (trial["host"], trial["outcome"]) == ("far", "ok")
    spec.unlink()
    assert "1 confirmed" in tuitune("check", "--db", box.folder, env={"XDG_STATE_HOME": str(box.home)}).stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stencil", "reduction", "convolution"])
def test_the_examples_are_tuned(tuitune, name):
    done = tuitune(
        "tune", "--kernel", EXAMPLES / f"{name}.toml", "--size", "200", "--variants", "4", "--json"
    )
    assert [trial["outcome"] for trial in events(done, "trial")] == ["ok"] * 4 and events(done, "winner")


@pytest.mark.slow
def test_every_kind_of_failure_is_counted_rightly_across_a_kill(tuitune, tmp_path, db):
    if not (pocl := find_pocl()):
        pytest.skip("faults are planted on PoCL only, and it is not installed")
    faults = """
#if FAULT == 1
  it does not build
#endif
  if (FAULT == 2) y[(long)n << 32] = 1;
  if (FAULT == 3) while (((volatile __global const float *)x)[0] < 2) {}
  if (FAULT == 4 && i == 500) y[i] = 0;
  if (FAULT == 5 && i == n) y[i] = 0;
}"""
    spec = write(tmp_path, ("[32, 16, 64]", '[32]\nFAULT = "range(8)"'), source=SOURCE.replace("\n}", faults))
    words = ["tune", "--kernel", str(spec), "--device", pocl.id, "--json"]
    launch = [sys.executable, "-m", "tuitune", *words]
    with subprocess.Popen(launch, env=children.environment(), stdout=subprocess.DEVNULL) as first:
        with Watch(wait_for(lambda: databases_in(db))[0]) as watch:
            wait_for(lambda: watch.update() or watch.database.outcomes.total() >= 3)
            os.kill(watch.pid, signal.SIGKILL)
            wait_for(lambda: watch.update() or watch.state == "idle")
            before = watch.database.outcomes.total()
        assert first.wait() != 0
    assert 0 < len(events(tuitune(*words), "trial")) == 8 - before
    database = Database.read(databases_in(db)[0])
    [state] = database.cases.values()
    outcomes = [state.trials[f"kernel FAULT={fault} GROUP=32"].outcome for fault in range(8)]
    assert outcomes == ["ok", "build", "crash", "timeout", "wrong", "wrong", "ok", "ok"]
    assert database.outcomes == Counter(outcomes) and state.standing == "done"
