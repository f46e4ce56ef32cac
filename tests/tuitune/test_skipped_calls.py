"""Both `tune` and the app say what they leave out of a log."""

import asyncio

import pytest

from tests.tuitune.ui.driving import opened


@pytest.fixture
def log(tmp_path):
    calls = ["SGEMV(T,32,48", "DDOT(5", "SGEMM_BATCH(N,N,5,6,7", "SSYMV(U,9999999"]
    (path := tmp_path / "calls.log").write_text("".join(f"MKL_VERBOSE {call},0x7f)\n" for call in calls))
    return path


def test_tune_says_it_on_stderr(tuitune, log):
    done = tuitune("tune", "--shapes", log, "--variants=1", "--json")
    assert done.returncode == 0 and "sgemv N 48x32" in done.stdout
    assert "skipped calls: 1 of other routines (ddot), 1 batched" in done.stderr
    assert "too large for" in done.stderr


def test_the_app_says_it_beside_the_plan(log):
    async def look():
        async with opened("--shapes", log) as user:
            await user.press("enter")
            await user.sees("1 case", r"Skipped calls: 1 of other routines \(ddot\)", "too large")

    asyncio.run(look())
