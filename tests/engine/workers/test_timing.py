"""How long a trial is timed for, and on what scale. The times are made up."""

from collections import Counter
from statistics import median

import pytest

from tests.engine.made_up import case
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.workers.messages import Baseline, Order
from tuitune.engine.workers.timing import time_one


class Clock:
    def __init__(self, **seconds):
        self.seconds, self.calls = seconds, Counter()

    def time(self, case, variant):
        self.calls[variant] += 1
        return self.seconds[variant]


def trial(clock, first, **options):
    return median(time_one(clock, Order("trial", case(), ("new",), **options), first)[0])


@pytest.mark.parametrize("pace", [0.7, 1, 2])
def test_a_short_call_gets_the_same_time_whatever_the_hosts_pace(pace):
    clock = Clock(default=30e-6 * pace, new=27e-6 * pace)
    seconds = trial(clock, 50e-6, best=30e-6, baseline=Baseline("default", 30e-6))
    assert seconds == pytest.approx(27e-6)
    assert clock.calls["new"] == clock.calls["default"] > 20


def test_a_short_clear_loser_is_dropped_after_three_calls():
    clock = Clock(new=100e-6)
    assert trial(clock, 100e-6, best=30e-6) == 100e-6
    assert clock.calls["new"] == 3


def test_a_long_clear_loser_is_dropped_after_its_check():
    clock = Clock(new=0.5)
    assert trial(clock, 0.5, best=0.1) == 0.5
    assert not clock.calls


@pytest.mark.parametrize("baseline", [None, Baseline("default", 30e-6)])
def test_a_stall_in_the_first_call_does_not_condemn_a_fast_variant(baseline):
    clock = Clock(default=30e-6, new=20e-6)
    assert trial(clock, 0.005, best=30e-6, baseline=baseline) == pytest.approx(20e-6)


def test_stalls_in_most_of_the_defaults_calls_do_not_flatter_a_variant():
    class Stalling(Clock):
        def time(self, case, variant):
            seconds = super().time(case, variant)
            return 3 * seconds if variant == "default" and self.calls[variant] != 2 else seconds

    clock = Stalling(default=900e-6, new=900e-6)
    assert trial(clock, 900e-6, baseline=Baseline("default", 900e-6)) == pytest.approx(900e-6)


@pytest.mark.parametrize("seconds", [0, -1e-6, float("nan")])
def test_a_time_that_no_call_can_take_is_refused_and_never_wins(seconds):
    with pytest.raises(Failure, match="cannot be right") as refusal:
        trial(Clock(new=seconds), seconds, best=30e-6)
    assert refusal.value.outcome == "wrong"
