import pytest

from tests.engine.made_up import writer_in
from tests.engine.planted import PlantedKernels, gemv, variant
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.registry import LIBRARIES
from tuitune.engine.store.records import Winner
from tuitune.engine.tuning import winner_check


@pytest.fixture
def check(runs, db, monkeypatch):
    """Makes each planted variant the winner of a case, and returns the verdicts and the database."""
    monkeypatch.setitem(LIBRARIES, "tuitune", "tests.engine.planted:PlantedKernels")
    monkeypatch.setattr(winner_check, "builder_count", lambda _: 2)  # whatever cores this machine has

    def check(*variants, **settings):
        runs.plant(*variants, **settings)
        device, findings = runs.listing.device, []
        with writer_in(db, device) as writer:
            for number in range(len(variants)):
                case = gemv(2 + number)
                writer.write(Winner(0, case, variant(number), 1, 2, PlantedKernels(device).stamp(case), 2))
            winner_check.check(writer, runs.listing, findings.append)
        return [finding.verdict for finding in findings], writer.database

    return check


def test_real_kernels_that_are_wrong_crash_or_are_slow_lose_their_titles(runs, check):
    verdicts, database = check("", "wrong", "wild", "slow")
    assert verdicts == ["confirmed", "wrong", "wrong", "slower"]
    winners = [state.winner and state.winner.variant for state in database.cases.values()]
    assert winners == [variant(0), None, None, variant(0)]
    assert {number for _, action, number in runs.trace if action == "build"} == {0, 1, 2, 3}


def test_the_builder_that_gets_a_devices_only_context_gives_it_back_for_the_check(runs, check):
    """The builders race for it, and the loser leaves its variant to the runner."""
    verdicts, _ = check("slow", "fast", "wrong", one_context=True)
    assert verdicts == ["confirmed", "confirmed", "wrong"]
    assert len({pid for pid, action, _ in runs.trace if action == "build"}) == 1
    runs.watch.update()
    assert runs.notes == []


def test_an_exception_in_our_own_python_costs_no_winner(runs, check):
    with pytest.raises(TuituneError, match=r"internal error .* KeyError"):
        check("", "python_error")
    runs.watch.update()
    states = runs.watch.database.cases.values()
    assert [(state.winner.variant, state.banned) for state in states] == [(variant(0), {}), (variant(1), {})]
