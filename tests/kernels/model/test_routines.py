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
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES, Operand, Option, Structure
from tuitune.library import blocks
from tuitune.library.dispatch import dispatch
from tuitune.library.signature import Options

SYMM = Problem("symm", "s", "LL", (8, 8))


@pytest.fixture
def symm(monkeypatch):
    changes = {"a": Operand("a", Structure.SYMMETRIC), "options": (Option.SIDE, Option.TRIANGLE)}
    monkeypatch.setitem(ROUTINES, "symm", replace(ROUTINES["trmm"], name="symm", **changes))


def test_a_routine_without_launches_is_refused_by_the_plan_and_by_the_library(symm, db):
    request = Selection(BlasScope(routines=("symm",))).request(GPU)
    with pytest.raises(NotImplementedError, match="no family has launches for ssymm"):
        plan_records(Database(db), request, KERNELS)
    square = np.ones((8, 8), np.float32)
    with pytest.raises(NotImplementedError, match="no family has launches for ssymm"):
        dispatch(Options("symm"), square, square, None, 1, 0, None)


def test_a_family_that_only_claims_a_routine_is_refused(symm, monkeypatch):
    monkeypatch.setattr(Core, "routines", (*Core.routines, "symm"))
    with pytest.raises(NotImplementedError, match="has no launches for symm"):
        Catalog(GPU).launches(dense_call(SYMM), Catalog(GPU).default(SYMM))


def test_a_routine_without_a_definition_cannot_be_checked(symm):
    with pytest.raises(NotImplementedError, match="symm has no definition"):
        edge_calls(SYMM)


def test_every_routine_has_launches_a_definition_and_a_way_to_be_split():
    launched = {routine for family in FAMILIES for routine in family.routines}
    assert ROUTINES.keys() == launched == DEFINITIONS.keys() == blocks._SPLITTERS.keys()
