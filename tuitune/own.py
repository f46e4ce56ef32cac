"""Tunes your own OpenCL kernel, and gives your program the result. This module is public.

A `device` is a `pyopencl.Device`, or text as `--device` takes it. By default it is the one that
TUITUNE_DEVICE names, else the best. `db` is the databases' folder, by default the one that `tuitune` uses.
"""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from tuitune.engine.errors import TuituneError as Error
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.own.cases import LIBRARY, details_of
from tuitune.engine.libraries.own.from_program import Call, LocalMemory
from tuitune.engine.libraries.own.lookup import GivenSize, KernelChoice, NamedKernel
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl import arrays, user_programs
from tuitune.engine.opencl.default_device import default_device
from tuitune.engine.opencl.describe import describe
from tuitune.engine.parameters import Value, parameters_of
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_folder, database_path
from tuitune.engine.store.logfile import UnreadableDatabase
from tuitune.engine.store.summary import read_summary
from tuitune.library import forks
from tuitune.library.device_calls import DatabaseWarning
from tuitune.library.own_tuning import tuned

__all__ = ["Error", "Kernel", "LocalMemory", "Results", "Trial", "best_kernel", "best_parameters", "tune"]

_RTOL_BESIDE_ATOL = 1e-5  # as in numpy.allclose, and so in Kernel Tuner
_Path = str | os.PathLike[str]
_Divisors = Sequence[str | int] | None


class Trial(NamedTuple):
    parameters: dict[str, Value]
    outcome: str  # ok, build, launch, wrong, timeout or crash
    seconds: float | None
    cause: str


class Results(NamedTuple):
    best: dict[str, Value]
    seconds: float  # of one call with those parameters
    gain: float | None  # the default's time over that
    trials: list[Trial]  # in their order, the default first
    checked: str  # what right has meant
    complete: bool  # False if the budget or `tuitune stop` has cut the search short


class Kernel(NamedTuple):
    """A `pyopencl.Kernel`, built with its parameters, and its launch at the size that was asked for."""

    kernel: Any
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    parameters: dict[str, Value]

    def __call__(self, queue: Any, *arguments: Any, wait_for: Any = None) -> Any:
        """Takes what a `pyopencl.Kernel` takes, and returns the event."""
        return self.kernel(queue, self.global_size, self.local_size, *arguments, wait_for=wait_for)


def tune(
    kernel_name: str,
    kernel_source: _Path,
    problem_size: int | str | Sequence[int | str],
    arguments: Sequence[Any],
    tune_params: Mapping[str, Iterable[Any]],
    *,
    restrictions: Sequence[str] = (),
    grid_div_x: _Divisors = None,
    grid_div_y: _Divisors = None,
    grid_div_z: _Divisors = None,
    block_size_names: Sequence[str] | None = None,
    answer: Sequence[Any] | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    compare: str = "each",
    compiler_options: Sequence[str] = (),
    default: Mapping[str, Any] | None = None,
    flops: float | None = None,
    name: str | None = None,
    variants: int | None = None,
    budget: float | None = None,
    rebuild: bool = False,
    device: Any = None,
    db: _Path | None = None,
    quiet: bool = False,
) -> Results:
    """Tunes as `tuitune tune --kernel` does, and waits. The arguments follow Kernel Tuner's.

    `kernel_source` is text or a path. `arguments` are NumPy arrays, NumPy scalars and LocalMemory, and
    are not changed. `answer` has the right array for each output, and None for the other arguments;
    without it, right is what the default variant gives. The results are kept under `name`, by default
    the kernel's. `budget` is in seconds. Raises Error.
    """
    for label, limit in (("variants", variants), ("budget", budget)):
        if limit is not None and not (isinstance(limit, Real) and 0 < limit <= 1e6):
            raise Error(f"{label} is {limit!r}; use a number above 0, up to a million")
    if rtol is None and atol is not None:
        rtol = _RTOL_BESIDE_ATOL
    call = Call(
        kernel_name=kernel_name,
        kernel_source=kernel_source,
        problem_size=problem_size,
        arguments=arguments,
        tune_params=tune_params,
        restrictions=restrictions or (),
        grid_div=(grid_div_x, grid_div_y, grid_div_z),
        block_size_names=block_size_names,
        answer=answer,
        compiler_options=compiler_options or (),
        compare=compare,
        name=name or kernel_name,
        others={"default": default, "flops": flops, "tolerance": rtol, "absolute_tolerance": atol},
    )
    listing = _listing(device)
    selection = Selection(
        library=LIBRARY,
        variants=variants and math.ceil(variants),
        budget=budget and float(budget),
        rebuild=rebuild,
    )
    state = tuned(call, selection, listing, database_path(database_folder(db), listing.device), quiet)
    assert state.winner
    trials = [
        Trial(
            parameters=parameters_of(one.variant),
            outcome=state.banned.get(one.variant, one.outcome),
            seconds=one.seconds,
            cause=one.cause,
        )
        for one in state.trials.values()
    ]
    winner, checked = state.winner, details_of(state.case).checked
    return Results(
        parameters_of(winner.variant),
        winner.seconds,
        winner.gain,
        trials,
        checked,
        state.is_settled(variants or 0),
    )


def best_parameters(
    kernel: _Path, size: GivenSize = None, *, device: Any = None, db: _Path | None = None
) -> dict[str, Value]:
    """The winner's at the nearest size that was tuned, or else the default's. Raises Error.

    `kernel` is a spec's path, or the name of its results. `size` has the spec's sizes, in their order or
    by name. By default it is the first.
    """
    forks.enter()
    if not isinstance(device, user_programs.Device):
        device = default_device(_device_name(device))
    return _choice(kernel, size, device, db).parameters


def best_kernel(queue: Any, kernel: _Path, size: GivenSize = None, *, db: _Path | None = None) -> Kernel:
    """Built with `best_parameters`, for a `pyopencl.CommandQueue`. Keep it: each call builds anew."""
    forks.enter()
    if not isinstance(queue, arrays.Queue):
        raise Error(f"queue cannot be of type {type(queue).__name__}; pass a pyopencl.CommandQueue first")
    choice = _choice(kernel, size, queue.device, db)
    sized, parameters = choice.ensure_sized(), choice.parameters
    try:
        _, built = user_programs.compile_kernel(
            queue.context, queue.device, sized.spec.kernel, sized.source(parameters), sized.options
        )
    except Failure as failure:
        raise Error(f"{choice.key} does not build: {failure.cause}\n{failure.log}") from None
    return Kernel(built, *sized.grid(parameters), parameters)


def _device_name(given: object) -> str:
    if not isinstance(given, str | None):
        raise Error(
            f'device is {given!r:.40}; pass a pyopencl.Device, or text as --device takes it, as "0:1"'
        )
    return given or os.environ.get("TUITUNE_DEVICE", "")


def _listing(device: Any) -> Listing:
    found = discover()
    if not isinstance(device, user_programs.Device):
        return found.choose([name] if (name := _device_name(device)) else [])[0]
    if not (listing := found.listing_for(describe(device))):
        raise Error(f"{device.name} cannot be tuned; `tuitune devices` says why")
    return listing


def _choice(kernel: _Path, size: GivenSize, device: Any, db: _Path | None) -> KernelChoice:
    described = describe(device)
    return NamedKernel.of(kernel).choose(
        _winners(database_path(database_folder(db), described)), described, size
    )


def _winners(path: Path) -> Database:
    """A missing or damaged database never stops a program that has the spec."""
    try:
        database, faults = read_summary(path) if path.exists() else (Database(path), [])
    except (UnreadableDatabase, OSError) as error:
        database, faults = Database(path), [str(error)]
    if faults:
        warnings.warn(f"{faults[-1]}; the kernel may get its default", DatabaseWarning, stacklevel=4)
    return database
