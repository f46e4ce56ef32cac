"""`wait`, `log`, `--dry-run`, `--queue` and completion."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.engine.made_up import GPU, OTHER_GPU, case, tuned, write
from tests.engine.planted import gemv
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tests.tuitune.cli.test_tune import running
from tuitune.cli import main
from tuitune.display.logbook import Filter, Logbook
from tuitune.engine.store.records import Closed, Ended, Started, Trial

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)

TUITUNE = sys.executable, "-m", "tuitune"
SGEMM, DAY = case(), 86_400.0


def selection(runs, size):
    return "--gemv", "--float", "--form=N", f"--size={size}", "--variants=1", "--device", runs.listing.id


def started(at=0.0, device=GPU):
    return Started(at, device, "box", 1, "boot", (SGEMM.key,))


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ([*tuned(SGEMM), Ended(9.0, "complete", 9.0)], 0),
        ([*tuned(SGEMM)[:2], Ended(9.0, "budget", 9.0)], 0),
        ([*tuned(SGEMM)[:2], Ended(9.0, "stopped", 9.0)], 3),
        (tuned(SGEMM)[:2], 3),
        ([*tuned(SGEMM)[:2], Ended(9.0, "fault", 9.0, "the card is gone")], 1),
        ([tuned(SGEMM)[0], Closed(1.0, SGEMM.key, "failed", "none works"), Ended(9.0, "complete", 9.0)], 1),
    ],
    ids=["complete", "budget", "stopped", "killed", "fault", "failed"],
)
def test_wait_after_the_end_exits_as_the_run_did(db, capsys, records, status):
    write(db, started(), *records)
    assert main(["wait", "--json"]) == status
    assert [(event["event"], event["status"]) for event in printed(capsys)] == [("end", status)]


def test_wait_passes_over_another_devices_old_run_unless_it_is_named(db):
    write(db, started(device=OTHER_GPU), tuned(SGEMM)[0], Ended(9.0, "stopped", 9.0), device=OTHER_GPU)
    write(db, started(DAY), *tuned(SGEMM), Ended(DAY + 9, "complete", 9.0))
    assert (main(["wait"]), main(["wait", "--device", OTHER_GPU.name])) == (0, 3)


@pytest.mark.parametrize("command", ["wait", "log"])
def test_with_no_database_they_say_so(command, db, capsys):
    assert main([command]) == 1
    assert f"in {db}; " in capsys.readouterr().err and not db.exists()


def test_the_log_has_dates_and_a_later_run_comes_after_an_earlier_ones_end(db, capsys):
    failure = Trial(5.0, SGEMM.key, "tiled x=1", "build", None, "no such type", "the whole\nlog")
    ending = Ended(9.0, "complete", 9.0)
    database = write(db, started(), *tuned(SGEMM), failure, ending, started(400.5 * DAY))
    assert main(["log"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"1971-02-0. ..:..:..  run +a run started on box, with 1 case", lines[-1])
    assert main(["log", "--json"]) == 0
    entries = printed(capsys)
    assert [entry["kind"] for entry in entries] == ["run", "build", "run", "run"]
    assert entries[1].items() >= {"at": 5.0, "case": SGEMM.key, "log": "the whole\nlog"}.items()
    (logbook := Logbook()).catch_up(database)
    assert [group[-1].cause for group in logbook.groups(Filter())] == [entry["text"] for entry in entries]


def test_a_queued_tune_follows_its_own_run_and_wait_and_log_follow_both(runs, capsys):
    runs.plant("waits")
    runs.start()
    runs.command("pause")
    assert main(["tune", *selection(runs, 8)]) == 1
    assert "add --queue" in capsys.readouterr().err
    outside, terminal = pty.openpty()
    with (
        running([*TUITUNE, "tune", *selection(runs, 8), "--queue", "--json"]) as tune,
        running([*TUITUNE, "log", "--follow", "--json"]) as log,
        running([*TUITUNE, "wait"], stdout=terminal, variables={"TERM": "xterm"}) as wait,
    ):
        os.close(terminal)
        assert json.loads(tune.stdout.readline())["how"] == "queued"
        assert "the run is paused" in wait.stderr.readline()
        texts = [json.loads(log.stdout.readline())["text"]]
        assert main(["status", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["databases"][0]["queue"] == [{"cases": 1, "variants": 1}]
        runs.switch("go")
        runs.command("resume")
        shown = everything_on(outside)
        events = list(map(json.loads, tune.stdout))
        texts += (entry["text"] for entry in map(json.loads, log.stdout) if entry["kind"] == "run")
        assert [one.wait(180) for one in (tune, log, wait)] == [0, 0, 0]
    assert {event["case"] for event in events if "case" in event} == {gemv(8).key}
    assert (events[0]["how"], events[-1]["reason"]) == ("started", "complete")
    assert [text.partition(" on ")[0] for text in texts] == [
        "a run started",
        "paused",
        "a selection joined the queue",
        "resumed",
        "the run is complete",
        "the next run in the queue started",
        "the run is complete",
    ]
    assert shown.count(b"\a\x1b]9;tuitune: ") == 2


def everything_on(terminal):
    shown = b""
    with open(terminal, "rb", buffering=0) as file, pytest.raises(OSError):  # noqa: PTH123
        while True:
            shown += file.read(4096)
    return shown


def test_ctrl_c_in_a_queued_tune_takes_it_out_and_leaves_the_run_going(runs, capsys):
    runs.plant("waits")
    runs.start()
    with running([*TUITUNE, "tune", *selection(runs, 8), "--queue"]) as tune:
        assert "queued behind" in tune.stdout.readline()
        tune.send_signal(signal.SIGINT)
        assert tune.wait(180) == 3
    runs.watch.update()
    assert (runs.watch.state, runs.watch.database.queue) == ("running", {})

    assert main(["tune", *selection(runs, 8), "--queue", "--detach"]) == main(["stop"]) == 0
    assert "1 still in the queue" in capsys.readouterr().out
    assert main(["stop", "--drop-queue"]) == 0
    assert not runs.finish().queue


def test_a_dry_run_lists_the_cases_with_those_that_are_done_and_changes_nothing(runs, db, capsys):
    words = "tune", "--dry-run", *selection(runs, 16), "--size=32"
    assert main(words) == 0
    assert "would tune 2 cases" in capsys.readouterr().out and not db.exists()
    device = runs.listing.device
    before = write(db, *tuned(gemv(16), device=device), device=device).path.read_bytes()
    assert main([*words, "--json"]) == 0
    [plan] = printed(capsys)
    assert {one["case"]: one["done"] for one in plan["plan"]} == {gemv(16).key: True, gemv(32).key: False}
    assert (plan["how"], runs.path.read_bytes()) == ("started", before)


ASK_BASH = """source "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
$(complete -p tuitune | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("tuitune sta", "status"), ("tuitune tune --que", "--queue"), ("tuitune tune --effort th", "thorough")],
)
def test_bash_completes_commands_flags_and_values(tmp_path, capsys, typed, completed):
    assert main(["completion", "bash"]) == 0
    (tmp_path / "script").write_text(capsys.readouterr().out)
    answer = subprocess.run(
        ["bash", "-c", ASK_BASH, tmp_path / "script", typed], capture_output=True, text=True
    )
    assert answer.stdout.split() == [completed]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_can_read_their_script(shell, capsys):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    assert main(["completion", shell]) == 0
    subprocess.run([shell, "-n"], input=capsys.readouterr().out, text=True, check=True)
