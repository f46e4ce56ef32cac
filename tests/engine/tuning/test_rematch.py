import numpy as np
import pytest

from tuitune.engine.tuning.rematch import MOST_RACES, decide, in_doubt


def crowned(gain, noise, rounds):
    """How often the incumbent loses to one of three challengers, the first of them `gain` times as fast."""
    rng, losses = np.random.default_rng(0), 0

    def race():
        times = np.exp(noise * rng.standard_normal((4, rounds)))
        times *= np.where(rng.random((4, rounds)) < 0.05, 3, 1)  # another job takes a turn
        times *= np.linspace(1, 1.05, rounds)  # the device heats up
        times[1] /= gain
        return dict(zip("abcd", times.tolist(), strict=True))

    for _ in range(1000):
        times = race()
        for _ in range(MOST_RACES - 1):
            if rivals := in_doubt(times, default="a"):
                more = race()
                times = {variant: times[variant] + more[variant] for variant in rivals}
        losses += decide(times, default="a") != "a"
    return losses / 1000


@pytest.mark.parametrize("rounds", [7, 20, 105])
def test_noise_seldom_crowns_a_winner(rounds):
    assert crowned(gain=1, noise=0.05, rounds=rounds) < 0.03


@pytest.mark.parametrize(("gain", "noise", "rounds"), [(1.5, 0.05, 7), (1.05, 0.005, 7), (1.02, 0.005, 20)])
def test_a_gain_well_above_the_noise_wins(gain, noise, rounds):
    assert crowned(gain, noise, rounds) > 0.95


def test_a_incumbent_that_has_become_slower_than_the_default_gives_way_to_it():
    assert decide({"incumbent": [2.0] * 7, "default": [1.0] * 7}, "default") == "default"


def test_a_far_faster_challenger_wins_though_stalls_scatter_its_times():
    times = {"default": [30, 31, 45, 33, 60, 32, 30], "quick": [0.1, 4, 0.1, 8, 0.7, 40, 0.12]}
    assert decide(times, "default") == "quick"


def test_a_large_gain_that_noise_hides_is_raced_again_until_it_shows():
    times = {"incumbent": [10, 5, 12, 9, 20, 10, 6], "other": [11] * 7, "rival": [7, 9, 7, 14, 7, 6, 5]}
    assert decide(times, "incumbent") == "incumbent" and in_doubt(times, "incumbent") == [
        "incumbent",
        "rival",
    ]
    pooled = {variant: 6 * times[variant] for variant in ("incumbent", "rival")}
    assert decide(pooled, "incumbent") == "rival" and in_doubt(pooled, "incumbent") == []
    assert in_doubt({"incumbent": [10, 5, 12], "rival": [9.8, 11, 6]}, "incumbent") == []
