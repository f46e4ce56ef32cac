import itertools

import pytest

from tests.engine.own_specs import request_for, write
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.own import space as spaces
from tuitune.engine.libraries.own.cases import details_of
from tuitune.engine.libraries.own.spec import SpecError
from tuitune.engine.libraries.own.tunable import OwnKernel
from tuitune.engine.parameters import parameters_of
from tuitune.engine.planning.plan import plan_records
from tuitune.engine.search.bayesian import propose
from tuitune.engine.store.database import CaseState, Database


def planned(folder, parameters, constraints, more=""):
    changes = ("GROUP = [32, 16, 64]", f"{parameters}\n{more}"), ("", f"constraints = {constraints!r}")
    request = request_for(write(folder, *changes))
    return request, OwnKernel(H100).spaces(request.cases[0])[0]


def test_a_small_space_has_exactly_the_valid_variants_and_is_exhausted(tmp_path):
    choices = {"GROUP": [512, 1024, 2048], "A": [0, 1, 2, 3], "B": [4, 6], "T": ["float", "unsigned int"]}
    constraints = ["B % A == 0", "T == 'float' or A < 2", "sum(one for one in (A, B)) != 7"]
    request, space = planned(tmp_path, "\n".join(f"{k} = {v}" for k, v in choices.items()), constraints)
    valid = [
        {"GROUP": group, "A": a, "B": b, "T": word}
        for group, a, b, word in itertools.product(*choices.values())
        if group <= 1024 and a and b % a == 0 and (word == "float" or a < 2) and a + b != 7
    ]
    times = {}
    while variant := propose([space], times, (), seed=0):
        times[variant] = 1 + len(times) % 3
    assert sorted(map(parameters_of, times), key=str) == sorted(
        (dict(sorted(v.items())) for v in valid), key=str
    )
    assert request.variants == len(valid) and OwnKernel(H100).patience(request.cases[0], len(valid)) == 0


def test_the_few_valid_variants_among_a_billion_are_all_found(tmp_path):
    parameters = "GROUP = [32]\n" + "\n".join(f'P{i} = "range(1, 11)"' for i in range(9))
    _, space = planned(tmp_path, parameters, [f"P{i} < P{i + 1}" for i in range(8)])
    assert space.count == 10


def test_a_huge_space_is_sampled_across_all_its_values(tmp_path):
    parameters = "GROUP = [32]\n" + "\n".join(f'P{i} = "range(1, 11)"' for i in range(12))
    request, space = planned(tmp_path, parameters, ["P0 * P5 % P11 == 0", "P3 + P4 > 3"])
    assert space.count is None and len(space.valid(space.sample)) == spaces.MOST_KEPT
    assert [len(set(column)) for column in space.sample.T[1:]] == [10] * 12
    assert request.variants == 200


def test_an_empty_space_names_the_constraint_that_emptied_it(tmp_path):
    with pytest.raises(
        SpecError, match=r"constraints\[1\]: no variant is left at n=1000 after `GROUP \* A > n`"
    ):
        planned(tmp_path, "GROUP = [8, 16]\nA = [1, 2]", ["A < 3", "GROUP * A > n", "A > 0"])


def test_a_space_beyond_the_device_says_so(tmp_path):
    with pytest.raises(SpecError, match=r"local: .* the device's limit of 1,024 items"):
        planned(tmp_path, "GROUP = [2048, 4096]", [])


def test_a_hopeless_search_for_a_variant_ends_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr(spaces, "_MOST_SECONDS", 0.2)
    parameters = "GROUP = [32]\n" + "\n".join(f'P{i} = "range(1, 21)"' for i in range(12))
    with pytest.raises(SpecError, match=r"constraints\[0\]: no variant was found"):
        planned(tmp_path, parameters, ["+".join(f"P{i}" for i in range(12)) + " < 0"])


@pytest.mark.parametrize(
    ("constraints", "named", "default"),
    [
        ([], "", "A=4 GROUP=32"),
        ([], "[default]\nA = 2", "A=2 GROUP=32"),
        (["A != 4"], "", "A=1 GROUP=32"),
        (["GROUP * A <= 32"], "[default]\nA = 2", "A=2 GROUP=16"),
    ],
)
def test_the_default_is_the_named_values_and_else_nearest_to_the_first(tmp_path, constraints, named, default):
    request, _ = planned(tmp_path, "GROUP = [32, 16, 8]\nA = [4, 1, 2]", constraints, named)
    assert details_of(request.cases[0]).default == f"kernel {default}"


def test_a_named_default_that_breaks_a_constraint_is_refused(tmp_path):
    with pytest.raises(SpecError, match="default: it breaks `A < 2`"):
        planned(tmp_path, "GROUP = [32]\nA = [1, 2]", ["A < 2"], "[default]\nA = 2")


def test_an_edit_that_shrinks_the_space_shrinks_the_plan(tmp_path):
    database, tunable = Database(tmp_path / "unwritten"), OwnKernel(H100)
    before, _ = planned(tmp_path, "GROUP = [32, 16, 8]", [])
    [case] = before.cases
    database.cases[case.key] = CaseState(case, before.variants, tunable.stamp(case))
    after, _ = planned(tmp_path, "GROUP = [32, 16]", [])
    [record] = plan_records(database, after, tunable)
    assert (before.variants, record.variants, record.afresh) == (3, 2, True)
