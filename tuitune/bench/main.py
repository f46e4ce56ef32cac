"""Times the library and its peers. A driver or a peer may crash, so this is a child process."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from tuitune.bench.contestants import CLBlast, Tuitune, WithCopies
from tuitune.bench.crossover import crossover
from tuitune.engine.benchmark.comparison import BUSY_HOST
from tuitune.engine.benchmark.contestant import Measurement
from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.benchmark.messages import CLBLAST, HOST, Assignment, Crossover, News, Result
from tuitune.engine.benchmark.operands import operands_of
from tuitune.engine.benchmark.problems import AnyProblem, cut_down, moved_bytes, squared, usual_size
from tuitune.engine.checking.definitions import Array
from tuitune.engine.errors import TuituneError
from tuitune.engine.host import feed
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.resources import BLAS_SPIN_SECONDS, free_memory, usable_cores
from tuitune.engine.host.sensors.processor import share_taken_by_others
from tuitune.engine.host.sensors.witness import Witness
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl import arrays, describe
from tuitune.engine.opencl.peak import Peaks
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem, format_bytes

_SECONDS = 0.1  # of calls, for each contestant
_MOST_HOST_FLOPS = 4e10  # for each core: a second or two
# What a family's matrix instructions do in the time of one plain multiply-add, by the bytes of a real.
# A product of floats takes six of bfloat16.
_MATRIX_UNITS = {("mma", 8): 2, ("split", 4): 16 / 6, ("wgmma", 2): 16}


class Timer:
    def __init__(self, assignment: Assignment) -> None:
        self._device = device = assignment.listing.device
        queue = arrays.new_queue(describe.device_of(assignment.listing))
        self._lookup, self._peaks = Lookup(database_folder(), device), Peaks(queue, device)
        self._ours, self._with_copies, self._host = Tuitune(queue), WithCopies(queue), HostBlas()
        self._clblast: CLBlast | None = None
        with contextlib.suppress(TuituneError, Failure):
            self._clblast = CLBlast(queue)
        self._barred = assignment.barred
        self._wins: dict[AnyProblem, bool] = {}  # over the host, with the copies
        self._most_bytes = min(free_memory() // 6, 2**30)  # of a size that nobody has asked for

    @property
    def peers(self) -> dict[str, str]:
        return {HOST: self._host.description} | ({CLBLAST: str(self._clblast.path)} if self._clblast else {})

    def news_of(self, problem: AnyProblem) -> Iterator[News]:
        """Each step is announced first, so that a crash can be put down to it."""
        key = str(problem)
        self._ensure_room(problem)
        yield News(case=key, timing=self._ours.name)
        operands = operands_of(problem)
        ours = self._ours.measure(problem, operands, _SECONDS)
        assert ours
        result, peers = self._with_peak(Result(key, ours.gflops), problem), {}

        yield News(case=key, timing=HOST)
        if hosts := self._on_host(problem, operands):
            if _for_host(problem) == problem and _differ(ours, hosts, problem):
                raise TuituneError("the result differs from the host's; run `tuitune check`")
            peers[HOST] = hosts.gflops

        if self._clblast and problem.routine not in self._barred:
            yield News(case=key, timing=CLBLAST)
            try:
                theirs = self._clblast.measure(problem, operands, _SECONDS)
                if theirs and _differ(theirs, ours, problem):
                    result = result._replace(note="CLBlast's result differs, so it is left out")
                elif theirs:
                    peers[CLBLAST] = theirs.gflops
            except Failure as failure:
                result = result._replace(note=f"CLBlast failed: {failure.cause}")

        yield News(case=key, timing=self._with_copies.name)
        with_copies = _rate(self._with_copies.measure(problem, operands, _SECONDS))
        result = result._replace(peers=peers, with_copies=with_copies)
        if hosts:
            self._wins.setdefault(problem, with_copies > hosts.gflops)
            yield News(case=key, timing="other sizes")
            result = result._replace(crossover=self._crossover(problem))
        yield News(result=result)

    def _ensure_room(self, problem: AnyProblem) -> None:
        needed = sum(problem.operand_bytes) * (3 + self._device.shares_host_memory)
        if needed > free_memory():
            raise MemoryError(
                f"it needs {format_bytes(needed)} of the host's memory; choose a smaller --size"
            )

    def _on_host(self, problem: AnyProblem, operands: Sequence[Array]) -> Measurement | None:
        smaller = _for_host(problem)
        found = self._host.measure(
            smaller, operands if smaller == problem else operands_of(smaller), _SECONDS
        )
        time.sleep(BLAS_SPIN_SECONDS)
        return found

    def _with_peak(self, result: Result, problem: AnyProblem) -> Result:
        """By the roofline: the lower of what the arithmetic and the memory allow."""
        precision, speedup = PRECISIONS[problem.precision], 1.0
        if isinstance(problem, Problem) and problem.is_real:
            choice = self._lookup.choose(problem)
            result = result._replace(source=choice.source)
            speedup = _MATRIX_UNITS.get((choice.variant.family, precision.real_bytes), 1)
        arithmetic = speedup * self._peaks.gflops(precision.is_double, (result.gflops or 0) / speedup)
        memory = self._peaks.gigabytes_a_second * problem.flops / moved_bytes(problem)
        if memory < arithmetic:
            return result._replace(peak=memory, bound="memory")
        return result._replace(peak=arithmetic, bound="matrix units" if speedup > 1 else "arithmetic")

    def _crossover(self, problem: AnyProblem) -> Crossover:
        largest = usual_size(problem, self._device, self._most_bytes)
        return crossover(lambda size: self._wins_with_copies(squared(problem, size)), largest)

    def _wins_with_copies(self, problem: AnyProblem) -> bool:
        if problem not in self._wins:
            operands = operands_of(problem)
            ours = self._with_copies.measure(problem, operands, _SECONDS)
            self._wins[problem] = _rate(ours) > _rate(self._on_host(problem, operands))
        return self._wins[problem]


def _for_host(problem: AnyProblem) -> AnyProblem:
    most_flops = _MOST_HOST_FLOPS * usable_cores()
    return cut_down(problem, most_flops, math.inf) if isinstance(problem, Problem) else problem


def _rate(found: Measurement | None) -> float:
    return found.gflops if found else 0


def _differ(one: Measurement, other: Measurement, problem: AnyProblem) -> bool:
    """Roughly: it is the tuner that checks closely. A lone sum may be small by chance, and its error not."""
    tolerance = PRECISIONS[problem.precision].epsilon ** 0.5
    scale = (
        np.linalg.norm(other.sample) if other.sample.size > 1 else abs(other.sample[0]) + problem.flops**0.5
    )
    return not np.linalg.norm(one.sample - other.sample) <= tolerance * scale


def _disturbance(listing: Listing) -> str:
    with contextlib.closing(Witness(listing)) as witness:
        cause = asyncio.run(witness.cause())
    if not cause and (load := share_taken_by_others()) >= BUSY_HOST:
        cause = f"other programs have {load:.0%} of the host's cores"
    return cause and f"the figures may be off: {cause}"


def news(assignment: Assignment) -> Iterator[News]:
    timer = Timer(assignment)
    yield News(warning=_disturbance(assignment.listing))
    yield News(peers=timer.peers)
    for problem in assignment.by_key.values():
        try:
            yield from timer.news_of(problem)
        except Exception as error:  # a driver's, of whatever class
            cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            yield News(result=Result(str(problem), error=cause))


if __name__ == "__main__":
    feed.serve(Assignment, news)
