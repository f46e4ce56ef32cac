"""When variants are proposed. The builders are made up, and the agenda is real."""

import asyncio

import pytest

from tests.engine.made_up import KERNELS, InstantBuilders, case, variants, writer_in
from tuitune.engine.store.records import Planned, Trial, Winner
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.tuning.pipeline import Pipeline

CASES = [case(f"sgemm NN {n}x512x512") for n in range(500, 508)]


@pytest.fixture
def writer(db):
    with writer_in(db) as writer:
        writer.write(*(Planned(one, 40, KERNELS.stamp(one)) for one in CASES))
        yield writer


def pipeline_on(writer, takes_turns, builders=None):
    builders, database = builders or InstantBuilders(), writer.database
    agenda = Agenda(database, KERNELS, [one.key for one in CASES], 40)
    return Pipeline(agenda, builders, database.cases, takes_turns), builders.built


async def proposals_by_phase(writer, takes_turns):
    """For each of five trials: how many variants were proposed before it, and how many during it."""
    pipeline, built = pipeline_on(writer, takes_turns)
    counts = []
    for _ in range(5):
        before = len(built)
        await pipeline.between_orders()
        between = len(built)
        async with pipeline.next_built() as pending:
            await pipeline.during_an_order()
            writer.write(Trial(0, pending.case.key, pending.variant, "ok", 1.0))
        counts.append((between - before, len(built) - between))
    assert len(set(built)) == len(built), "not even the variant being tried is proposed again"
    return counts


def test_beside_a_gpu_the_search_runs_only_while_the_runner_is_busy_or_has_nothing_to_do(writer):
    assert asyncio.run(proposals_by_phase(writer, takes_turns=False)) == [(10, 0), *[(0, 1)] * 4]


def test_on_a_cpu_nothing_is_proposed_or_built_during_a_trial(writer):
    assert asyncio.run(proposals_by_phase(writer, takes_turns=True)) == [(2, 0), (0, 0)] * 2 + [(2, 0)]


def test_the_rematches_after_a_spent_budget_start_no_builds(writer):
    async def stopped():
        pipeline, built = pipeline_on(writer, takes_turns=False)
        await pipeline.fill()
        await pipeline.stop()
        built.clear()
        await pipeline.during_an_order()
        return built

    assert asyncio.run(stopped()) == []


@pytest.fixture
def contender_builds(writer):
    """Gives the first case a past, and returns what a rematch would run: incumbent, default and the best."""
    resumed = CASES[0]
    default, incumbent, best, slow = variants(resumed)
    seconds = {default: 2.0, incumbent: 1.5, best: 1.0, slow: 3.0}
    writer.write(*(Trial(0, resumed.key, variant, "ok", taken) for variant, taken in seconds.items()))
    writer.write(Winner(0, resumed, incumbent, 1.5, 2.0, KERNELS.stamp(resumed), 2))
    return [(resumed.key, variant) for variant in (incumbent, default, best)]


@pytest.mark.parametrize("takes_turns", [False, True])
def test_a_resumed_cases_contenders_are_built_once_and_again_when_caches_are_emptied(
    writer, contender_builds, takes_turns
):
    async def old_variants_built():
        pipeline, built = pipeline_on(writer, takes_turns)
        for _ in range(2):
            await pipeline.fill()
            await pipeline.stop()
        return [(key, variant) for key, variant in built if variant in writer.database.cases[key].trials]

    assert asyncio.run(old_variants_built()) == contender_builds * 2


def test_a_resumed_case_waits_for_its_contenders_while_others_go_ahead(writer, contender_builds):
    class SlowOnOne(InstantBuilders):
        finish = asyncio.Event()

        async def build(self, case, variant):
            if (case.key, variant) == contender_builds[0]:
                await self.finish.wait()
            return True

    async def next_cases():
        pipeline, _ = pipeline_on(writer, False, SlowOnOne())
        await pipeline.fill()
        async with pipeline.next_built() as meanwhile:
            SlowOnOne.finish.set()
        await asyncio.wait([one.built for one in pipeline.pending])
        async with pipeline.next_built() as afterwards:
            return meanwhile.case, afterwards.case

    assert asyncio.run(next_cases()) == (CASES[1], CASES[0])
