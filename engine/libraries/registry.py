"""The libraries that can be tuned, and the way from a stored case to its Tunable."""

import pkgutil
from collections.abc import Iterable
from functools import cache, lru_cache

from tuitune.engine.libraries.tunable import OF_ANOTHER_LIBRARY, Description, Tunable
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device

# By the name that `--library` takes. A path is never read from a database.
LIBRARIES = {
    "tuitune": "tuitune.engine.libraries.builtin:BuiltinKernels",
    "clblast": "tuitune.engine.libraries.clblast.tunable:CLBlast",
    "own": "tuitune.engine.libraries.own.tunable:OwnKernel",
}
DEFAULT_LIBRARY = next(iter(LIBRARIES))


def library(name: str) -> type[Tunable]:
    return _resolve(LIBRARIES[name])


def library_of(case: Case) -> type[Tunable] | None:
    """None for a case that this release does not know."""
    kind = library(case.library) if case.library in LIBRARIES else None
    return kind if kind and kind.knows(case) else None


def why_not_imported(case: Case) -> str | None:
    return library(case.library).why_not_imported(case) if case.library in LIBRARIES else OF_ANOTHER_LIBRARY


def load_tunable(path: str, device: Device) -> Tunable:
    return _resolve(path)(device)


def tunable_for(case: Case, device: Device) -> Tunable | None:
    return _tunable(LIBRARIES[case.library], device) if library_of(case) else None


def case_with_key(key: str) -> Case | None:
    return next(filter(None, (library(name).case_with_key(key) for name in LIBRARIES)), None)


def describe(case: Case) -> Description:
    kind = library_of(case)
    return kind.describe(case) if kind else Description(case.key, case.key, size="", short_size="", facts={})


def all_rows() -> list[str]:
    return [row for name in LIBRARIES for row in library(name).rows]


def by_row(states: Iterable[CaseState]) -> dict[str, list[CaseState]]:
    """In the order of the grid."""
    rows: dict[str, list[CaseState]] = {row: [] for row in all_rows()}
    for state in states:
        rows.setdefault(state.case.row, []).append(state)
    return {row: its for row, its in rows.items() if its}


@cache
def _resolve(path: str) -> type[Tunable]:
    kind: type[Tunable] = pkgutil.resolve_name(path)
    return kind


_tunable = lru_cache(maxsize=32)(load_tunable)
