"""Gives pyclblast the parameters that `tuitune tune --library clblast` found. This module is public."""

import os
import warnings
from typing import Any

from tuitune.engine.libraries.clblast.results import results_of
from tuitune.engine.opencl.describe import describe
from tuitune.engine.store.folder import database_folder, database_path, near_match
from tuitune.engine.store.logfile import UnreadableDatabase
from tuitune.engine.store.summary import read_summary
from tuitune.kernels.clblast import PRECISION_CODES
from tuitune.library import forks, tracing
from tuitune.library.device_calls import DatabaseWarning

__all__ = ["apply"]


def apply(device: Any, db: str | os.PathLike[str] | None = None) -> list[str]:
    """Overrides CLBlast's parameters for a `pyopencl.Device`, for the rest of the process.

    `db` is the databases' folder; by default, the one that `tuitune` uses. Returns the kernels that
    were overridden, such as "sXgemm". A missing or damaged database never stops a program: there
    are fewer then, and damage gives a `tuitune.blas.DatabaseWarning`.
    """
    forks.enter()
    import pyclblast  # only now, so that its absence is reported where it matters

    described = describe(device)
    path = database_path(database_folder(db), described)
    try:
        database, faults = read_summary(path) if path.exists() else (None, [])
    except (UnreadableDatabase, OSError) as error:
        database, faults = None, [str(error)]
    if faults:
        warnings.warn(f"{faults[-1]}; CLBlast may lack some parameters", DatabaseWarning, stacklevel=2)
    is_own = database and database.device and database.device.identity == described.identity
    results = results_of(database) if database and is_own else []
    if not results and tracing.is_logging() and (unused := near_match(path.parent, described)):
        tracing.log(f"CLBlast keeps its stock parameters: {unused}")
    for kernel, precision, parameters, _ in results:
        pyclblast.override_parameters(device, kernel, PRECISION_CODES[precision], parameters)
    return [result.precision + result.kernel for result in results]
