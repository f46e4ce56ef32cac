"""The real app on a real engine."""

import json
import re
import subprocess
import sys

import pytest

from tests.tuitune.ui.driving import opened
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Trial

SMALL = "--float --size 64 --variants 2"


def trials_in(db):
    return [record for record in Database(databases_in(db)[0]).catch_up() if isinstance(record, Trial)]


@pytest.mark.slow
@pytest.mark.usefixtures("cold_compiler")
async def test_a_run_is_paused_left_found_again_stopped_and_continued_to_the_end(db, tuitune, monkeypatch):
    monkeypatch.setattr("tuitune.engine.service.questions.logout_warning", lambda: "logout kills it")
    async with opened("--gemv --symv --form N --form L --float --size 64 --variants 3") as user:
        await user.press("enter", "enter")  # without waiting for the devices
        await user.sees("▶ running", "p pause")
        await user.press("p")
        await user.sees("‖ paused", "p resume")
        await user.press("end", "f")
        await user.sees("symv ★")
        await user.press("q")
        await user.sees("leave the run going", "Take care: logout kills it")
        await user.press("l")
        await user.until(lambda: user.app.return_value)
    assert json.loads(tuitune("status", "--json").stdout)["databases"][0]["state"] == "paused"

    monkeypatch.setattr("tuitune.engine.service.questions.logout_warning", lambda: None)
    before = len(trials_in(db))
    async with opened() as user:
        await user.sees("‖ paused", "Routines")
        await user.press("p")
        await user.sees("▶ running", r"(Timing|Building) +ssymv L 64", r"cases in .* \d+%  ")
        await user.until(lambda: len(trials_in(db)) > before)
        await user.press("q", "s")
        await user.until(lambda: user.app.return_value)
    assert trials_in(db)[before].case == "ssymv L 64"
    assert Database.read(databases_in(db)[0]).ended.reason == "stopped"

    async with opened() as user:
        await user.sees(r"\d+% done")
        await user.press("enter")
        await user.sees("Continue the last run")
        await user.press("enter")
        await user.sees("✓ finished ━+ 100%", "2 of 2 cases in 6 trials", "from tuitune import blas")
        await user.press("enter")
        await user.sees(r"✓ done +3/3")
    assert len({trial[1:3] for trial in trials_in(db)}) == len(trials_in(db)) == 6


async def test_a_real_build_error_is_shown_at_its_line_reproduced_and_mended(
    db, tmp_path, listing, monkeypatch
):
    if listing.device.platform != "Portable Computing Language":
        pytest.skip("only PoCL takes build flags from the environment")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Dx_rows=dots")  # two of SYMV's arrays get one name
    async with opened(f"--symv --form L {SMALL}") as user:
        await user.press("enter", "enter")
        await user.sees("✗ failed", "Failed +ssymv L 64: none of 2 variants worked")

    script = tmp_path / "again.py"
    async with opened("inspect") as user:
        await user.sees("✗ failed 1/1")
        await user.press("4", "t")
        await user.sees(r"build +2 +symv +redefinition of 'dots'")
        await user.press("enter")
        await user.sees("Repeat 2 of 2", r"Variant +\w+ band=", r"▶ +\d+ +Dot dots\[ROWS\];")
        await user.press("w")
        await user.type(str(script))
        await user.sees("Saved")
        broken = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert broken.returncode == 1 and "redefinition of 'dots'" in broken.stderr

        monkeypatch.delenv("POCL_EXTRA_BUILD_FLAGS")
        script.write_text(re.sub("KIND = .*", "KIND = 'launch'", script.read_text()))
        mended = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert mended.returncode == 0 and "its result is right" in mended.stdout

        await user.press("escape", "5")
        await user.has_devices()
        await user.press("m")
        await user.sees("✓ finished", "Tuned +1 of 1 case")
        await user.press("5", "r")
        await user.sees("Tune ssymv L 64 from the start")
        await user.press("enter")
        await user.until(lambda: len(trials_in(db)) == 6)
        await user.sees("✓ finished")
    assert [trial.outcome for trial in trials_in(db)] == ["build"] * 2 + ["ok"] * 4


async def test_an_error_in_a_users_kernel_is_marked_at_the_line_of_their_file(tmp_path):
    source = "__kernel void fill(__global float *x) {\n  x[0] = 1;\n  x[0] = VALUE;\n}\n"
    (tmp_path / "fill.cl").write_text(source)
    (tmp_path / "fill.toml").write_text(
        'kernel = "fill"\nlocal = [1]\nglobal = [1]\nparameters = { VALUE = ["2", "oops"] }\n'
        'arguments = { x = { type = "float", shape = [1], output = true } }\n'
    )
    async with opened("--kernel", tmp_path / "fill.toml") as user:
        await user.press("enter", "enter")
        await user.sees("✓ finished", "Checked +x against the default", r"Kernels.*\n. +kernel ")
        await user.press("4")
        await user.sees("count +kernel")
        await user.press("t", "enter")
        await user.sees("error at line 3", r"▶ +3 +x\[0\] = VALUE")
        await user.press("5")
        await user.sees(r"fill\(\) +▸✓ done 1/1", "GB/s")
        await user.press("b")
        await user.sees("has no peer", "Cases of fill")


async def test_a_plan_from_a_shapes_file_says_so_and_ends_with_the_workloads_time(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.csv").write_text("routine,precision,m,n,k,form,calls\ngemv,s,48,32,,N,1000\n")
    async with opened("--shapes calls.csv --variants 1", size=(200, 50)) as user:
        await user.press("enter")
        await user.sees("Plan from calls.csv", "1 case, 1 trial to go")
        await user.press("enter")
        await user.sees("✓ finished", r"Workload +[\d.]+ \w+ with the defaults")
        await user.press("2", "enter")
        await user.sees("Already complete on")
    assert [trial.case for trial in trials_in(db)] == ["sgemv N 48x32"]
