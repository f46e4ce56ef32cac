"""A routine that is only half added must never run, or pass, as another."""

from dataclasses import replace

import numpy as np
import pytest

from tests.engine.made_up import GPU, KERNELS
from tuitune.engine.checking.definitions import DEFINITIONS
from tuitune.engine.checking.edge_cases import edge_calls
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.planning.plan import Selection, plan_records
from tuitune.engine.store.database import Database
from tuitune.kernels.catalog import FAMILIES, Catalog
from tuitune.kernels.level3.core import Core
from tuitune.kernels.model.call import Options, dense_call
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, ROUTINES, Operation
from tuitune.library import blocks
from tuitune.library.dispatch import dispatch

HALF_ADDED = Problem("half_added", "s", "LL", (8, 8))


@pytest.fixture
def half_added(monkeypatch):
    for table in (ROUTINES, ALL_ROUTINES):
        monkeypatch.setitem(table, "half_added", replace(ALL_ROUTINES["symm"], name="half_added"))


def test_a_routine_without_launches_is_refused_by_the_plan_and_by_the_library(half_added, db):
    request = Selection(BlasScope(routines=("half_added",))).request(GPU)
    with pytest.raises(NotImplementedError, match="no family has launches for shalf_added"):
        plan_records(Database(db), request, KERNELS)
    square = np.ones((8, 8), np.float32)
    with pytest.raises(NotImplementedError, match="no family has launches for shalf_added"):
        dispatch(Options("half_added"), square, square, None, 1, 0, None)


def test_a_family_that_only_claims_a_routine_is_refused(half_added, monkeypatch):
    monkeypatch.setattr(Core, "routines", (*Core.routines, "half_added"))
    monkeypatch.setitem(ALL_ROUTINES, "half_added", replace(HALF_ADDED.definition, operation=Operation.SOLVE))
    with pytest.raises(NotImplementedError, match="has no launches for half_added"):
        Catalog(GPU).launches(dense_call(HALF_ADDED), Catalog(GPU).default(HALF_ADDED))


def test_a_routine_without_a_definition_cannot_be_checked(half_added):
    with pytest.raises(NotImplementedError, match="half_added has no definition"):
        edge_calls(HALF_ADDED)


def test_every_routine_has_launches_a_definition_and_a_way_to_be_split():
    launched = {routine for family in FAMILIES for routine in family.routines}
    assert ROUTINES.keys() == launched
    assert ALL_ROUTINES.keys() == DEFINITIONS.keys() == blocks._SPLITTERS.keys()
