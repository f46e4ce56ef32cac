"""Builds, checks and times a user's kernel in a worker."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.own import contents
from tuitune.engine.libraries.own.cases import details_of
from tuitune.engine.libraries.own.comparing import Expectation
from tuitune.engine.libraries.own.spec import Argument
from tuitune.engine.libraries.own.tunable import OwnKernel, why_invalid
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.opencl import describe
from tuitune.engine.opencl.arrays import new_queue
from tuitune.engine.opencl.bench.failures import as_failures
from tuitune.engine.opencl.bench.guarded import Comparer, Guarded
from tuitune.engine.opencl.user_programs import compile_kernel, load_kernel
from tuitune.engine.parameters import parameters_of
from tuitune.engine.store.records import Case
from tuitune.kernels.model.problem import format_bytes

_KEPT_KERNELS = 100
_LOOK_EVERY = 0.005  # seconds
_STATUS = cl.command_execution_status


class _Launch(NamedTuple):
    kernel: Any
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    values: dict[str, Any]  # of the arguments that are not arrays

    def enqueue(self, queue: Any) -> Any:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, self.global_size, self.local_size)


class _Operands(NamedTuple):
    arrays: dict[str, Guarded]
    expectations: dict[str, Expectation]


class OwnBench(Bench):
    def __init__(self, listing: Listing, scratch: Path) -> None:
        self._device, self._cache = listing.device, scratch / "cache" / "own"
        with _as_failures():
            self._queue = new_queue(describe.device_of(listing))
        self._sized = OwnKernel(listing.device).sized
        self._comparer: Comparer | None = None
        self._held: dict[Case, _Operands] = {}
        self._started: set[tuple[Case, str]] = set()
        self._last_start: Any = None
        self._program = lru_cache(maxsize=_KEPT_KERNELS)(self._make_program)
        self._launch = lru_cache(maxsize=_KEPT_KERNELS)(self._make_launch)

    def build(self, case: Case, variant: str) -> None:
        with _as_failures():
            source, options = self._text(case, variant)
            program, _ = self._program(self._sized(case).spec.kernel, source, options)
        # PoCL has left its work in the cache that all workers share, and a binary would cost it more.
        if not self._device.is_pocl_cpu:
            with contextlib.suppress(cl.Error), self._caching(source, options) as file:
                file.write(program.get_info(cl.program_info.BINARIES)[0])

    def prepare(self, case: Case) -> None:
        with _as_failures():
            self._comparer = self._comparer or Comparer(self._queue, self._device.is_cpu)
        with _as_failures(full_size=True):
            self._operands(case)

    def load(self, case: Case, variant: str) -> None:
        with _as_failures():
            self._launch(case, variant)
            if missing := self._unexpected(case):
                self._load_expectations(case, missing)
            if self._device.is_pocl_cpu and (case, variant) not in self._started:
                self._start(case, variant)

    def check(self, case: Case, variant: str) -> float:
        with _as_failures(full_size=True):
            if missing := self._unexpected(case):
                self._learn_from_default(case, missing)
            seconds = self.time(case, variant)
            for argument in self._arrays(case):
                self._check_array(case, argument)
        return seconds

    def time(self, case: Case, variant: str) -> float:
        with _as_failures(full_size=True):
            launch = self._ready(case, variant)
            self._queue.finish()
            began = time.perf_counter()
            launch.enqueue(self._queue).wait()
            return time.perf_counter() - began

    def _ready(self, case: Case, variant: str) -> _Launch:
        """With its arguments set, and all that it may write as it was at first."""
        arrays, launch = self._operands(case).arrays, self._launch(case, variant)
        for index, argument in enumerate(self._sized(case).spec.arguments):
            if argument.role in ("output", "scratch"):
                arrays[argument.name].restore()
            value = arrays[argument.name].inner if argument.is_array else launch.values[argument.name]
            try:
                launch.kernel.set_arg(index, value)
            except cl.Error as error:
                cause = f"the kernel does not take {argument.name} as its argument {index + 1}"
                raise Failure("launch", f"{cause}; check its type", str(error)) from None
        return launch

    def _start(self, case: Case, variant: str) -> None:
        """PoCL finishes compiling at a kernel's first launch. This waits only until the kernel runs, so
        that a slow build has a build's time limit, and an endless kernel that of a run."""
        if self._last_start and self._last_start.command_execution_status > _STATUS.COMPLETE:
            return  # it may be endless
        self._started.add((case, variant))
        self._last_start = self._ready(case, variant).enqueue(self._queue)
        self._queue.flush()
        while self._last_start.command_execution_status > _STATUS.RUNNING:
            time.sleep(_LOOK_EVERY)

    def _check_array(self, case: Case, argument: Argument) -> None:
        arrays, expectations = self._operands(case)
        array, name = arrays[argument.name], argument.name
        assert self._comparer
        if argument.role != "scratch" and self._comparer.is_as_accepted(array):
            return
        if side := array.stray_write():
            raise Failure("wrong", f"it wrote {side} {name}")
        if argument.role == "input":
            raise Failure("wrong", f"it changed {name}, which is not marked as an output or as scratch")
        if argument.role == "output":
            if fault := expectations[name].fault(array.read()):
                raise Failure("wrong", f"{name}{fault}", f"checked: {details_of(case).checked}")
            array.accept()

    # What is right.

    def _unexpected(self, case: Case) -> list[Argument]:
        """The outputs whose right values are not known yet."""
        known = self._operands(case).expectations
        return [output for output in self._sized(case).spec.outputs if output.name not in known]

    def _load_expectations(self, case: Case, outputs: list[Argument]) -> None:
        """A worker is replaced after each failure, and the user's function may be slow, hence the cache."""
        sized, default = self._sized(case), details_of(case).default
        right = {one.name: contents.given(sized, one, one.expected) for one in outputs if one.expected}
        if others := [output.name for output in outputs if not output.expected]:
            try:
                right |= {name: np.load(self._cached(case.origin, case.key, name)) for name in others}
            except (OSError, ValueError, EOFError):
                if sized.spec.reference:
                    right |= self._saved(case, contents.from_reference(sized, parameters_of(default)))
                else:
                    self._launch(case, default)
        self._expect(case, right)

    def _learn_from_default(self, case: Case, outputs: list[Argument]) -> None:
        arrays = self._operands(case).arrays
        for array in arrays.values():  # a variant that is not checked yet may have run
            array.restore()
        self.time(case, details_of(case).default)
        right = {output.name: arrays[output.name].read() for output in outputs}
        changed = [
            values
            for name, values in right.items()
            if values.tobytes() != arrays[name].read(arrays[name].before).tobytes()
        ]
        if not any(values.dtype.kind not in "fc" or np.isfinite(values).any() for values in changed):
            what = "writes only NaN or Inf to" if changed else "changes nothing in"
            raise Failure("wrong", f"it {what} {', '.join(right)}, so no variant could be checked by it")
        self._expect(case, self._saved(case, right))

    def _expect(self, case: Case, right: dict[str, contents.Array]) -> None:
        for output in self._sized(case).spec.outputs:
            if output.name in right:
                self._operands(case).expectations[output.name] = Expectation(
                    right[output.name], output.tolerance
                )

    def _saved(self, case: Case, right: dict[str, contents.Array]) -> dict[str, contents.Array]:
        for name, values in right.items():
            with self._caching(case.origin, case.key, name) as file:
                np.save(file, values)
        return right

    # Arrays and programs.

    def _arrays(self, case: Case) -> list[Argument]:
        return [argument for argument in self._sized(case).spec.arguments if argument.is_array]

    def _operands(self, case: Case) -> _Operands:
        if case not in self._held:
            sized = self._sized(case)
            held = sum(array.whole_bytes for one in self._held.values() for array in one.arrays.values())
            if 3 * (held + sum(map(sized.array_bytes, self._arrays(case)))) > self._device.global_memory // 4:
                self._held.clear()
            arrays = {
                one.name: Guarded(self._queue, contents.initial(sized, one), index, one.role == "output")
                for index, one in enumerate(self._arrays(case))
            }
            self._queue.finish()
            self._held[case] = _Operands(arrays, {})
        return self._held[case]

    def _text(self, case: Case, variant: str) -> tuple[str, tuple[str, ...]]:
        sized = self._sized(case)
        if cause := why_invalid(sized, variant):
            raise Failure("build", cause)
        return sized.source(parameters_of(variant)), tuple(sized.options)

    def _make_program(self, name: str, source: str, options: tuple[str, ...]) -> tuple[Any, Any]:
        context, device = self._queue.context, self._queue.device
        with contextlib.suppress(OSError, cl.Error):
            return load_kernel(context, device, name, self._cached(source, options).read_bytes())
        return compile_kernel(context, device, name, source, options)

    def _make_launch(self, case: Case, variant: str) -> _Launch:
        sized, parameters = self._sized(case), parameters_of(variant)
        arguments = sized.spec.arguments
        _, kernel = self._program(sized.spec.kernel, *self._text(case, variant))
        if kernel.num_args != len(arguments):
            raise Failure(
                "launch", f"the kernel takes {kernel.num_args} arguments, and is given {len(arguments)}"
            )
        needed = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._queue.device)
        # NVIDIA's chips have more than its driver reports, and its compiler refuses what is too much.
        if not self._device.nvidia_capability and 0 < self._device.local_memory < needed:
            limit = format_bytes(self._device.local_memory)
            raise Failure("launch", f"it needs {format_bytes(needed)} of local memory, and there are {limit}")
        values = {
            one.name: sized.scalar(one, parameters).tobytes() for one in arguments if one.role == "scalar"
        }
        for one in arguments:
            if one.role == "local":
                values[one.name] = cl.LocalMemory(sized.local_bytes(one, parameters))
        return _Launch(kernel, *sized.grid(parameters), values)

    def _cached(self, *facts: object) -> Path:
        return self._cache / hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    @contextlib.contextmanager
    def _caching(self, *facts: object) -> Iterator[Any]:
        """A file that other workers see once it is whole."""
        path = self._cached(*facts)
        self._cache.mkdir(parents=True, exist_ok=True)
        with (draft := path.with_suffix(f".{os.getpid()}")).open("wb") as file:
            yield file
        draft.replace(path)


@contextlib.contextmanager
def _as_failures(full_size: bool = False) -> Iterator[None]:
    try:
        with as_failures(full_size):
            yield
    except TuituneError as error:  # an expression has no value for this variant, or a file has gone
        raise Failure("launch", str(error)) from None
