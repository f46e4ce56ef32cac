"""The Plan screen: its fields, and what it says of the work."""

from pathlib import Path

import pytest

from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.samples import CYPRESS, H100, JUNIPER, Sample, every_standing
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.planning.plan import Selection

pytestmark = pytest.mark.usefixtures("devices")

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


async def test_it_is_preset_from_the_flags_edited_by_key_and_counts_what_is_done(db, devices):
    devices(JUNIPER)
    every_standing(db).save()
    async with opened("--gemm --syrk --float --size 256 --variants 3 --budget 90s") as user:
        await user.press("enter")
        await user.sees(r"\[ \]symv \[x\]gemm", "Time budget 90s", "8 cases, 21 trials", "12% done already")
        await user.press("right", "right", "o", "space")
        await user.sees("Keep at least one", r"\[ \]syrk")
        await user.press("down", "down", *"12x", "down")
        await user.sees("▸ Sizes +12x", "'12x' is not a size", r"ctrl\+q quit")
        await user.press("ctrl+u", *"256,1024", "down", *"nn", "enter")
        await user.sees("Sizes +256 1024", "Forms +NN", "Already complete: 2 cases")
        expected = Selection(BlasScope(("gemm",), ("s",), ("NN",), ((256,), (1024,))), variants=3, budget=90)
        assert user.app.model.draft.selection == expected
        await user.press("9", "escape", "1")
        assert user.app.view.id == "devices" and user.app.model.draft.selection == expected


async def test_the_further_routines_half_and_stacks_are_ticked_only_when_asked_for(devices):
    devices(H100)
    async with opened("--size 64") as user:
        await user.press("enter")
        await user.sees(r"\[x\]syr2k", r"\[ \]herk", r"\[x\]double complex \[ \]half")
        await user.press("a")
        await user.sees(r"\[x\]herk")
        await user.click("half")
        await user.press("o")
        await user.click("Batches")
        await user.press("8", "enter")
        await user.sees(r"\[ \]float", "4 cases")
        cases = user.app.model.draft.selection.request(H100.device).cases
        assert cases[0].key == "hgemm NN 64x64x64 batch 8"


async def test_a_shapes_file_is_named_in_a_field_that_completes_it(tmp_path, devices, monkeypatch):
    devices(JUNIPER)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.csv").write_text("routine,m,n,form,calls\nsgemv,48,32,N,1000\n")
    async with opened() as user:
        await user.press("enter")
        await user.click("Shapes file")
        await user.press("x", "enter")
        await user.sees("✗ cannot read x")
        await user.press("backspace", "c", "a", "tab", "enter")
        await user.sees("Plan from calls.csv", "1 case, up to 40 trials")


async def test_a_spec_is_picked_and_the_screen_says_what_decides_that_a_result_is_right(devices, monkeypatch):
    devices(H100)
    monkeypatch.chdir(EXAMPLES)
    async with opened() as user:
        await user.press("enter")
        await user.click("your kernel")
        await user.sees("no spec is named")
        await user.press("down", "tab")
        await user.sees("convolution.toml +reduction.toml +stencil.toml")
        await user.press("s", "tab", "enter")
        await user.sees("1 case", "Kernel +stencil", "combinations are valid", "Checked +.*default variant")


async def test_a_case_that_was_left_early_is_not_done_for_a_count_of_variants(db, devices):
    devices(JUNIPER)
    sample = Sample(db)
    winner = sample.tried("sgemm NN 256x256x256", 100, 150, 120)
    sample.records += [sample.records[0]._replace(variants=40, may_leave=True), winner._replace(settles=40)]
    sample.save()
    async with opened("--gemm --float --form NN --size 256") as user:
        await user.press("enter")
        await user.sees("Already complete")
        await user.click("Variants")
        await user.press("2", "0", "enter")
        await user.sees("1 case, 17 trials to go")


async def test_the_estimate_for_one_library_does_not_use_the_pace_of_another(
    db, tmp_path, devices, monkeypatch
):
    devices(CYPRESS)
    (tmp_path / "library").write_bytes(b"CLBlastOverrideParameters")
    monkeypatch.setenv("TUITUNE_CLBLAST", str(tmp_path / "library"))
    every_standing(db, CYPRESS.device).save()
    async with opened("--gemv --double --size 64 --variants 13") as user:
        await user.press("enter")
        await user.sees("26 trials to go: about 15 s at the pace of earlier runs")  # 15 trials took 9 s
        await user.click("CLBlast")
        await user.sees("Xgemv", "Stopping early loses nothing")


async def test_a_plan_that_the_device_cannot_do_says_why_and_starts_nothing(db, devices):
    devices(JUNIPER)
    async with opened("--double") as user:
        await user.press("enter", "enter")
        await user.sees("✗ Juniper has no double precision")
        assert user.app.view.id == "plan"
    assert not db.exists()


async def test_clblast_is_a_choice_that_says_how_to_install_it(devices, monkeypatch):
    devices(CYPRESS)
    monkeypatch.delenv("TUITUNE_CLBLAST", raising=False)
    monkeypatch.setattr("tuitune.engine.libraries.clblast.installed._candidates", list)
    async with opened() as user:
        await user.sees("Cypress")
        await user.press("enter", "up", "right", "space")
        await user.sees(r"\(•\)CLBlast", "CLBlast is not installed; install it .apt install libclblast1")
        await user.press("left", "space")
        await user.sees("cases, up to")
