"""What an import adds to a database. Adding a source again adds nothing, and order makes no difference."""

from collections.abc import Iterator

from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.sharing.imports import ImportedCase, ImportedFile
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Record, Seed
from tuitune.kernels.model.variant import family_of


def seed_records(database: Database, source: ImportedFile, tunable: Tunable) -> list[Seed]:
    """For a source of another device model: those of its winners that can run on this one."""
    seeds = {
        Seed(case=entry.offer.case, variant=entry.offer.variant) for entry in source.entries if entry.offer
    }
    return [
        seed
        for seed in sorted(seeds)
        if seed not in database.seeds and tunable.accepts(seed.case, seed.variant)
    ]


def why_unfit(entry: ImportedCase, tunable: Tunable) -> str | None:
    """Two cards of one model can differ in memory, and their drivers in what they allow."""
    offer = entry.offer
    if offer and not tunable.accepts(offer.case, offer.variant):
        return "this device does not accept its variant"
    cases = (entry.case, offer.case) if offer else (entry.case,)
    causes = map(tunable.why_too_large, cases)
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
    case, stamp = state.case, entry.stamp
    is_outdated, kept = tunable.is_outdated(state), tunable.current_families(state)
    if state.stamp != tunable.stamp(case) or entry.variants > state.variants:
        yield tunable.plan(
            case, state, max(1, state.variants, entry.variants), afresh=is_outdated and not kept
        )
    if not stamp or stamp.driver != tunable.device.driver or entry.case.details != case.details:
        return
    current = [trial for trial in entry.trials if tunable.is_current(case, trial.variant, stamp)]
    for trial in current:
        is_new = trial.variant not in state.trials or family_of(trial.variant) not in kept
        if is_new and (trial.seconds or 1) > 0 and tunable.accepts(case, trial.variant):
            yield trial
    is_open = not state.winner and (is_outdated or not state.closed)
    if (closed := entry.closed) and is_open and len(current) == len(entry.trials):
        yield closed
