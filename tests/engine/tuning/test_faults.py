"""Variants and devices that really fail, under a real engine."""

import os
import signal
import subprocess
from collections import Counter
from itertools import dropwhile

import psutil
import pytest

from tests.engine.planted import LIMITS, THROTTLE, PlantedKernels, gemv, number_of, variant, wait_for
from tuitune.engine.planning.plan import unfinished
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case, Disqualified, Resized, Started, Trial
from tuitune.engine.store.summary import read_winners
from tuitune.kernels.model.problem import Problem


def events(database, kind):
    return [event for _, event in database.events if isinstance(event, kind)]


def winner(database, case=None):
    return number_of(database.cases[(case or gemv()).key].winner.variant)


def reboot(rig):
    """The engine dies without a word, and the file is as if it had run under another boot id."""
    rig.kill_engine()
    boot = f"boot {rig.path.stat().st_size}"
    records = [
        record._replace(boot=boot) if isinstance(record, Started) and len(record.boot) > 20 else record
        for record in Database(rig.path).catch_up()
    ]
    rig.path.unlink()
    rig.watch.update()
    rig.path.write_bytes(logfile.SIGNATURE + b"".join(map(logfile.frame, records)))
    (rig.home / "trace").unlink()


def test_a_plan_with_a_third_of_its_variants_faulty_ends_with_the_right_winner_and_counts(rig):
    faults = {
        "misspelt": "build",
        "wild": "crash",
        "endless": "timeout",
        "wrong": "wrong",
        "stray": "wrong",
        "misshapen": "launch",
    }
    # The faulty ones would all be faster than the slow ones.
    planted = [trait for fault in faults for trait in ("slow", fault, "slow")]
    planted[11] = "fast"
    rig.plant(*planted)
    database = rig.run(limits=LIMITS._replace(run=2.0), engines=1)

    assert database.progress().percent == 100
    assert database.ended.reason == "complete"
    assert winner(database) == 11
    assert rig.outcomes() == {number: faults.get(trait, "ok") for number, trait in enumerate(planted)}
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
        workers = {pid for pid, *step in rig.trace if step == ["check", planted.index(fault)]}
        assert len(workers) == 2, "it is blamed after a second failure, in another worker"


def test_a_variant_that_crashes_or_stalls_the_compiler_is_blamed_and_never_runs_again(rig):
    rig.plant("fast", "compiler_crash", "fast", "stalls_compiler")
    rig.run(variants=2)
    rig.run(limits=LIMITS._replace(build=1.5))  # or ten times what number 2 takes, from the cache
    assert rig.outcomes() == {0: "ok", 1: "crash", 2: "ok", 3: "timeout"}

    (rig.home / "trace").unlink()
    assert rig.run(rebuild=True).progress().complete
    assert {number for *_, number in rig.trace} == {0, 2}


def test_time_limits_follow_the_measured_speed(rig):
    rig.plant("fast", "fast", seconds_per_flop=0.05 / gemv().flops)
    rig.run(variants=1)
    assert rig.run(limits=LIMITS._replace(run=0.001)).outcomes == {"ok": 2}


def test_neither_a_poisoned_context_nor_a_single_accident_blames_an_innocent_variant(rig):
    rig.plant("slow", "poisons", "slow", "slow fails_once", "slow")
    database = rig.run()
    assert rig.outcomes() == {0: "ok", 1: "launch", 2: "ok", 3: "ok", 4: "ok"}
    assert database.progress().complete


@pytest.mark.parametrize("flaky", [0, 1], ids=["the default", "a challenger"])
def test_a_variant_that_fails_only_in_rematches_is_disqualified(rig, flaky):
    rig.plant(*[("slow", "fast crashes_in_races"), ("slow crashes_in_races", "fast")][1 - flaky])
    database = rig.run()
    assert [number_of(event.variant) for event in events(database, Disqualified)] == [flaky]
    assert winner(database) == 1 - flaky


def test_a_default_that_is_itself_faulty_is_blamed_like_any_variant(rig):
    rig.plant("wild", "fast")
    database = rig.run()
    assert rig.outcomes() == {0: "crash", 1: "ok"}
    assert winner(database) == 1
    assert winner(rig.run(rebuild=True, variants=5)) == 1, "neither the ban nor a spent space holds it up"


def test_a_dead_device_stops_the_run_with_the_reason_and_blames_nobody(rig):
    rig.plant("fast", "waits", "fast")
    rig.start()
    rig.until_checking(1)
    rig.switch("unplugged")
    rig.switch("go")
    database = rig.finish()
    assert database.ended.reason == "fault"
    assert "fallen off the bus" in database.ended.message
    assert sum("trying again in" in note for note in rig.notes) == len(LIMITS.back_off)
    assert set(database.outcomes) == {"ok"}
    assert unfinished(database)

    rig.start(limits=LIMITS._replace(back_off=(0.2,) * 1000))
    rig.until(lambda: any("trying again in 0.2" in note for note in rig.notes))
    rig.switch("unplugged", on=False)
    assert rig.finish().progress().complete
    assert rig.outcomes() == {0: "ok", 1: "ok", 2: "ok"}
    assert "the device works again" in rig.notes


def test_a_device_on_which_nothing_builds_is_reported_within_the_first_few_variants(rig):
    rig.plant(*["misspelt"] * 40)
    database = rig.run(*map(gemv, range(16, 26)))
    assert "no variant builds" in database.ended.message
    assert database.outcomes == {"build": 8}


def test_a_missing_compiler_is_reported_before_any_variant_is_blamed(rig):
    rig.plant("fast", "fast")
    rig.switch("no_compiler")
    database = rig.run()
    assert "no variant builds on this device (the compiler is missing)" in database.ended.message
    assert not database.outcomes


def test_one_family_that_never_builds_does_not_keep_other_routines_from_being_tuned(rig):
    rig.plant("misspelt")
    symv = Case.of(Problem("symv", "s", "L", (16,)))
    rig.start(*map(gemv, range(16, 24)), symv)
    rig.until(lambda: rig.watch.database.ended or rig.watch.database.progress().failed == 8)
    assert rig.watch.database.outcomes["build"] == 8
    assert rig.watch.database.progress().failed == 8, "the eighth failure did not end the run"


def test_a_greedy_variant_is_told_from_a_shape_that_is_too_large(rig):
    rig.plant("fast", "greedy", "fast", largest=32)
    default, named = gemv(64, named=False), gemv(48)
    database = rig.run(default, named)

    assert rig.outcomes(default) == {0: "ok", 1: "launch", 2: "ok"}
    assert database.cases[default.key].winner.case.shape == (32, 32)
    [shrinking] = events(database, Resized)
    assert shrinking.reason.startswith("shrunk to 32x32: CL_INVALID_BUFFER_SIZE")
    refused = database.cases[named.key]
    assert not refused.trials
    assert "too large" in refused.closed.reason
    assert "in one buffer" in refused.closed.reason


def test_a_shape_at_which_the_worker_is_always_killed_shrinks(rig):
    rig.plant("fast", killed_above=32)
    database = rig.run(gemv(64, named=False))
    assert "want of memory" in events(database, Resized)[0].reason
    assert database.outcomes == {"ok": 1}


def test_a_shape_beyond_the_free_memory_is_refused_before_it_is_allocated(rig):
    rig.plant("fast")
    case = gemv(4 * int(psutil.virtual_memory().total ** 0.5))
    assert "of the host's memory" in rig.run(case).cases[case.key].closed.reason


def test_a_default_shape_that_would_be_too_slow_shrinks_without_being_run(rig):
    case = gemv(7200, named=False)
    rig.plant("fast", seconds_per_flop=0.3 / case.flops)
    rig.start(case, limits=LIMITS._replace(slowest_call=0.2))
    assert "a call would take" in rig.until(lambda: events(rig.watch.database, Resized))[0].reason


def test_a_device_with_one_context_is_tuned_by_the_runner_alone(rig):
    rig.plant("fast", "wild", "fast", one_context=True)
    assert rig.run().progress().complete
    assert rig.outcomes() == {0: "ok", 1: "crash", 2: "ok"}


def test_a_worker_that_is_killed_from_outside_again_and_again_blames_no_variant(rig):
    rig.plant("fast", "waits")
    rig.start()
    for count, number in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGKILL), 1):
        rig.until_checking(1, count).send_signal(number)
    rig.switch("go")
    assert rig.finish().outcomes == {"ok": 2}


def test_a_variant_that_took_the_machine_down_twice_is_skipped(rig):
    rig.plant("fast", "waits")
    for interruption in (reboot, lambda rig: rig.kill_engine(), reboot):
        (rig.home / "trace").unlink(missing_ok=True)
        rig.start()
        rig.until_checking(1)
        interruption(rig)
    database = rig.run()
    assert rig.outcomes() == {0: "ok", 1: "crash"}
    assert "machine went down twice" in events(database, Trial)[0].cause


def test_a_reboot_during_a_pause_counts_against_no_variant(rig):
    rig.plant("fast", "waits")
    rig.start()
    rig.until_checking(1)
    rig.command("pause")
    reboot(rig)
    rig.switch("go")
    assert not rig.run().cases[gemv().key].machine_crashes.total()


def test_a_variant_that_takes_the_machine_down_only_in_rematches_is_found(rig):
    rig.plant("slow", "fast waits_in_races")
    for _ in range(3):  # once in the open field, then twice under its own mark
        (rig.home / "racing").unlink(missing_ok=True)
        rig.start()
        rig.until((rig.home / "racing").exists)
        reboot(rig)
    database = rig.run()
    [disqualified] = events(database, Disqualified)
    assert (disqualified.variant, winner(database)) == (variant(1), 0)


def test_rebuilding_keeps_the_old_winner_in_use_until_there_is_a_new_one(rig):
    rig.plant("slow", "fast", "slow")
    assert winner(rig.run()) == 1
    rig.plant("slow", "slow", "fast waits")
    rig.start(rebuild=True)
    rig.until(lambda: len(rig.outcomes()) == 2)
    assert winner(read_winners(rig.path)[0]) == 1
    rig.switch("go")
    rig.finish()
    assert winner(read_winners(rig.path)[0]) == 2


def test_a_winner_that_fails_its_next_trial_is_withdrawn_at_once(rig):
    rig.plant("slow", "fast", "slow")
    rig.run(variants=2)
    rig.plant("slow", "wrong", "slow waits")
    rig.start(rebuild=True)
    rig.until(lambda: 1 in rig.outcomes())
    assert not any(state.winner for state in read_winners(rig.path)[0].cases.values())


def test_a_leaking_worker_is_replaced(rig):
    rig.plant(*["leaks"] * 12)
    database = rig.run(limits=LIMITS._replace(leak=50 * 2**20))
    assert database.outcomes == {"ok": 12}
    trials = Counter(pid for pid, action, _ in rig.trace if action == "check")
    assert len(trials) >= 3


def test_throttling_is_noticed_and_the_trial_is_timed_again(rig):
    rig.plant(*["fast"] * 2000, throttled_until_noticed=str(rig.path))
    rig.start()
    rig.until(lambda: rig.outcomes())
    rig.switch("throttled")

    def trial_after_the_notice():
        records = dropwhile(
            lambda record: "times slower now" not in str(record), Database(rig.path).catch_up()
        )
        return next((record for record in records if isinstance(record, Trial)), None)

    assert wait_for(trial_after_the_notice).seconds < THROTTLE


def test_other_programs_on_the_cores_are_noticed(rig):
    rig.plant(*["fast"] * 2000)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # for the engine and the hog to inherit
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as hog:
        try:
            rig.start()
            rig.until(lambda: rig.notes or rig.watch.state == "idle")
        finally:
            hog.kill()
            os.sched_setaffinity(0, cores)
    assert rig.notes[0] == "other programs are using the cores; timing again"
