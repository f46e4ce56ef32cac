"""How long a workload's calls take, by the times in a database."""

from collections.abc import Iterator

from tuitune.engine.planning.plan import Request
from tuitune.engine.store.database import Database


def workload_times(database: Database, request: Request) -> tuple[float, float] | None:
    """Seconds for all the calls with the defaults, and with the winners.

    Cases that have no time yet are in neither sum: see `untimed_cases`. None if that is all of
    them, or if the request is not for a workload.
    """
    times = list(_case_times(database, request))
    return (sum(before for before, _ in times), sum(after for _, after in times)) if times else None


def untimed_cases(database: Database, request: Request) -> int:
    """How many of the request's cases `workload_times` leaves out."""
    return len(request.cases) - sum(1 for _ in _case_times(database, request))


def _case_times(database: Database, request: Request) -> Iterator[tuple[float, float]]:
    if not all(case.calls for case in request.cases):
        return
    for case in request.cases:
        if not (state := database.cases.get(case.key)):
            continue
        winner, default = state.winner, next(iter(state.trials.values()), None)
        if winner and winner.case.details == case.details:
            yield case.calls * (winner.default_seconds or winner.seconds), case.calls * winner.seconds
        elif default and default.seconds and state.case.details == case.details:
            yield case.calls * default.seconds, case.calls * default.seconds
