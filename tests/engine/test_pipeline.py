"""When variants are proposed. The builders are made up, and the agenda is real."""

import asyncio

import pytest

from tests.engine.made_up import KERNELS, case, journal_in
from tuitune.engine.agenda import Agenda
from tuitune.engine.pipeline import Pipeline
from tuitune.engine.records import Planned, Trial

CASES = [case(f"sgemm NN {n}x512x512") for n in range(500, 508)]


class InstantBuilders:
    count = 2

    def __init__(self):
        self.built = []

    async def build(self, order):
        self.built.append((order.case.key, *order.variants))
        return True

    async def stop(self):
        self.built.clear()


@pytest.fixture
def journal(db):
    with journal_in(db) as journal:
        journal.write(*(Planned(one, 40, KERNELS.stamp(one)) for one in CASES))
        yield journal


def pipeline_on(journal, takes_turns):
    builders, database = InstantBuilders(), journal.database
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
        await pipeline.during_an_order()
        return built

    assert asyncio.run(stopped()) == []
