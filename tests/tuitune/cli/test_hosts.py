"""The commands with `--host`."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.libraries.clblast.conftest import some_build  # noqa: F401
from tests.engine.made_up import GPU, OTHER_GPU, case, tuned, write
from tests.engine.planted import wait_for
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tests.engine.remote.fixtures import boxes, ssh_boxes, sshd, tuitune_there  # noqa: F401
from tests.tuitune.cli.test_scripting import TUITUNE
from tests.tuitune.cli.test_tune import running
from tuitune.cli import main
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.clblast.overrides import STOCK
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.hook import OUTPUT_SUFFIX
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Planned, Stamp, Trial, Winner

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)

GEMV = "--gemv", "--float", "--form=N", "--size=16", "--device=cpu"


def test_status_lists_the_hosts_that_answer_and_names_those_that_do_not(boxes, db, capsys):
    write(db, *tuned(case()))
    write(boxes.add("near").folder, *tuned(case(), device=OTHER_GPU), device=OTHER_GPU)
    boxes.add("bare", "no-such-tuitune")
    assert main(["--host", "local", "status", "--host", "all", "--json"]) == 1
    out, errors = capsys.readouterr()
    found = [(one.get("host"), one["device"], one["complete"]) for one in json.loads(out)["databases"]]
    assert found == [(None, GPU.name, True), ("near", OTHER_GPU.name, True)]
    assert errors.startswith("tuitune: bare: tuitune is not found") and errors.count("\n") == 1

    assert main(["status", "--json"]) == 0, "without --host, a command keeps to this machine"
    assert len(json.loads(capsys.readouterr().out)["databases"]) == 1


def test_a_hosts_winners_are_not_stale_for_another_clblast_here(boxes, some_build, capsys):
    box, [xgemv, *_] = boxes.add("box"), Selection(BlasScope(("gemv",), ("s",)), "clblast").request(GPU).cases
    stamp = Stamp(GPU.driver, "another build")
    write(box.folder, Planned(xgemv, 1, stamp), Winner(1.0, xgemv, STOCK, 1.0, 1.0, stamp, 1))
    for place, standing in ((f"--db={box.folder}", "stale 1/1"), ("--host=box", "done 1/1")):
        assert main(["status", place]) == 0
        assert standing in capsys.readouterr().out


def test_a_host_that_does_not_answer_holds_up_no_others_pause(boxes, runs, db):
    boxes.add("mute", "cat >/dev/null;")
    boxes.add("near")
    runs.plant("waits")
    runs.start()
    with running([*TUITUNE, "pause", "--host=mute", "--host=near", "--db", db]) as pause:
        assert pause.stdout.readline().startswith(f"near: {runs.listing.device.name}: paused")
        assert pause.poll() is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("status --host all", "which has none"),
        ("status --host box some.tunedb", "a FILE is read on this machine"),
        ("check --host box", "as in `ssh H tuitune check"),
    ],
)
def test_a_host_where_it_makes_no_sense_is_refused(words, cause, capsys):
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err


def test_the_app_starts_without_what_only_hosts_and_sensors_need():
    program = "import sys, tuitune.cli.app, tuitune.ui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"textual", "psutil", "tomllib", "shtab", "tuitune.engine.remote"} & set(loaded) == {"textual"}


def states(tuitune):
    return {
        one["host"]: one["state"]
        for one in json.loads(tuitune("status", "--host=all", "--json").stdout)["databases"]
    }


def stored_trials(box):
    [path] = databases_in(box.folder)
    return [record.seconds for record in Database(path).catch_up() if isinstance(record, Trial)]


@pytest.mark.slow
def test_two_hosts_are_tuned_through_sshd_and_a_cut_link_loses_nothing(ssh_boxes, tuitune, db):
    one, other = ssh_boxes.add("one"), ssh_boxes.add("other")
    words = "tune", "--host=all", *GEMV, "--variants=5", "--json", "--on-end", "echo $TUITUNE_RUN_REASON"
    assert tuitune(*words, "--detach").returncode == tuitune("pause", "--host=all").returncode == 0
    assert states(tuitune) == {"one": "paused", "other": "paused"}
    earlier = {box.name: stored_trials(box) for box in (one, other)}

    with running([*TUITUNE, *words]) as tune:
        assert all("the run is paused" in tune.stderr.readline() for _ in range(2))
        one.link.cut()
        assert "one: the link is lost" in tune.stderr.readline()
        resumed = tuitune("resume", "--host=all")
        assert (resumed.returncode, resumed.stdout.partition(":")[0]) == (1, "other")
        assert tuitune("resume", "--db", one.folder).returncode == 0  # by someone at that machine
        events = []
        while not events or events[-1]["event"] != "end":
            events.append(json.loads(tune.stdout.readline()))
        assert events[-1]["host"] == "other"
        assert tuitune("wait", "--db", one.folder).returncode == 0
        one.link.mend()
        events += map(json.loads, tune.stdout)
        assert "one: the link is back" in tune.stderr.read()
        assert tune.wait(180) == 0

    for box in (one, other):
        seen = [
            event["seconds"] for event in events if (event["event"], event["host"]) == ("trial", box.name)
        ]
        assert earlier[box.name] + seen == stored_trials(box) and len(stored_trials(box)) == 5
        output = databases_in(box.folder)[0].with_suffix(OUTPUT_SUFFIX)
        assert wait_for(lambda output=output: output.exists() and output.read_text()) == "complete\n"
    log = map(json.loads, tuitune("log", "--host=one", "--json").stdout.splitlines())
    assert [entry["text"] for entry in log if entry["kind"] == "run"][1:] == [
        "paused",
        "resumed",
        "the run is complete",
    ]
    assert tuitune("wait", "--host=all").returncode == 0 and not db.exists()


@pytest.mark.slow
@pytest.mark.parametrize("is_cut", [False, True], ids=["up", "lost"])
def test_ctrl_c_stops_a_hosts_run_or_says_that_it_goes_on(ssh_boxes, tuitune, is_cut):
    box = ssh_boxes.add("box")
    with running([*TUITUNE, "tune", "--host=box", *GEMV, "--variants=200"], start_new_session=True) as tune:
        assert "tuning 1 case" in tune.stdout.readline()
        assert tuitune("pause", "--host=box").returncode == 0  # or it might end before the loss is noticed
        if is_cut:
            box.link.stall()
        tune.send_signal(signal.SIGINT)
        errors = tune.communicate()[1]
    assert (tune.returncode, "until `tuitune stop --host box`" in errors) == (
        (1, True) if is_cut else (3, False)
    )
    box.link.mend()
    assert states(tuitune) == {"box": "paused" if is_cut else "idle"}


@pytest.mark.slow
def test_a_users_kernel_travels_to_a_host_that_lacks_its_files(ssh_boxes, tuitune, tmp_path):
    examples = Path(__file__).parents[3] / "docs" / "examples"
    hiding = shlex.join(
        ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(examples)]
    )
    if subprocess.run([*shlex.split(hiding), "true"], capture_output=True).returncode:
        pytest.skip("hiding a folder needs a mount namespace")
    ssh_boxes.add("box", f"{hiding} {tuitune_there(XDG_STATE_HOME=tmp_path / 'there')}")
    words = "tune", "--host=box", "--kernel", examples / "stencil.toml", "--size=64", "--variants=2"
    assert "would tune 1 case" in tuitune(*words, "--dry-run").stdout
    assert tuitune(*words, "--detach").returncode == tuitune("stop", "--host=box").returncode == 0
    assert tuitune("resume", "--host=box").returncode == tuitune("wait", "--host=box").returncode == 0
