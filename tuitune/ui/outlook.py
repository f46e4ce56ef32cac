"""What a selection comes to on a device, and how much of that its database has done."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.planning.plan import Request, Selection
from tuitune.engine.store.database import CaseState
from tuitune.kernels.model.device import Device
from tuitune.ui.tracker import Tracker


class Prospect(NamedTuple):
    """It needs no database."""

    request: Request | None = None
    error: str = ""
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    enclosure: bytes = b""


def prospect_of(selection: Selection, device: Device) -> Prospect:
    """It may take seconds."""
    scope = selection.scope
    try:
        return Prospect(
            selection.request(device), "", scope.facts(device), selection.notes(device), scope.enclosure
        )
    except TuituneError as error:
        return Prospect(error=str(error))


def states_for(request: Request, tracker: Tracker) -> list[CaseState]:
    """As a run would find its cases."""
    standings, states = tracker.standings, []
    for case in request.cases:
        state = tracker.database.cases.get(case.key)
        if not state or not standings or request.rebuild or standings.standing(state) in ("stale", "failed"):
            state = CaseState(case, state.variants if state else 0)
        # A count of variants that the user has named takes up again a case that was left early.
        settles = state.settles if request.may_leave or not request.variants else 0
        states.append(replace(state, variants=state.goal(request.variants), settles=settles))
    return states
