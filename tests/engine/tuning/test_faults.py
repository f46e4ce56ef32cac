"""Variants and devices that really fail, under a real engine.

Each kind of fault has one test that always runs. Its further turns are marked as slow.
"""

import os
import signal
import subprocess
from collections import Counter
from itertools import dropwhile

import psutil
import pytest

from tests.engine.planted import LIMITS, THROTTLE, PlantedKernels, gemv, number_of, variant, wait_for
from tuitune.engine.libraries.blas.cases import case_of, details_of
from tuitune.engine.planning.plan import unfinished
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Disqualified, Resized, Started, Trial
from tuitune.engine.store.summary import read_summary
from tuitune.kernels.model.problem import Problem


def events(database, kind):
    return [event for _, event in database.events if isinstance(event, kind)]


def winner(database, case=None):
    return number_of(database.cases[(case or gemv()).key].winner.variant)


def reboot(runs):
    """The engine dies without a word, and the file is as if it had run under another boot id."""
    runs.kill_engine()
    boot = f"boot {runs.path.stat().st_size}"
    records = [
        record._replace(boot=boot) if isinstance(record, Started) and len(record.boot) > 20 else record
        for record in Database(runs.path).catch_up()
    ]
    runs.path.unlink()
    runs.watch.update()
    runs.path.write_bytes(logfile.SIGNATURE + b"".join(map(logfile.frame, records)))
    (runs.home / "trace").unlink()


def test_a_plan_with_a_third_of_its_variants_faulty_ends_with_the_right_winner_and_counts(runs):
    faults = {
        "misspelt": "build",
        "wild": "crash",
        "wrong": "wrong",
        "stray": "wrong",
        "misshapen": "launch",
        "endless": "timeout",  # after the fast one, which makes the time limit short
    }
    # The faulty ones would all be faster than the slow ones.
    planted = [trait for fault in faults for trait in ("slow", fault, "slow")]
    planted[11] = "fast"
    runs.plant(*planted)
    database = runs.run(limits=LIMITS._replace(run=2.0), engines=1)

    assert database.progress().percent == 100
    assert database.ended.reason == "complete"
    assert winner(database) == 11
    assert runs.outcomes() == {number: faults.get(trait, "ok") for number, trait in enumerate(planted)}
    assert database.outcomes == Counter(faults.values()) + Counter(ok=12)

    failures = {
        planted[number_of(e.variant)]: (e, database.log_at(at))
        for at, e in database.events
        if isinstance(e, Trial)
    }
    assert "signal 11" in failures["wild"][0].cause
    assert "no answer within" in failures["endless"][0].cause
    assert failures["misshapen"][0].cause.startswith("CL_INVALID_WORK_GROUP_SIZE: the work-group")
    trial, log = failures["misspelt"]
    [(options, source)] = PlantedKernels(database.device).sources(gemv(), trial.variant)
    assert "planted misspelling" in trial.cause
    assert "planted misspelling" in log
    assert " ".join(options) in log
    assert "#error planted misspelling" in source
    for fault in ("wild", "endless", "wrong"):
        workers = {pid for pid, *step in runs.trace if step == ["check", planted.index(fault)]}
        assert len(workers) == 2, "it is blamed after a second failure, in another worker"


def test_a_variant_that_crashes_or_stalls_the_compiler_is_blamed_and_never_runs_again(runs):
    runs.plant("fast", "compiler_crash", "fast", "stalls_compiler")
    runs.run(variants=2)
    runs.run(limits=LIMITS._replace(build=1.5))  # or ten times what number 2 takes, from the cache
    assert runs.outcomes() == {0: "ok", 1: "crash", 2: "ok", 3: "timeout"}

    (runs.home / "trace").unlink()
    assert runs.run(rebuild=True).progress().complete
    assert {number for *_, number in runs.trace} == {0, 2}


@pytest.mark.slow
def test_time_limits_follow_the_measured_speed(runs):
    runs.plant("fast", "fast", seconds_per_flop=0.05 / gemv().flops)
    runs.run(variants=1)
    assert runs.run(limits=LIMITS._replace(run=0.001)).outcomes == {"ok": 2}


def test_neither_a_poisoned_context_nor_a_single_accident_blames_an_innocent_variant(runs):
    runs.plant("slow", "poisons", "slow", "slow fails_once", "slow")
    database = runs.run()
    assert runs.outcomes() == {0: "ok", 1: "launch", 2: "ok", 3: "ok", 4: "ok"}
    assert database.progress().complete


@pytest.mark.parametrize("flaky", [pytest.param(0, marks=pytest.mark.slow), 1], ids=["default", "challenger"])
def test_a_variant_that_fails_only_in_rematches_is_disqualified(runs, flaky):
    runs.plant(*[("slow", "fast crashes_in_races"), ("slow crashes_in_races", "fast")][1 - flaky])
    database = runs.run()
    assert [number_of(event.variant) for event in events(database, Disqualified)] == [flaky]
    assert winner(database) == 1 - flaky


@pytest.mark.slow
def test_a_default_that_is_itself_faulty_is_blamed_like_any_variant(runs):
    runs.plant("wild", "fast")
    database = runs.run()
    assert runs.outcomes() == {0: "crash", 1: "ok"}
    assert winner(database) == 1
    assert winner(runs.run(rebuild=True, variants=5)) == 1, "neither the ban nor a spent space holds it up"


def test_a_dead_device_stops_the_run_with_the_reason_and_blames_nobody(runs):
    runs.plant("fast", "waits", "fast")
    runs.start()
    runs.until_checking(1)
    runs.switch("unplugged")
    runs.switch("go")
    database = runs.finish()
    assert database.ended.reason == "fault"
    assert "fallen off the bus" in database.ended.message
    assert sum("trying again in" in note for note in runs.notes) == len(LIMITS.back_off)
    assert set(database.outcomes) == {"ok"}
    assert unfinished(database)

    runs.start(limits=LIMITS._replace(back_off=(0.2,) * 1000))
    runs.until(lambda: any("trying again in 0.2" in note for note in runs.notes))
    runs.switch("unplugged", on=False)
    assert runs.finish().progress().complete
    assert runs.outcomes() == {0: "ok", 1: "ok", 2: "ok"}
    assert "the device works again" in runs.notes


@pytest.mark.slow
def test_a_device_on_which_nothing_builds_is_reported_within_the_first_few_variants(runs):
    runs.plant(*["misspelt"] * 40)
    database = runs.run(*map(gemv, range(16, 26)))
    assert "no variant builds" in database.ended.message
    assert database.outcomes == {"build": 8}


def test_a_missing_compiler_is_reported_before_any_variant_is_blamed(runs):
    runs.plant("fast", "fast")
    runs.switch("no_compiler")
    database = runs.run()
    assert "no variant builds on this device (the compiler is missing)" in database.ended.message
    assert not database.outcomes


@pytest.mark.slow
def test_one_family_that_never_builds_does_not_keep_other_routines_from_being_tuned(runs):
    runs.plant("misspelt")
    symv = case_of(Problem("symv", "s", "L", (16,)))
    runs.start(*map(gemv, range(16, 24)), symv)
    runs.until(lambda: runs.watch.database.ended or runs.watch.database.progress().failed == 8)
    assert runs.watch.database.outcomes["build"] == 8
    assert runs.watch.database.progress().failed == 8, "the eighth failure did not end the run"


def test_a_greedy_variant_is_told_from_a_shape_that_is_too_large(runs):
    runs.plant("fast", "greedy", "fast", largest=32)
    default, named = gemv(64, named=False), gemv(48)
    database = runs.run(default, named)

    assert runs.outcomes(default) == {0: "ok", 1: "launch", 2: "ok"}
    assert details_of(database.cases[default.key].winner.case).shape == (32, 32)
    [shrinking] = events(database, Resized)
    assert shrinking.reason.startswith("shrunk to 32x32: CL_INVALID_BUFFER_SIZE")
    refused = database.cases[named.key]
    assert not refused.trials
    assert "too large" in refused.closed.reason
    assert "in one buffer" in refused.closed.reason


@pytest.mark.slow
def test_a_shape_at_which_the_worker_is_always_killed_shrinks(runs):
    runs.plant("fast", killed_above=32)
    database = runs.run(gemv(64, named=False))
    assert "want of memory" in events(database, Resized)[0].reason
    assert database.outcomes == {"ok": 1}


@pytest.mark.slow
def test_a_shape_beyond_the_free_memory_is_refused_before_it_is_allocated(runs):
    runs.plant("fast")
    case = gemv(4 * int(psutil.virtual_memory().total ** 0.5))
    assert "of the host's memory" in runs.run(case).cases[case.key].closed.reason


@pytest.mark.slow
def test_a_default_shape_that_would_be_too_slow_shrinks_without_being_run(runs):
    case = gemv(7200, named=False)
    runs.plant("fast", seconds_per_flop=0.3 / case.flops)
    runs.start(case, limits=LIMITS._replace(slowest_call=0.2))
    assert "a call would take" in runs.until(lambda: events(runs.watch.database, Resized))[0].reason


def test_a_device_with_one_context_is_tuned_by_the_runner_alone(runs):
    runs.plant("fast", "wild", "fast", one_context=True)
    assert runs.run().progress().complete
    assert runs.outcomes() == {0: "ok", 1: "crash", 2: "ok"}


def test_a_worker_that_is_killed_from_outside_again_and_again_blames_no_variant(runs):
    runs.plant("fast", "waits")
    runs.start()
    for count, number in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGKILL), 1):
        runs.until_checking(1, count).send_signal(number)
    runs.switch("go")
    assert runs.finish().outcomes == {"ok": 2}


def test_a_variant_that_took_the_machine_down_twice_is_skipped(runs):
    runs.plant("fast", "waits")
    for interruption in (reboot, lambda runs: runs.kill_engine(), reboot):
        (runs.home / "trace").unlink(missing_ok=True)
        runs.start()
        runs.until_checking(1)
        interruption(runs)
    database = runs.run()
    assert runs.outcomes() == {0: "ok", 1: "crash"}
    assert "machine went down twice" in events(database, Trial)[0].cause


@pytest.mark.slow
def test_a_reboot_during_a_pause_counts_against_no_variant(runs):
    runs.plant("fast", "waits")
    runs.start()
    runs.until_checking(1)
    runs.command("pause")
    reboot(runs)
    runs.switch("go")
    assert not runs.run().cases[gemv().key].machine_crashes.total()


@pytest.mark.slow
def test_a_variant_that_takes_the_machine_down_only_in_rematches_is_found(runs):
    runs.plant("slow", "fast waits_in_races")
    for _ in range(3):  # once in the open field, then twice under its own mark
        (runs.home / "racing").unlink(missing_ok=True)
        runs.start()
        runs.until((runs.home / "racing").exists)
        reboot(runs)
    database = runs.run()
    [disqualified] = events(database, Disqualified)
    assert (disqualified.variant, winner(database)) == (variant(1), 0)


@pytest.mark.slow
def test_rebuilding_keeps_the_old_winner_in_use_until_there_is_a_new_one(runs):
    runs.plant("slow", "fast", "slow")
    assert winner(runs.run()) == 1
    runs.plant("slow", "slow", "fast waits")
    runs.start(rebuild=True)
    runs.until(lambda: len(runs.outcomes()) == 2)
    assert winner(read_summary(runs.path)[0]) == 1
    runs.switch("go")
    runs.finish()
    assert winner(read_summary(runs.path)[0]) == 2


@pytest.mark.slow
def test_a_winner_that_fails_its_next_trial_is_withdrawn_at_once(runs):
    runs.plant("slow", "fast", "slow")
    runs.run(variants=2)
    runs.plant("slow", "wrong", "slow waits")
    runs.start(rebuild=True)
    runs.until(lambda: 1 in runs.outcomes())
    assert not any(state.winner for state in read_summary(runs.path)[0].cases.values())


def test_a_leaking_worker_is_replaced(runs):
    runs.plant(*["leaks"] * 7)
    database = runs.run(limits=LIMITS._replace(leak=24 * 2**20))
    assert database.outcomes == {"ok": 7}
    trials = Counter(pid for pid, action, _ in runs.trace if action == "check")
    assert len(trials) >= 3


def test_throttling_is_noticed_and_the_trial_is_timed_again(runs):
    runs.plant(*["fast"] * 2000, throttled_until_noticed=str(runs.path))
    runs.start()
    runs.until(lambda: runs.outcomes())
    runs.switch("throttled")

    def trial_after_the_notice():
        records = dropwhile(
            lambda record: "times slower now" not in str(record), Database(runs.path).catch_up()
        )
        return next((record for record in records if isinstance(record, Trial)), None)

    assert wait_for(trial_after_the_notice).seconds < THROTTLE


def test_other_programs_on_the_cores_are_noticed(runs):
    runs.plant(*["fast"] * 2000)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # for the engine and the hog to inherit
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as hog:
        try:
            runs.start()
            runs.until(lambda: runs.notes or runs.watch.state == "idle")
        finally:
            hog.kill()
            os.sched_setaffinity(0, cores)
    assert runs.notes[0].startswith("other programs are using the cores: ")
    assert f"sh (process {hog.pid})" in runs.notes[0]
