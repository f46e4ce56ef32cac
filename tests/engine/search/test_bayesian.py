import math
from statistics import mean

import numpy as np
import pytest

from tuitune.engine.search.bayesian import propose
from tuitune.engine.search.space import Space
from tuitune.kernels.model.variant import Variant

SIZES = (1, 2, 4, 8, 16, 32, 64)


def grid(family="grid", dimensions=5):
    return Space(family, dict.fromkeys("abcdefghijkl"[:dimensions], SIZES), lambda v: v["a"] * v["b"] <= 512)


def bowl(variant):
    """Least, at 1, for a=32 and 4 everywhere else. Every variant with c=64 fails."""
    v = Variant.parse(variant).parameters
    return (
        None
        if v["c"] == 64
        else 1 + sum(math.log2(x / (32 if k == "a" else 4)) ** 2 for k, x in v.items()) / 8
    )


def search(spaces, cost, count, seed=0):
    times = {}
    while len(times) < count and (variant := propose(spaces, times, [], seed)):
        assert variant not in times
        times[variant] = cost(variant)
    return times


def best(times):
    return min(filter(None, times))


def test_it_does_far_better_than_chance():
    space = grid()
    guided = mean(best(search([space], bowl, 40, seed).values()) for seed in range(4))
    draws = np.random.default_rng(0).choice(space.sample, (50, 40))
    by_chance = mean(best(bowl(space.variant(point)) for point in draw) for draw in draws)
    assert guided - 1 < (by_chance - 1) / 3


def test_it_tries_every_valid_variant_once_and_then_says_so():
    space = Space("tiny", {"a": SIZES, "b": SIZES, "c": (1,)}, lambda v: v["a"] * v["b"] <= 16)
    tried = [Variant.parse(variant).parameters for variant in search([space], bowl, 100)]
    assert sorted((v["a"], v["b"]) for v in tried) == [(a, b) for a in SIZES for b in SIZES if a * b <= 16]


def test_a_proposal_follows_from_the_trials_alone():
    whole = list(search([grid()], bowl, 15).items())
    assert propose([grid()], dict(whole[:14]), [], 0) == whole[14][0]


def test_variants_under_way_are_not_proposed_again():
    space, pending = grid(), []
    times = search([space], bowl, 10)
    for _ in range(12):
        pending.append(propose([space], times, pending, 0))
    assert len({*pending, *times}) == 22


def test_a_space_too_large_to_list_is_searched_too():
    times = search([grid(dimensions=12)], bowl, 60)
    assert best(times.values()) < best(list(times.values())[:6]) - 1


def test_the_faster_family_gets_most_of_the_trials():
    times = search([grid("slow"), grid("fast")], lambda v: (bowl(v) or 9) * (3 if "slow" in v else 1), 40)
    assert sum("fast" in variant for variant in times) >= 30


def test_how_widely_the_times_are_spread_makes_no_difference():
    def stretched(variant):
        return (time := bowl(variant)) and time**4 / 1000

    assert list(search([grid()], stretched, 25)) == list(search([grid()], bowl, 25))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("time", [None, 1.0])
def test_it_goes_on_when_every_trial_turns_out_the_same(time):
    assert len(search([grid()], lambda _: time, 12)) == 12


@pytest.mark.filterwarnings("error")
def test_a_space_too_sparse_to_sample_is_searched_from_the_variants_that_are_known():
    names = "abcdefghijkl"
    space = Space("sparse", dict.fromkeys(names, SIZES), lambda v: sum(v[name] > 1 for name in names) <= 1)
    known = {space.variant([index, *[0] * 11]): 1.0 + index for index in range(3)}
    assert not len(space.sample)
    assert propose([space], known, [], 0) not in {None, *known}


def test_it_learns_that_powers_of_two_are_fast_where_their_neighbours_are_not():
    space = Space("comb", dict.fromkeys("abc", range(16, 272, 16)), lambda v: True)

    def comb(variant):
        return math.prod(
            1 if size.bit_count() == 1 else 2 for size in Variant.parse(variant).parameters.values()
        )

    times = [time for seed in range(3) for time in list(search([space], comb, 40, seed).values())[20:]]
    assert times.count(1) > len(times) / 3  # by chance, 3% are
