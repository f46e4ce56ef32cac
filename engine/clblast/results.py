"""The winners that programs are to get, from a database."""

from typing import NamedTuple

from tuitune.engine.clblast import overrides
from tuitune.engine.clblast.mixes import LIBRARY
from tuitune.engine.database import Database
from tuitune.engine.plan import winners_after
from tuitune.engine.records import Winner
from tuitune.engine.tunable import tunable_for


class Result(NamedTuple):
    kernel: str
    precision: str
    parameters: dict[str, int]
    winner: Winner


def results_of(database: Database) -> list[Result]:
    """A kernel whose stock parameters have won has none, and nor has a switch that was set for
    other winners than today's."""
    results = []
    for state in database.cases.values():
        winner, device = state.winner, database.device
        if not (winner and device and (case := winner.case).library == LIBRARY):
            continue
        tunable = tunable_for(case, device)
        if tunable and tunable.accepts(case, winner.variant) and case.given == winners_after(database, case):
            own = overrides.override(case.routine, winner.variant, case, device)
            results += [Result(kernel, case.precision, values, winner) for kernel, values in own.items()]
    return results
