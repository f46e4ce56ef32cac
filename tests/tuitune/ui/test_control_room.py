"""Several runs at once, on made-up cards: the overview, the queue, health, and what is announced."""

import re

from tests.tuitune.ui import pretend
from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.samples import H100, Sample
from tuitune.engine.host.sensors.reading import HEAT, Process, Reading
from tuitune.engine.service import questions
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in

LONG = "--gemm --float --form NN --size 512 --variants 2000"


async def test_the_overview_pauses_resumes_and_stops_one_run_or_all(db, box):
    cards = pretend.cards(3)
    box(*cards, cards[2]._replace(id="0:3"))
    async with opened(f"--device all {LONG}") as user:
        await user.press("enter", "enter")
        await user.sees("3 running, 1 idle", r"Pretend 1 +▶ running +\d+% +\d+m .* 6\d C")
        await user.press("home", "down", "p")
        await user.sees("Pretend 0 +▶ running", "Pretend 1 +‖ paused", "p resume")
        await user.press("P")
        await user.sees("3 paused")
        await user.press("R")
        await user.sees("3 running")
        await user.press("s")
        await user.sees("Pretend 1 +■ stopped", "2 running")
        await user.press("S", "enter")
        await user.sees("3 stopped")
        await user.press("p")
        await user.sees("Pretend 1 *─.*\n.*▶ running")
    assert len(databases_in(db)) == 3


async def test_a_second_selection_joins_the_queue_and_is_dropped_again(db, box):
    box(H100)
    async with opened(LONG) as user:
        await user.press("enter", "enter")
        await user.sees("▶ running")
        await user.press("2", "down", "right", "o")
        await user.sees("enter queue", "It waits for the run under way")
        await user.press("enter")
        await user.sees("Queued +1 case of dgemm", "joined the queue")
        await user.press("x")
        await user.sees("left the queue")
        assert not Database.read(databases_in(db)[0]).queue


async def test_the_end_of_a_run_rings_and_is_seen_behind_the_quit_dialog(box, monkeypatch):
    box(H100)
    async with opened("--gemm --float --form NN --size 512 --variants 12") as user:
        sent = []
        monkeypatch.setattr(user.app._driver, "write", sent.append)
        await user.press("enter", "enter")
        await user.sees("▶ running")
        await user.press("p")
        await user.sees("‖ paused")
        await user.press("p", "q")
        await user.sees("leave the run going", "HBM3: finished", "✓ finished ━+")
        await user.press("l")
        await user.until(lambda: user.app.return_value)
    assert user.app.return_value.startswith("The run is complete on NVIDIA H100")
    assert sum(text.startswith("\a\x1b]9;tuitune: The run is complete") for text in sent) == 1
    titles = re.findall(r"\x1b]2;(.*?) - tuitune", "".join(sent))
    assert any(re.fullmatch(r"\d+% paused", title) for title in titles) and titles[-1] == "finished"


async def test_health_has_its_history_and_names_what_disturbs_the_card(box, monkeypatch):
    box(H100)
    past = [Reading(H100.id, 5.0 * step, temperature=25.0 * step) for step in (1, 2)]
    now = Reading(H100.id, 15.0, temperature=91, throttled_by=(HEAT,), processes=(Process(77, "train.py"),))
    samples = [questions.Sample(2, 0.5, 0.5, 2**30, (reading,)) for reading in (*past, now)]
    monkeypatch.setattr(
        questions.Sampling, "answer", lambda self, folder: (samples.pop(0) for _ in [*samples])
    )
    async with opened() as user:
        await user.press("7")
        await user.sees(
            "Temperature 91 C", "Throttled +by heat", r"train.py \(process 77\)", "throttled +shared"
        )
        assert "Power" not in user.screen
        heights = [sum(line[x] == "█" for line in user.screen.splitlines()) for x in (2, 10, 18)]
        assert heights == [3, 6, 10]  # of 12 lines, which stand for 100 C


async def test_devices_tells_the_plans_progress_from_the_librarys_coverage(db, devices):
    devices(H100)
    sample = Sample(db, H100.device)
    for key in ("sgemm NN 64x64x64", "dgemm NN 64x64x64", "sgemv N 64x64"):
        sample.tuned(key, 1, 2)
    sample.save()
    async with opened(size=(200, 50)) as user:
        await user.sees(r"100% done +━{3,7}·{25,} 3/28 cells", r"Greatest gains(.*\n)+.*dgemm NN 64", "Power")
