"""How fast a host library and the device are at a routine: measured once on a machine, and kept."""

import contextlib
import hashlib
import json
import os
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.drivers import driver_files
from tuitune.engine.host.resources import BLAS_SPIN_SECONDS, usable_cores
from tuitune.library import tracing
from tuitune.native.compiling import kept_folders
from tuitune.native.interfaces import ROUTINES
from tuitune.native.line import Refused
from tuitune.native.wire import HostLibrary, Kind, Rates, Timing

_SIZES = {2: (1024, 2048, 4096), 3: (256, 512, 1024, 2048, 4096)}  # by level
_LONG_ENOUGH = 0.05  # seconds on either side, after which no larger size is timed
_CROWDING_SECONDS = 0.02  # the copies and the next host call wait a few time slices for their cores
_KEPT_SECONDS = 30 * 24 * 3600
_VARIABLES = (
    "TUITUNE_DEVICE",
    "TUITUNE_SPLIT",
    "OMP_NUM_THREADS",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
)
_Timer = Callable[[Kind, int], Timing]


def rates_for(library: HostLibrary, time_size: _Timer, device_name: Callable[[], str]) -> Rates:
    """The device is looked for only if the rates are unknown: they may well say that it is not needed."""
    routine = ROUTINES[library.shape.routine]
    name = library.shape.precision.decode() + routine.name
    path = _path_for(name, library)
    timings = _read(path)
    if not timings or _was_disturbed(timings[0], time_size(Kind.TIME_HOST, _SIZES[routine.level][0])):
        device = device_name()
        tracing.log(f"timing {name} in {os.fsdecode(library.path)} and on {device}")
        timings = _measure(_SIZES[routine.level], time_size)
        if not timings:
            raise TuituneError(f"{name} could not be timed on {device}")
        _write(path, timings, {"routine": name, "library": os.fsdecode(library.path), "device": device})
    times = ", ".join(
        f"{size}: {one.host * 1e3:.3g} and {one.device * 1e3:.3g}"
        for size, one in zip(_SIZES[routine.level], timings, strict=False)
    )
    tracing.log(f"{name}: milliseconds on the host and on the device at size {times}; file {path}")
    return fitted(timings, library.threads)


def fitted(timings: Sequence[Timing], threads: int = 0) -> Rates:
    """In favour of the host, which gets its best rate at every size. Its `threads` are 0 if unknown."""
    per_flop = timings[-1].kernels / timings[-1].flops
    return Rates(
        host_per_flop=min(one.host / one.flops for one in timings),
        per_flop=per_flop,
        spinning=BLAS_SPIN_SECONDS,
        crowding=0 if threads == 1 else _CROWDING_SECONDS,
        sizes=len(timings),
        bytes=tuple(one.bytes for one in timings),
        overhead=tuple(max(one.device - one.flops * per_flop, 0) for one in timings),
    )


def _was_disturbed(kept: Timing, present: Timing) -> bool:
    """Rates from a moment when the cores were busy would send the device calls that it makes slower."""
    return bool(kept.host > 2 * present.host)


def _measure(sizes: Sequence[int], time_size: _Timer) -> list[Timing]:
    timings: list[Timing] = []
    with contextlib.suppress(Refused):  # too large for the memory, say
        for size in sizes:
            time.sleep(BLAS_SPIN_SECONDS)  # or the threads that copy would wait for cores
            timings.append(last := time_size(Kind.TIME, size))
            if max(last.host, last.device) > _LONG_ENOUGH:
                break
    return timings


def _path_for(name: str, library: HostLibrary) -> Path | None:
    changed = Path(os.fsdecode(library.path)).stat().st_mtime if library.path else 0
    machine = socket.gethostname(), usable_cores(), driver_files(), [*map(os.environ.get, _VARIABLES)]
    digest = hashlib.sha256(repr((machine, library.path, changed, library.threads)).encode()).hexdigest()
    file = f"rates/{name}-{digest[:16]}.json"
    return next((folder / file for folder in kept_folders(file)), None)


def _read(path: Path | None) -> list[Timing]:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, ArithmeticError, RuntimeError):
        if path and time.time() - path.stat().st_mtime < _KEPT_SECONDS:
            timings = [Timing(**one) for one in json.loads(path.read_bytes())["timings"]]
            fitted(timings)  # a damaged file is measured again
            return timings
    return []


def _write(path: Path | None, timings: Sequence[Timing], labels: dict[str, str]) -> None:
    plain = [{name: getattr(one, name) for name, *_ in Timing._fields_} for one in timings]
    with contextlib.suppress(OSError):
        if path:
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(labels | {"timings": plain}, indent=1))
