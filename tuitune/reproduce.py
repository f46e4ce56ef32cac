"""What a saved reproducer calls. This module is public, since those scripts outlive a release."""

import pkgutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuitune.engine import codec
from tuitune.engine.libraries.registry import tunable_for
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.describe import all_devices, listing
from tuitune.engine.store.records import Case
from tuitune.kernels.history import upgraded
from tuitune.library import forks

__all__ = ["run_variant"]


def run_variant(device: Any, case: Mapping[str, Any], variant: str) -> float:
    """Builds, runs and checks a variant on a `pyopencl.Device`, in this process, as a trial does.

    `case` is a map as docs/database.md gives it. Returns the seconds of one call, or raises
    RuntimeError with the outcome, the cause and the log.
    """
    forks.enter()
    found = next(listing(identifier, one) for identifier, one in all_devices() if one == device)
    stored, variant = codec.from_plain(Case, dict(case)), upgraded(variant)
    tunable = tunable_for(stored, found.device)
    if not tunable or not tunable.accepts(stored, variant):
        raise RuntimeError(f"this release of tuitune does not run `{variant}` on {stored.key} on this device")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            bench = pkgutil.resolve_name(tunable.bench)(found, Path(scratch))
            bench.prepare(stored)
            bench.load(stored, variant)
            return float(bench.check(stored, variant))
        except Failure as failure:
            raise RuntimeError(f"{failure.outcome}: {failure.cause}\n{failure.log}") from None
