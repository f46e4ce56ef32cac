"""Whether tuning helped, and why: parameters, the comparison and the bench key."""

import re

import pytest

from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.samples import CYPRESS, H100, JUNIPER, Sample
from tuitune.engine.store.records import Trial


async def test_a_trial_has_its_spread_and_its_whole_variant_and_parameters_are_explained(db, devices):
    sample, key = Sample(db, H100.device), "dgemv N 512x512"
    winner = sample.tried(key, 100)
    default = winner.variant
    other = re.sub(r"group=\d+", "group=32", default)
    sample.records += [Trial(1.0, key, other, "ok", winner.seconds * 4, spread=0.031, calls=9), winner]
    async with opened("inspect", sample.save()) as user:
        await user.press("enter")
        await user.sees(re.escape(default))
        await user.press("enter", "down")
        await user.sees("▸.* 25 +±3.1%", "±3.1% over 9 calls", re.escape(other))
        await user.press("enter")
        await user.sees(
            r"Parameters.*\n. group=32 +4.00x \w.*\n. +32 ▂25% \(1\) +\d+ █100% \(1\)", r"rows=\d+ +\w"
        )


async def test_a_cell_opens_at_a_case_that_has_trials(db, devices):
    sample = Sample(db)
    sample.plan("sgemm NN 64x64x64")
    sample.tuned("sgemm NN 128x128x128", 1, 2)
    async with opened("inspect", sample.save()) as user:
        await user.sees("▸ sgemm NN 128x")
        await user.press("enter", "up")
        await user.sees("▸ sgemm NN 64x")


async def test_the_grid_has_the_further_rows_and_columns_once_they_are_used_and_fits(db, devices):
    sample = Sample(db, H100.device)
    for key in ("hgemm NN 64x64x64 batch 4", "cherk LN 64x64"):
        sample.tuned(key, 1, 2)
    async with opened("inspect", sample.save()) as user:
        await user.sees(
            r"complex +z +half", r"gemm .*✓ done 1/1", r"herk {20,}✓ done 1/1", "hgemm NN.*batch 4"
        )
        assert "hemv" not in user.screen
        await user.press("a", "right")
        await user.sees("her2k", "Cases of bgemm", "· not asked")
        assert "…" not in user.screen.partition("\n")[2]


async def test_two_databases_or_an_export_are_compared_side_by_side(db, tmp_path, devices):
    for folder, listing, rates in (
        (db, JUNIPER, (90, 10)),
        (db, CYPRESS, (30, 40)),
        (tmp_path, CYPRESS, (60, 40)),
    ):
        sample = Sample(folder, listing.device)
        sample.tuned("sgemm NN 64x64x64", rates[0])
        sample.tuned("sgemv N 64x64", rates[1])
        older = sample.save()
    async with opened("inspect") as user:
        await user.sees("─ Cypress")
        await user.press("c")
        await user.sees(
            "Before .*Juniper", "After .*Cypress", r"sgemm.* 90 \S+ +30 \S+ +0.33x.*\n.*sgemv.* 4.00x"
        )
        await user.press("x")
        await user.sees(r"sgemv.* 0.25x.*\n.*sgemm")
        await user.press("o")
        await user.type(__file__)
        await user.sees("✗ ")
        await user.press("o")
        await user.until(lambda: user.app.screen.query("Input:focus"))
        user.app.screen.query_one("Input").value = str(older)[:-5]
        await user.press("tab", "enter")
        await user.sees(r"sgemm.* 60 \S+ +30 \S+ +0.50x", "1 slower")


@pytest.mark.slow
async def test_the_bench_key_times_a_case_beside_the_host(db, listing, monkeypatch):
    monkeypatch.setenv("TUITUNE_CLBLAST", "none")
    sample = Sample(db, listing.device)
    sample.tuned("sgemv N 64x64", 1)
    sample.save()
    async with opened("inspect") as user:
        await user.has_devices()
        await user.press("b")
        await user.sees("✓ done", "x host", r"sgemv N 64x64 +[\d.]+ +[\d.]+x", "Host +.* its rate")
        await user.press("escape")
        await user.sees("Cases of sgemv")
