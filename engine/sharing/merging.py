"""What an import adds to a database. Adding a source again adds nothing, and order makes no difference."""

from collections.abc import Iterator

from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.sharing.imports import ImportedCase, ImportedFile
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Closed, Planned, Record, Seed


def seed_records(database: Database, source: ImportedFile, tunable: Tunable) -> list[Seed]:
    """For a source of another device model: those of its winners that can run on this one."""
    seeds = {Seed(entry.offer.case, entry.offer.variant) for entry in source.entries if entry.offer}
    return [
        seed
        for seed in sorted(seeds)
        if seed not in database.seeds.get(seed.case.problem[:3], ())
        and tunable.accepts(seed.case, seed.variant)
    ]


def why_unfit(entry: ImportedCase, tunable: Tunable) -> str | None:
    """Two cards of one model can differ in memory, and their drivers in what they allow."""
    offer = entry.offer
    if offer and not tunable.accepts(offer.case, offer.variant):
        return "this device does not accept its variant"
    cases = (entry.case, offer.case) if offer else (entry.case,)
    causes = (case.problem.why_too_large(tunable.device) for case in cases)
    return None if entry.closed and not offer else next(filter(None, causes), None)


def merge_records(database: Database, source: ImportedFile, tunable: Tunable) -> list[Record]:
    """For a source of the same model: its plan, its trials, and its winners as offers."""
    records: dict[Record, None] = {}
    for entry in source.entries:
        if why_unfit(entry, tunable):
            continue
        state = database.cases.get(entry.case.key) or CaseState(entry.case)
        if not state.has_own_winner:
            records |= dict.fromkeys(_search_records(state, entry, tunable))
        if entry.offer and entry.offer not in state.offers:
            records[entry.offer] = None
    return list(records)


def _search_records(state: CaseState, entry: ImportedCase, tunable: Tunable) -> Iterator[Record]:
    stamp = tunable.stamp(entry.case)
    is_stale = state.stamp not in (None, stamp)
    if state.stamp != stamp or entry.variants > state.variants:
        yield Planned(state.case, max(1, state.variants, entry.variants), stamp, afresh=is_stale)
    if entry.stamp != stamp or entry.case.shape != state.case.shape:
        return
    for trial in entry.trials:
        is_new = is_stale or trial.variant not in state.trials
        if is_new and (trial.seconds or 1) > 0 and tunable.accepts(state.case, trial.variant):
            yield trial
    if (closed := entry.closed) and not (state.winner or (state.closed and not is_stale)):
        yield Closed(closed.at, state.case.key, closed.verdict, closed.reason)
