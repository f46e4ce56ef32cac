"""What a benchmark is asked, and what it answers. They travel between hosts, so new fields have defaults."""

from typing import Literal, NamedTuple, Self

from tuitune.engine.benchmark.problems import AnyProblem, VectorProblem
from tuitune.engine.host.devices import Listing
from tuitune.kernels.model.problem import Problem

HOST, CLBLAST = "host", "clblast"


class Crossover(NamedTuple):
    """For squares in the form of a case, on NumPy's arrays, so with the copies."""

    size: int  # from which the device is faster than the host; 0 if it is not even at the largest
    largest: int  # that was tried


class Result(NamedTuple):
    """Rates are in GFLOP/s."""

    case: str
    gflops: float | None = None  # on device arrays
    peers: dict[str, float] = {}  # noqa: RUF012 (never changed)
    with_copies: float | None = None
    peak: float | None = None  # the most that the device could reach on this case
    bound: Literal["arithmetic", "matrix units", "memory", ""] = ""  # what sets that
    crossover: Crossover | None = None
    source: str = ""  # of the variant, as `explain` gives it; empty for a routine that is never tuned
    note: str = ""  # what went wrong with a peer
    error: str = ""

    def against(self, peer: str) -> float | None:
        return self.gflops / self.peers[peer] if self.gflops and self.peers.get(peer) else None

    @property
    def peak_share(self) -> float | None:
        return self.gflops / self.peak if self.gflops and self.peak else None


class News(NamedTuple):
    """An empty one only says that the benchmark is alive."""

    peers: dict[str, str] | None = None  # each described; it comes first
    case: str = ""  # that is under way,
    timing: str = ""  # and who or what is timed on it
    result: Result | None = None
    warning: str = ""


class Assignment(NamedTuple):
    """To the process that does the timing."""

    listing: Listing
    problems: tuple[Problem, ...]
    vector_problems: tuple[VectorProblem, ...] = ()
    barred: tuple[str, ...] = ()  # routines in which CLBlast has brought an earlier process down

    @property
    def by_key(self) -> dict[str, AnyProblem]:
        problems: list[AnyProblem] = [*self.problems, *self.vector_problems]
        return {str(problem): problem for problem in problems}

    def without(self, key: str) -> Self:
        return self._replace(
            problems=tuple(one for one in self.problems if str(one) != key),
            vector_problems=tuple(one for one in self.vector_problems if str(one) != key),
        )
