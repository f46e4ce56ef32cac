"""The engine's side of its workers: starting them, time limits, and replacing them."""

import asyncio
import contextlib
import os
import tempfile
import time
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.host.scratch import Generation, generation, restore
from tuitune.engine.store.records import Case
from tuitune.engine.workers.messages import Limits, Order, Reply, Setup

# A driver's leaks on the device cannot be seen, so age alone is a reason to replace a worker.
_MOST_ORDERS = 30_000
_MOST_OUTPUT = 2**14
_REFUSAL_SECONDS = 300  # after which builders ask for a context again: the cause may have passed


class CannotStart(Exception):
    """A worker got no context on the device."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.cause)
        self.reply = reply


class _Child(NamedTuple):
    process: asyncio.subprocess.Process
    stderr: IO[bytes]


class Worker:
    """A process that is started when it is needed. Whatever it does, `ask` returns."""

    def __init__(self, setup: Setup, limits: Limits) -> None:
        self._setup, self._limits = setup, limits
        self._child: _Child | None = None
        self._scratch = Path(os.fsdecode(setup.scratch))
        self._generation: Generation | None = None  # of the scratch folder that the process was given
        self.orders = self._leaked_bytes = self._resident_bytes = 0

    @property
    def is_running(self) -> bool:
        return bool(self._child)

    @property
    def cpu_seconds(self) -> float:
        with contextlib.suppress(psutil.Error):
            if self._child:
                process = psutil.Process(self._child.process.pid)
                return float(sum(sum(one.cpu_times()[:4]) for one in (process, *process.children())))
        return 0.0

    async def start(self) -> None:
        if self._child:
            return
        try:
            restore(self._scratch)
            self._generation = generation(self._scratch)
            self._child = await self._spawn()
            reply = await self._exchange(self._setup, self._limits.start)
        except TuituneError as error:
            raise CannotStart(Reply("launch", str(error))) from None
        except OSError as error:
            reply = Reply("launch", f"cannot start a worker: {error.strerror}")
            raise CannotStart(self._in_context(reply)) from None
        if reply.ok and reply.version != version.RUNNING:
            cause = f"a worker loaded version {reply.version} of tuitune, and the engine {version.RUNNING}"
            reply = Reply("launch", cause, internal=True)
        if not reply.ok:
            await self.stop()
            cause = reply.cause if reply.internal else f"cannot open the device: {reply.cause}"
            reply = reply._replace(outcome="launch", cause=cause, too_large=False)
            raise CannotStart(self._in_context(reply))
        self._growth()

    async def ask(self, order: Order, limit: float) -> Reply:
        """After a failure the process is gone, since its context can no longer be trusted.

        The exception is a compiler's plain refusal, after which nothing has run.
        """
        await self.start()
        self.orders += 1
        reply = self._in_context(await self._exchange(order, limit))
        if reply.outcome not in ("ok", "build") or reply.is_accident:
            await self.stop()
        else:
            growth = self._growth()
            self._leaked_bytes += 0 if order.action == "prepare" else growth  # operands are no leak
        return reply

    async def stop(self) -> None:
        child, self._child, self.orders, self._leaked_bytes = self._child, None, 0, 0
        if child:
            children.kill_group(child.process.pid)
            child.stderr.close()
            with contextlib.suppress(TimeoutError):  # one that is stuck in the kernel cannot be waited for
                async with asyncio.timeout(5):
                    await child.process.wait()

    async def retire_if_worn(self) -> None:
        if self.orders > _MOST_ORDERS or self._leaked_bytes > self._limits.leak:
            await self.stop()

    def _in_context(self, reply: Reply) -> Reply:
        if reply.ok or (self._generation and generation(self._scratch) == self._generation):
            return reply
        return reply._replace(lost_scratch=True)

    async def _spawn(self) -> _Child:
        scratch = self._scratch
        caches = {
            name: str(scratch / "cache" / name.lower())
            for name in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")
        }
        caches |= {"CUDA_CACHE_DISABLE": "0", "POCL_KERNEL_CACHE": "1", "TMPDIR": str(scratch)}
        # We limit the scratch ourselves. What a driver dropped unseen, the runner would have to compile.
        caches["CUDA_CACHE_MAXSIZE"] = str(2**32 - 1)
        with contextlib.ExitStack() as unless_started:
            stderr = unless_started.enter_context(tempfile.TemporaryFile(dir=scratch, buffering=0))
            process = await asyncio.create_subprocess_exec(
                *children.command("tuitune.engine.workers.main"),
                env=children.environment(self._setup.listing.driver_file) | caches,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                cwd=scratch,
                process_group=0,
            )
            unless_started.pop_all()
        return _Child(process, stderr)

    async def _exchange(self, question: Setup | Order, limit: float) -> Reply:
        """If this is cancelled, the worker is in the middle of an order and must be stopped."""
        assert self._child
        process, stderr = self._child
        assert process.stdin and process.stdout
        # The worker shares this file's position, so a talkative driver cannot fill the disk.
        if stderr.tell():
            stderr.truncate(stderr.seek(0))
        try:
            async with asyncio.timeout(limit):
                process.stdin.write(framing.message(question))
                await process.stdin.drain()
                reply = await framing.Reader(Reply).receive(process.stdout)
                return reply if reply.ok or reply.log else reply._replace(log=_last_output(stderr))
        except TimeoutError:
            return Reply("timeout", f"no answer within {limit:.0f} s", _last_output(stderr))
        except codec.Malformed as error:
            return Reply("crash", f"the worker's answer is garbled: {error}", _last_output(stderr))
        except (EOFError, OSError):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await process.wait()
            cause = f"the worker {children.describe_exit(process.returncode)}"
            return Reply(
                "crash",
                cause,
                _last_output(stderr),
                killed=process.returncode in children.KILLED_FROM_OUTSIDE,
            )

    def _growth(self) -> int:
        """The bytes of memory that it has gained since the last call."""
        before = self._resident_bytes
        with contextlib.suppress(psutil.Error):
            if self._child:
                self._resident_bytes = psutil.Process(self._child.process.pid).memory_info().rss
        return self._resident_bytes - before


def _last_output(stderr: IO[bytes]) -> str:
    if stderr.closed:
        return ""
    start = max(0, stderr.tell() - _MOST_OUTPUT)
    return os.pread(stderr.fileno(), _MOST_OUTPUT, start).decode(errors="replace")


class Builders:
    """Compile ahead of the runner. They only save it time: what fails here is judged there."""

    def __init__(self, setup: Setup, limits: Limits, count: int) -> None:
        self._workers = [Worker(setup, limits) for _ in range(count)]
        self._refused: set[Worker] = set()  # by a device that allows no more contexts
        self._refused_at = 0.0
        self._one_finished = asyncio.Event()
        self._floor, self._slowest = limits.build, 0.0
        self.building: dict[Worker, Order] = {}

    @property
    def count(self) -> int:
        return len(self._workers) - len(self._refused)

    @property
    def time_limit(self) -> float:
        return max(self._floor, 10 * self._slowest)

    @property
    def cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds for worker in self._workers)

    async def build(self, case: Case, variant: str) -> bool:
        """False if the variant failed to build."""
        if not (worker := await self._idle_worker()):
            return True
        order = self.building[worker] = Order("build", case, (variant,))
        try:
            await worker.retire_if_worn()
            await worker.start()
            began = time.monotonic()
            reply = await worker.ask(order, self.time_limit)
            if reply.ok:
                self._slowest = max(self._slowest, time.monotonic() - began)
            else:
                await worker.stop()  # a compiler that has gone bad would cast doubt on every variant
            return reply.ok or reply.is_accident
        except CannotStart as error:
            if not (error.reply.killed or error.reply.lost_scratch):
                self._refuse(worker)
            return True
        finally:
            if worker in self._refused:
                await worker.stop()
            del self.building[worker]
            self._one_finished.set()

    async def build_all(self, needs: Iterable[tuple[Case, str]]) -> None:
        """If cancelled, it waits for every build to end, or a worker that is starting would not be reaped."""
        for result in await asyncio.gather(*starmap(self.build, needs), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result

    async def give_way(self) -> None:
        """Leaves all building to the runner, for a device that allows only one context."""
        self._refuse(*self._workers)
        await self.stop()

    def reinstate(self) -> None:
        """For a device that has refused contexts only because it was out of order."""
        self._refused.clear()

    async def stop(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self._workers))

    def _refuse(self, *workers: Worker) -> None:
        self._refused.update(workers)
        self._refused_at = time.monotonic()

    async def _idle_worker(self) -> Worker | None:
        if time.monotonic() > self._refused_at + _REFUSAL_SECONDS:
            self.reinstate()
        while self.count:
            idle = [one for one in self._workers if one not in self.building and one not in self._refused]
            if idle:
                return max(idle, key=lambda worker: worker.is_running)
            self._one_finished.clear()
            await self._one_finished.wait()
        return None
