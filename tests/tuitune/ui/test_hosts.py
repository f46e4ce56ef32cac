"""Other hosts in the app."""

import asyncio
import contextlib

import pytest

from tests.engine.made_up import GPU, case, tuned, write
from tests.engine.remote.fixtures import boxes, ssh_boxes, sshd  # noqa: F401
from tests.engine.remote.test_distrust import ANSWERS, Liar, oddities
from tests.tuitune.ui import pretend
from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.pretend import command_there
from tests.tuitune.ui.samples import JUNIPER
from tests.tuitune.ui.test_runs import trials_in
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sensors.reading import Process
from tuitune.engine.remote import host as remote
from tuitune.engine.remote.looking import Change
from tuitune.engine.service.line import Presence
from tuitune.engine.service.questions import Sample
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Started
from tuitune.engine.workers.messages import Activity
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.rows import device_rows

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)


async def test_a_slow_host_and_one_without_tuitune_hold_up_no_other(boxes, tmp_path):
    gate = tmp_path / "gate"
    boxes.add("quick", command_there(1))
    boxes.add("slow", f"until test -e {gate}; do sleep 0.1; done; {command_there(1)}")
    boxes.add("bare", "no-such-tuitune")
    async with opened("--host all --gemm --float --size 512 --variants 2000") as user:
        await user.press("enter", "enter")
        await user.sees("quick +Pretend 0 +▶ running", "slow +· connecting", "bare +✗ no link")
        gate.touch()
        await user.sees("slow +Pretend 0 +▶ running")
        await user.press("end")
        await user.sees("tuitune is not found", "install")
        await user.press("q", "l")
        await user.until(lambda: user.app.return_value)
    assert "`tuitune --host quick --host slow` shows them again" in user.app.return_value


async def test_a_start_on_two_hosts_shows_the_overview_though_one_database_is_unread(boxes, monkeypatch):
    for name in "quick", "slow":
        boxes.add(name, command_there(1))
    is_loaded = property(lambda tracker: tracker.machine.name == "quick", lambda *_: None)
    monkeypatch.setattr(Tracker, "loaded", is_loaded, raising=False)
    async with opened("--host all --gemm --float --size 512 --variants 2000") as user:
        await user.sees("quick +0:0 +Pretend 0", "slow +0:0 +Pretend 0")
        await user.press("enter", "enter")
        await user.until(lambda: user.app.model.busy and user.app.view.id != "plan")
        assert user.app.view.id == "overview"


async def test_a_host_of_the_config_file_is_shown_beside_this_one_which_keeps_the_plan(boxes, devices):
    devices(JUNIPER)
    boxes.add("other", command_there(1))
    async with opened() as user:
        await user.sees(r"▸ \[x\] .*Juniper", r"\[ \] +other +0:0 +Pretend 0")
        await user.press("down", "enter")
        await user.sees("^.* other ", "cases, up to")


@pytest.mark.slow
async def test_odd_values_from_a_host_break_no_screen(tmp_path, monkeypatch):
    data = write(
        tmp_path, Started(0.0, GPU, "box", 1, "boot", (case().key,)), *tuned(case())
    ).path.read_bytes()
    live = ANSWERS[Change].presence.heard._replace(reason="", timing=Activity("case", "variant"))
    change = Change(Presence(True, live))
    sample = Sample(
        4, 0.5, 0.5, 2**30, (pretend.Sensors.reading("0:0")._replace(processes=(Process(1, "x", 1),)),)
    )
    liar = Liar([*ANSWERS.values(), change, sample], data)
    monkeypatch.setattr(remote, "Link", lambda *_: liar)
    async with opened("--host box", size=(140, 40)) as user:
        await user.sees("running")
        machine = user.app.model.machines[0]
        for key in "36":
            await user.press(key)
            for odd in (*oddities(change), *oddities(sample)):
                liar._answers |= {Change: change, Sample: sample, type(odd): odd}
                with contextlib.suppress(TuituneError):
                    machine._receive(liar._received(Sample, liar._answers[Sample]))
                    await asyncio.to_thread(machine.host.catch_up)
                machine.take_samples()
                user.app.model.read()
                user.app.repaint()
                assert user.screen.replace("\n", "").isprintable()
                if machine.link == "lost":
                    liar._answers[Change] = change
                    await user.until(lambda: machine.link == "up")


@pytest.mark.slow
async def test_two_hosts_are_started_watched_paused_and_inspected_across_a_cut_link(ssh_boxes):
    north, south = ssh_boxes.add("north"), ssh_boxes.add("south")
    async with opened("--host north --host south --gemv --float --form N --size 64 --variants 5") as user:
        await user.press("enter", "enter")
        await user.sees("north .*▶ running", "south .*▶ running")
        await user.press("P")
        await user.sees("2 paused")
        await user.press("R")
        await user.sees("2 running")
        south.link.cut()
        await user.sees("south .*✗ link lost")
        _, souths = user.app.model.databases
        seen = sum(len(state.trials) for state in souths.database.cases.values())
        rows = [row.tracker for row in device_rows(user.app.model) if row.tracker]
        # A host may have idle devices too, such as the bundled PoCL.
        await user.press("home", *["down"] * rows.index(souths))
        await user.sees("▸ south")
        await user.press("p")
        await user.sees("south: the link is lost")
        await user.until(lambda: Database.read(databases_in(south.folder)[0]).ended)
        await user.sees("north .*✓ finished", "south .*✗ link lost")
        south.link.mend()
        await user.sees("2 finished")
        await user.press("4")
        await user.sees("^.* south ", "started(.*\n)+.*paused(.*\n)+.*resumed(.*\n)+.*complete")
        await user.press("5", "enter", "enter")
        await user.sees("Trials of sgemv N 64x64", "winner")
        shown = user.app.model.current.database.cases["sgemv N 64x64"].trials
    assert seen < 5 and list(shown.values()) == trials_in(south.folder) != trials_in(north.folder)
    assert len(shown) == len(trials_in(north.folder)) == 5
