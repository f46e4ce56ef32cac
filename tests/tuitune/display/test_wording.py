"""Devices, grids and summaries in words, as the app and the commands share them."""

import re

import pytest

from tests.tuitune.ui.samples import CAYMAN, CYPRESS, H100, JUNIPER, every_standing
from tuitune.display import formatting, results
from tuitune.display.device_facts import facts
from tuitune.engine.store.database import Database
from tuitune.ui import plots


def words(rows):
    return {label: str(text) for label, text in rows}


def test_a_clock_of_0_is_not_reported_and_gives_no_peak_rate():
    cayman = words(facts(CAYMAN))
    assert cayman["Clock"] == "not reported" and "Peak rate" not in cayman
    assert cayman["Elements"].startswith("1,536 (estimate)")
    assert "quarter" in cayman["Largest buffer"] and "GPU_MAX_ALLOC_PERCENT" in cayman["Largest buffer"]


def test_peak_rates_are_estimated_where_the_architecture_is_known():
    assert words(facts(CYPRESS))["Peak rate"].startswith("1,725 GFLOP/s in float (estimate)")
    h100 = words(facts(H100))
    assert h100["Peak rate"].startswith("66,908 GFLOP/s") and "GPU_MAX" not in h100["Largest buffer"]
    unknown = JUNIPER._replace(device=JUNIPER.device._replace(name="Novel"), details={"clock_mhz": 900})
    assert not {"Elements", "Peak rate"} & words(facts(unknown)).keys()


def test_devices_explains_the_real_device(tuitune, listing):
    printed = tuitune("devices").stdout
    assert listing.device.name in printed
    assert re.search(r"Compute units +\d+", printed) and re.search("Database +none yet", printed)


def test_status_prints_the_grid_and_tells_every_standing_apart_without_colour(db, tuitune):
    every_standing(db).save()
    printed = tuitune("status", env={"LC_ALL": "C", "COLUMNS": "80"}).stdout
    assert re.search(r"gemm +\+ done 2/2 +- unsupported +\. not asked", printed)
    assert all(cell in printed for cell in ("~ partial 1/2", "x failed 1/1", "! stale 1/1"))


def test_the_summary_says_what_was_tuned_gained_and_lost(db):
    database = Database.read(every_standing(db).save())
    summary = words(results.summary(database, results.latest_request(database)))
    assert summary["Tuned"] == "4 of 9 cases in 14 trials: sgemm, sgemv, ssyrk"
    assert summary["Gained"] == "1.68x the default on average, 4.00x on sgemm NN 1024x1024x1024"
    assert summary["Failed"] == "strsm LLN 256x256: none of 3 variants worked"
    assert summary["Dropped"].endswith("2 build, 1 launch")
    assert "blas.gemm(a, b)" in summary["Use it"] and "TUITUNE_DB" not in summary["Use it"]


def test_the_line_of_the_best_rate_never_falls():
    lines = [line.plain[8:] for line in plots.best_over_time([(0, 2), (4, 8), (8, 4), (10, 6)], 2, 19, 6)]
    assert lines[:5] == ["    ╭─────●", "    │     •", "    │   •  ", "────╯╌╌╌╌╌╌", " " * 11]


@pytest.mark.parametrize(
    ("seconds", "text"), [(1, "5 s"), (62, "1 min"), (757, "13 min"), (8000, "2 h 10 min")]
)
def test_an_estimate_is_rounded(seconds, text):
    assert formatting.rough_duration(seconds) == text
