"""The requests that the inspector makes for parts of a database."""

from tuitune.display.grid import Place, library_with
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.registry import library
from tuitune.engine.planning.plan import Request, Selection, one_library
from tuitune.kernels.model.device import Device
from tuitune.ui.tracker import Tracker


def for_missing(tracker: Tracker, row: str) -> Request:
    """The unfinished, stale and failed cases. A run is for one library, so that of the row goes first."""
    standings, database, first = tracker.standings, tracker.database, library_with(row)
    states = [
        state
        for state in database.cases.values()
        if standings and standings.standing(state) not in ("done", "unsupported")
    ]
    states.sort(key=lambda state: state.case.library != first)
    store_kernels = bool(database.started and database.started.store_kernels)
    return Request(one_library(database, states), store_kernels=store_kernels, may_leave=True)


def for_new_cell(selection: Selection, device: Device, place: Place) -> Request:
    """With the selection's effort and sizes. Raises TuituneError."""
    row, name = place[0], library_with(place[0])
    scope = library(name).scope_of_cell(selection.scope, *place)
    request = selection._replace(library=name, scope=scope).request(device)
    if not (cases := tuple(case for case in request.cases if case.row == row)):
        raise TuituneError(f"None of the plan's sizes runs {row}; change them on screen 2.")
    return request._replace(cases=cases)
