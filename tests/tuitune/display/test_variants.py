import pytest

from tests.kernels.known_devices import H100, ZEN_3
from tuitune.display.variants import explained, spread_text, spread_words
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.store.records import Trial
from tuitune.engine.workers.timing import spread_of
from tuitune.kernels.catalog import FAMILIES
from tuitune.kernels.meanings import MEANINGS
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.precision import PRECISIONS


def unexplained(family, names):
    return [f"{family} {name}" for name in names if not MEANINGS.get(family, {}).get(name)]


@pytest.mark.parametrize("device", [H100, ZEN_3], ids=["gpu", "cpu"])
def test_every_parameter_has_a_line(device):
    targets = [Target(device, precision) for precision in PRECISIONS.values()]
    ours = [(one.name, one.choices(target)) for one in FAMILIES for target in targets if one.runs_on(target)]
    clblast = CLBlast(device)
    cases = clblast.cases(BlasScope(precisions=("s",)), 1, None)
    theirs = [space.variant(space.sample[0]) for case in cases for space in clblast.spaces(case)]
    assert ours and theirs
    assert not [name for family, names in ours for name in unexplained(family, names)]
    assert not [row for variant in theirs for row in explained(variant) if not row[1]]


def test_a_parameter_means_what_its_family_makes_of_it():
    [(setting, in_rows)], [(_, in_columns)] = explained("rows lanes=4"), explained("columns lanes=4")
    assert setting == "lanes=4" and "row" in in_rows and "columns" in in_columns
    assert [(label, text.plain) for label, text in explained("kernel rows=2")] == [("rows=2", "")]


def test_a_spread_is_that_of_the_middle_half_of_the_calls():
    times = [0.98, 1.0, 50, 1.02, 0.5]
    trial = Trial(0, "case", "variant", "ok", 1.0, calls=len(times), spread=spread_of(times))
    assert spread_words(trial) == "±2.0% over 5 calls"
    assert spread_words(trial._replace(calls=1, spread=spread_of([1.0]))) == "1 call"
    assert spread_text(trial._replace(spread=0.25)) == "±25%"
    assert spread_words(Trial(0, "case", "variant", "ok", 1.0)) == ""
