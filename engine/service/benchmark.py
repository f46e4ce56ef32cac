"""Has a host time the library beside its peers, and carries on past a crash or a hang."""

import contextlib
import math
import os
import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from tuitune.engine.benchmark.messages import CLBLAST, Assignment, News, Result
from tuitune.engine.benchmark.problems import VectorProblem, blas_problems
from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.feed import Feed
from tuitune.engine.service.client import Watch
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Case
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem

_LONGEST_SILENCE = 600.0  # seconds; CLBlast may build for minutes
_HEARTBEAT = 0.5
_MOST_CRASHES = 3  # with no result between them


class Benchmark(NamedTuple):
    """A question for a host."""

    listing: Listing
    problems: tuple[Problem, ...]
    vector_problems: tuple[VectorProblem, ...] = ()
    budget: float | None = None  # seconds, after which no further case is begun

    @classmethod
    def of(cls, listing: Listing, cases: Iterable[Case]) -> Self:
        """Of the BLAS calls in those cases that the device can make."""
        calls = dict.fromkeys(problem for case in cases for problem in blas_problems(case))
        return cls(listing, tuple(one for one in calls if listing.device.supports(PRECISIONS[one.precision])))

    @property
    def keys(self) -> list[str]:
        return [str(problem) for problem in (*self.problems, *self.vector_problems)]

    def answer(self, folder: Path) -> Iterator[News]:
        self._ensure_device_is_free(folder)
        left, crashes = Assignment(self.listing, self.problems, self.vector_problems), 0
        deadline = time.monotonic() + (self.budget or math.inf)
        while left.by_key and time.monotonic() < deadline:
            doing = News()
            try:
                with contextlib.closing(_news_from_child(left, folder)) as attempt:
                    for news in attempt:
                        doing = news if news.case else doing
                        yield news
                        if news.result:
                            left, doing, crashes = left.without(news.result.case), News(), 0
                            if not left.by_key or time.monotonic() > deadline:
                                return
            except _Lost as lost:
                crashes += 1
                if not doing.case or crashes == _MOST_CRASHES:
                    raise TuituneError(f"the benchmark {lost}; see whether `tuitune check` works") from None
                if doing.timing == CLBLAST:
                    routine = left.by_key[doing.case].routine
                    left = left._replace(barred=(*left.barred, routine))
                    yield News(warning=f"CLBlast's {routine} is left out: at {doing.case} the process {lost}")
                else:
                    left = left.without(doing.case)
                    yield News(
                        result=Result(doing.case, error=f"the process {lost} (timing: {doing.timing})")
                    )

    def _ensure_device_is_free(self, folder: Path) -> None:
        with Watch(database_path(folder, self.listing.device)) as watch:
            watch.update()
            if watch.state == "running":
                raise TuituneError(
                    f"{self.listing.device.name} is being timed by {watch.owner}, and each would disturb "
                    "the other; wait, or `tuitune pause` it"
                )


class _Lost(Exception):
    """The child has crashed or hangs. The text says how."""


def _news_from_child(assignment: Assignment, folder: Path) -> Generator[News, None, None]:
    """Ends only by raising `_Lost`."""
    variables = children.environment(assignment.listing.driver_file) | {"TUITUNE_DB": os.fspath(folder)}
    variables.pop("TUITUNE_RECORD", None)  # these calls are not the user's workload
    heard_at = time.monotonic()
    with contextlib.closing(Feed("tuitune.bench.main", assignment, News, variables)) as feed:
        while not feed.ending and time.monotonic() < heard_at + _LONGEST_SILENCE:
            if fresh := feed.take(_HEARTBEAT):
                heard_at = time.monotonic()
            yield from fresh or [News()]
        raise _Lost(feed.ending or f"gave no answer within {_LONGEST_SILENCE:.0f} s")
