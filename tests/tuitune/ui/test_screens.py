"""What the screens say, on databases and devices that the tests write down."""

import json
import re
import threading

import pytest

from tests.engine.libraries.clblast.pretend import all_won
from tests.engine.sharing.test_clblas_kdb import SAMPLE, kdb
from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.samples import CAYMAN, CYPRESS, H100, JUNIPER, Sample, every_standing
from tuitune.engine.host.devices import Inventory
from tuitune.engine.service.host import LocalHost
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Note
from tuitune.ui.model import Model, Wishes

pytestmark = pytest.mark.usefixtures("devices")


async def test_the_first_screen_and_quitting_do_not_wait_for_a_driver_that_hangs(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(
        "tuitune.engine.service.questions.discover", lambda: released.wait(60) and Inventory()
    )
    async with opened() as user:
        await user.sees("Looking for OpenCL devices")
        await user.press("q")
    assert user.app.return_code == 0
    released.set()


async def test_with_no_usable_device_it_says_what_was_found_and_what_to_install(devices):
    devices(CAYMAN._replace(problem="its driver has no compiler"), troubles=("the driver in x.icd hangs",))
    async with opened() as user:
        await user.sees("Cayman.*unusable", "its driver has no compiler", "x.icd hangs", "pocl-opencl-icd")
        await user.press("enter")
        assert user.app.view.id == "devices"


async def test_a_database_that_is_nearly_the_device_s_is_named(db, devices):
    devices(CYPRESS._replace(device=CYPRESS.device._replace(compute_units=1)))
    every_standing(db, CYPRESS.device).save()
    async with opened(size=(300, 40)) as user:
        await user.sees("Near match", r"is\s+not\s+used", "not tuned")


async def test_several_devices_are_picked_and_their_databases_are_one_key_apart(db, devices):
    devices(CAYMAN, CYPRESS, JUNIPER)
    every_standing(db).save()
    every_standing(db, CYPRESS.device).save()
    async with opened(size=(100, 40)) as user:
        await user.sees(r"\[x\] +0:0 +Cayman.*yes.*not tuned", r"Juniper.*no .*\d+% stale")
        await user.press("down", "space", "down", "space", "enter")
        await user.sees("Continue the last run")
        await user.press("n")
        await user.sees("on 2 devices", r"Cypress: \d+ cases", r"Juniper: \d+ cases")
        await user.press("5")
        await user.sees("─ Cypress ─")
        await user.press("d")
        await user.sees("─ Juniper ─")


async def test_the_inspector_goes_from_the_grid_down_to_sorted_trials_with_no_opencl(db):
    async with opened("inspect", every_standing(db).save()) as user:
        await user.sees(
            "✓ done 2/2 +- unsupported +· not asked", "◐ partial 1/2", "✗ failed 1/1", "! stale 1/1"
        )
        await user.press("enter", "down")
        await user.sees(r"▸ sgemm NN 1024x1024x1024 +✓ done +3/3 +200 +800 +4.00x", "▒ █", "256 +1024")
        await user.press("enter")
        await user.sees(r"▸ +3 +ok +800 +winner.*\n.* 2 +ok +500.*\n.* 1 +ok +200 +the default")
        await user.press("S")
        await user.sees(r"▸ +1 +ok +200(.*\n)+.* 2 +ok +500", "tile_n=64")
        await user.press("escape", "escape")
        await user.has_devices()
        await user.press("m")
        await user.sees("no usable Juniper")


async def test_the_log_groups_filters_searches_follows_and_holds(db):
    sample = every_standing(db)
    async with opened("inspect", sample.save()) as user:
        await user.press("4")
        await user.sees("build +2 +trmm +unknown type", "launch +1 +symv", "▸.*the run was stopped")
        await user.press("t")
        await user.no_longer_sees("launch")
        await user.press("enter")
        await user.sees("strmm LLT", "▶ +41 ")
        await user.press("left")
        await user.sees("strmm LLN", "▶ +40 ")
        await user.press("escape", "escape", "r")
        await user.sees("launch", "following · symv")
        assert "build" not in user.screen
        await user.press("escape", "slash")
        await user.type("VARIANTS worked")
        await user.sees("failed +1 +trsm")
        assert "launch" not in user.screen

        await user.press("escape", "home")
        sample.failed("csymv L 512", "wrong", "row 7 is off")
        sample.save()
        await user.sees("held", "▸.*started(.*\n)+.*stopped(.*\n)+.*started(.*\n)+.*wrong")
        await user.press("f")
        await user.sees("following", "wrong.*\n.*▸.*stopped")


async def test_brackets_and_escape_sequences_from_outside_are_plain_text(tmp_path, devices):
    device = JUNIPER.device._replace(name="[/b]\x1b[31mGPU[red]")
    sample = Sample(tmp_path / "[/x]\x1b]0;title\x07".replace("/", ""), device)
    sample.failed("sgemm NN 8x8x8", "build", "acc[i] = a[k] [/src/k.cl]", "\x1b[2Jerror: [bold]x[/]\x07")
    sample.save()
    async with opened("--db", sample.path.parent, size=(200, 50)) as user:
        expected = {
            "3": ("[/b]GPU[red] ─", "[x]]0;title", "acc[i] = a[k] [/src/k.cl]"),
            "4": ("acc[i] = a[k] [/src/k.cl]",),
            "up": ("error: [bold]x[/]",),
            "enter": ("acc[i] = a[k] [/src/k.cl]", "error: [bold]x[/]"),
            "5": ("[/b]GPU[red] ─",),
            "m": ("no usable [/b]GPU[red]",),
        }
        await user.has_devices()
        for key, texts in expected.items():
            await user.press(key)
            await user.sees(*map(re.escape, texts))
            assert user.screen.replace("\n", "").isprintable()


@pytest.mark.slow
async def test_every_screen_survives_any_size_and_is_plain_ascii_where_it_must_be(db, devices):
    devices(JUNIPER, H100)
    every_standing(db).save()
    async with opened("--device juniper", unicode=False) as user:
        await user.sees("Juniper")
        for keys, words in (
            (["1"], "Largest buffer"),
            (["2"], "done already"),
            (["3"], "Summary"),
            (["4", "up", "enter"], "Cause"),
            (["5", "enter"], "by size"),
            (["enter"], "Trials of"),
            (["enter"], "Parameters"),
            (["6"], "Overview"),
            (["7"], "Temperature"),
            (["5", "c", "escape"], "Press o"),
            (["escape", "question_mark"], "down to the cases"),
        ):
            await user.press(*keys)
            for size in ((200, 50), (40, 12), (9, 3), (80, 24)):
                await user.pilot.resize_terminal(*size)
                assert user.screen.isascii()
            await user.sees(words)
            assert "?" not in user.screen.replace("? keys", "").replace("?  this list", "")


async def test_a_file_that_is_removed_or_spoilt_while_on_show_is_reported(db):
    path = every_standing(db).save()
    async with opened("inspect") as user:
        await user.sees("✓ done")
        path.unlink()
        await user.sees("Nothing has been tuned yet")
        path.write_text("something else entirely")
        await user.sees("unreadable", r"is\W+not\W+a\W+tuitune\W+database")


async def test_a_legacy_file_is_shown_read_only_by_the_inspector_and_by_status(tmp_path, tuitune, devices):
    devices(JUNIPER)
    (path := tmp_path / "Tahiti.kdb").write_bytes(kdb(SAMPLE))
    async with opened("inspect", path) as user:
        await user.sees("read-only *\n.*Tahiti", "◐ partial 2/3 +○ waiting 0/1", "3 of 5 cases")
        await user.press("m")
        await user.sees("can only be read")
        await user.press("2")
        await user.sees("cases, up to")
    shown, usual = json.loads(tuitune("status", "--json", path, every_standing(tmp_path).save()).stdout)[
        "databases"
    ]
    assert shown.keys() >= usual.keys() and (shown["device"], shown["state"]) == ("Tahiti", "idle")
    assert shown["routines"]["gemm"].items() >= {"cases": 4, "done": 2, "percent": 50}.items()


def test_a_large_database_is_read_in_slices_and_none_of_it_is_lost(db, monkeypatch):
    sample = every_standing(db)
    sample.records += [Note(1.0, "filler")] * 2000
    monkeypatch.setattr("tuitune.ui.model._READING_SLICE", 0)
    model = Model(Wishes(inspecting=True, file=sample.save()), [LocalHost(db)])
    slices = 1
    while not model.read():
        assert not model.current.loaded
        slices += 1
    assert slices > 1 and len(model.current.logbook.entries) == len(Database.read(sample.path).events)


async def test_clblast_is_shown_by_kernel_with_the_routines_served_and_the_calls_timed(
    db, tmp_path, monkeypatch
):
    (tmp_path / "library").write_bytes(b"CLBlastOverrideParameters")
    monkeypatch.setenv("TUITUNE_CLBLAST", str(tmp_path / "library"))
    all_won(db, CYPRESS.device)
    async with opened("inspect") as user:
        await user.sees(r"XgemvFastRot +✓ done 1/1 +· not asked", "Xgemm: gemm trmm trsm syrk syr2k")
        await user.press("down", "enter", "enter")
        await user.sees(
            "Trials of CLBlast sXgemmDirect", "the default: stock", "Timed on +sgemm NN 512x512x512"
        )
