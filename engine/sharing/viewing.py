"""Reads an export or a database in order to look at its winners. Nothing is checked on a device."""

from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.registry import case_with_key
from tuitune.engine.sharing.clblas_kdb import is_kdb
from tuitune.engine.sharing.imports import ImportedFile, read_import_file
from tuitune.engine.store import logfile
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.folder import SUFFIX, databases_in
from tuitune.engine.store.records import Winner


def may_be_export(path: Path) -> bool:
    """Whatever is neither a database, whole or damaged, nor an old .kdb file."""
    if path.suffix == SUFFIX or not path.is_file() or is_kdb(path):
        return False
    try:
        with path.open("rb") as file:
            return file.read(8) != logfile.SIGNATURE[:8]
    except OSError:
        return False


def read_export(path: Path) -> list[Database]:
    """One for each of its devices. Each has only settled cases, with their winners."""
    return list(map(_as_database, read_import_file(path)))


def read_results(path: Path) -> list[Database]:
    """From an export, a database, or a folder of databases."""
    if is_kdb(path):
        raise TuituneError(f"{path} is for clBLAS's kernels, and has no rates; name a database or an export")
    if may_be_export(path):
        return read_export(path)
    if not (paths := databases_in(path) if path.is_dir() else [path]):
        raise TuituneError(f"there is no database in {path}; name a database, an export or another folder")
    return [Database.read(one, case_with_key) for one in paths]


def _as_database(source: ImportedFile) -> Database:
    database = Database(source.path, case_with_key)
    database.device = source.device
    for offer in filter(None, (entry.offer for entry in source.entries)):
        winner = Winner(at=0, default_seconds=None, **offer._asdict())
        database.cases[offer.case.key] = CaseState(offer.case, offer.trials, winner=winner, exhausted=True)
    return database
