import pytest

from tests.engine.made_up import journal_in
from tests.engine.planted import PlantedKernels, gemv, variant
from tuitune.engine.records import Winner
from tuitune.engine.tunable import LIBRARIES
from tuitune.engine.winner_check import check


@pytest.mark.parametrize("one_context", [False, True])
def test_real_kernels_that_are_wrong_crash_or_are_slow_lose_their_titles(rig, db, monkeypatch, one_context):
    monkeypatch.setitem(LIBRARIES, "tuitune", "tests.engine.planted:PlantedKernels")
    rig.plant("", "wrong", "wild", "slow", one_context=one_context)
    device, findings = rig.listing.device, []
    with journal_in(db, device) as journal:
        for number in range(4):
            case = gemv(2 + number)
            journal.write(Winner(0, case, variant(number), 1, 2, PlantedKernels(device).stamp(case), 2))
        check(journal, rig.listing, findings.append)
    assert [finding.verdict for finding in findings] == ["confirmed", "wrong", "wrong", "slower"]
    winners = [state.winner and state.winner.variant for state in journal.database.cases.values()]
    assert winners == [variant(0), None, None, variant(0)]
    assert {number for _, action, number in rig.trace if action == "build"} == {0, 1, 2, 3}
