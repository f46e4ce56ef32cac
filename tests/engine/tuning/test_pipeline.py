"""When variants are proposed. The builders are made up, and the agenda is real."""

import asyncio

import pytest

from tests.engine.made_up import KERNELS, InstantBuilders, case, journal_in, variants
from tuitune.engine.store.records import Planned, Trial, Winner
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.tuning.pipeline import Pipeline

CASES = [case(f"sgemm NN {n}x512x512") for n in range(500, 508)]


@pytest.fixture
def journal(db):
    with journal_in(db) as journal:
        journal.write(*(Planned(one, 40, KERNELS.stamp(one)) for one in CASES))
        yield journal


def pipeline_on(journal, takes_turns, builders=None):
    builders, database = builders or InstantBuilders(), journal.database
    agenda = Agenda(database, KERNELS, [one.key for one in CASES], 40)
    return Pipeline(agenda, builders, database.cases, takes_turns), builders.built


async def proposals_by_phase(journal, takes_turns):
    """For each of five trials: how many variants were proposed before it, and how many during it."""
    pipeline, built = pipeline_on(journal, takes_turns)
    counts = []
    for _ in range(5):
        before = len(built)
        await pipeline.between_orders()
        between = len(built)
        async with pipeline.next_built() as pending:
            await pipeline.during_an_order()
            journal.write(Trial(0, pending.case.key, pending.variant, "ok", 1.0))
        counts.append((between - before, len(built) - between))
    assert len(set(built)) == len(built), "not even the variant being tried is proposed again"
    return counts


def test_beside_a_gpu_the_search_runs_only_while_the_runner_is_busy_or_has_nothing_to_do(journal):
    assert asyncio.run(proposals_by_phase(journal, takes_turns=False)) == [(10, 0), *[(0, 1)] * 4]


def test_on_a_cpu_nothing_is_proposed_or_built_during_a_trial(journal):
    assert asyncio.run(proposals_by_phase(journal, takes_turns=True)) == [(2, 0), (0, 0)] * 2 + [(2, 0)]


def test_the_rematches_after_a_spent_budget_start_no_builds(journal):
    async def stopped():
        pipeline, built = pipeline_on(journal, takes_turns=False)
        await pipeline.fill()
        await pipeline.stop()
        built.clear()
        await pipeline.during_an_order()
        return built

    assert asyncio.run(stopped()) == []


@pytest.fixture
def veterans(journal):
    """Gives the first case a past, and returns what a rematch would run: holder, default and the best."""
    resumed = CASES[0]
    default, holder, best, slow = variants(resumed)
    seconds = {default: 2.0, holder: 1.5, best: 1.0, slow: 3.0}
    journal.write(*(Trial(0, resumed.key, variant, "ok", taken) for variant, taken in seconds.items()))
    journal.write(Winner(0, resumed, holder, 1.5, 2.0, KERNELS.stamp(resumed), 2))
    return [(resumed.key, variant) for variant in (holder, default, best)]


@pytest.mark.parametrize("takes_turns", [False, True])
def test_a_resumed_cases_contenders_are_built_once_and_again_when_caches_are_emptied(
    journal, veterans, takes_turns
):
    async def old_variants_built():
        pipeline, built = pipeline_on(journal, takes_turns)
        for _ in range(2):
            await pipeline.fill()
            await pipeline.stop()
        return [(key, variant) for key, variant in built if variant in journal.database.cases[key].trials]

    assert asyncio.run(old_variants_built()) == veterans * 2


def test_a_resumed_case_waits_for_its_contenders_while_others_go_ahead(journal, veterans):
    class SlowOnOne(InstantBuilders):
        finish = asyncio.Event()

        async def build(self, case, variant):
            if (case.key, variant) == veterans[0]:
                await self.finish.wait()
            return True

    async def next_cases():
        pipeline, _ = pipeline_on(journal, False, SlowOnOne())
        await pipeline.fill()
        async with pipeline.next_built() as meanwhile:
            SlowOnOne.finish.set()
        await asyncio.wait([one.built for one in pipeline.pending])
        async with pipeline.next_built() as afterwards:
            return meanwhile.case, afterwards.case

    assert asyncio.run(next_cases()) == (CASES[1], CASES[0])
