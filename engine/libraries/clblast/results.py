"""The winners that programs are to get, from a database."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuitune.engine.libraries.clblast import overrides
from tuitune.engine.libraries.clblast.mixes import LIBRARY
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.libraries.registry import tunable_for
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Winner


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
        if tunable and tunable.accepts(case, winner.variant) and case.given == database.winners_after(case):
            own = overrides.override(case.row, winner.variant, case, device)
            results += [Result(kernel, case.column, values, winner) for kernel, values in own.items()]
    return results


def caveats(database: Database, results: Sequence[Result]) -> Iterator[str]:
    """What a user should know before shipping them."""
    assert database.device
    tunable = CLBlast(database.device)
    if not tunable.why_missing() and any(
        not tunable.is_current(one.winner.case, one.winner.variant, one.winner.stamp) for one in results
    ):
        yield "some results are for another build of CLBlast or another driver; tune again to renew them"
    for state in database.cases.values():
        if state.case.after and not state.is_settled() and any(database.winners_after(state.case)):
            yield f"{state.case.key} is not tuned to the end, so the GEMM kernels were not timed together"
