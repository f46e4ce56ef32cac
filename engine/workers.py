"""The engine's side of its workers: starting them, time limits, and replacing them."""

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path
from typing import IO, Any

import psutil

from tuitune.engine import children, codec
from tuitune.engine.messages import Limits, Order, Reply, Setup

# Drivers leak. A worker is replaced after this many orders, a builder also above this size.
_MOST_ORDERS = 2000
_MOST_BUILDER_BYTES = 2**30


class CannotStart(Exception):
    """A worker got no context on the device."""


class Worker:
    """A process that is started when it is needed. Whatever it does, `ask` returns."""

    def __init__(self, setup: Setup, limits: Limits) -> None:
        self._setup, self._limits = setup, limits
        self._process: asyncio.subprocess.Process | None = None
        self._stderr: IO[bytes] | None = None
        self.orders = 0

    async def start(self) -> None:
        if self._process:
            return
        scratch = Path(os.fsdecode(self._setup.scratch))
        caches = {
            name: str(scratch / "cache" / name.lower())
            for name in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")
        }
        caches |= {"CUDA_CACHE_DISABLE": "0", "POCL_KERNEL_CACHE": "1", "TMPDIR": str(scratch)}
        try:
            self._stderr = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
            self._process = await asyncio.create_subprocess_exec(
                *children.command("tuitune.engine.worker"),
                env=children.environment(self._setup.listing.driver_file) | caches,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=self._stderr,
                cwd=scratch,
                process_group=0,
            )
        except OSError as error:
            raise CannotStart(f"cannot start a worker: {error.strerror}") from None
        if not (reply := await self._exchange(self._setup, self._limits.start)).ok:
            await self.stop()
            raise CannotStart(f"cannot open the device: {reply.cause}")

    async def ask(self, order: Order, limit: float) -> Reply:
        """After a failure the process is gone, since its context can no longer be trusted."""
        await self.start()
        self.orders += 1
        if not (reply := await self._exchange(order, limit)).ok:
            await self.stop()
        return reply

    async def stop(self) -> int | None:
        process, self._process, self.orders = self._process, None, 0
        if self._stderr:
            self._stderr.close()
        if not process:
            return None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # the group includes a linker that it may have started
        with contextlib.suppress(TimeoutError):  # one that is stuck in the kernel cannot be waited for
            async with asyncio.timeout(5):
                await process.communicate()
        return process.returncode

    async def retire_if_worn(self, most_bytes: float = float("inf")) -> None:
        if (
            self.orders > _MOST_ORDERS
            or self._measure(lambda process: process.memory_info().rss) > most_bytes
        ):
            await self.stop()

    @property
    def cpu_seconds(self) -> float:
        return self._measure(lambda process: sum(process.cpu_times()[:4]))

    def _measure(self, read: Any) -> float:
        with contextlib.suppress(psutil.Error):
            return float(read(psutil.Process(self._process.pid))) if self._process else 0.0
        return 0.0

    async def _exchange(self, question: Setup | Order, limit: float) -> Reply:
        process = self._process
        assert process and process.stdin and process.stdout and self._stderr
        earlier_output = os.fstat(self._stderr.fileno()).st_size
        try:
            async with asyncio.timeout(limit):
                process.stdin.write(codec.message(question))
                await process.stdin.drain()
                length = codec.message_length(await process.stdout.readexactly(codec.LENGTH.size))
                return codec.from_plain(Reply, codec.unpack(await process.stdout.readexactly(length)))
        except TimeoutError:
            return Reply("timeout", f"no answer within {limit:.0f} s", self._output_since(earlier_output))
        except (EOFError, OSError, codec.Malformed):
            log = self._output_since(earlier_output)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await process.wait()
            return Reply("crash", f"the worker {children.describe_exit(await self.stop())}", log)

    def _output_since(self, offset: int) -> str:
        assert self._stderr
        size = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), 2**14, max(offset, size - 2**14)).decode(errors="replace")


class Builders:
    """Compile ahead of the runner. They only save it time: what fails here is judged there."""

    def __init__(self, setup: Setup, limits: Limits, count: int) -> None:
        self._workers = [Worker(setup, limits) for _ in range(count)]
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()
        for worker in self._workers:
            self._idle.put_nowait(worker)
        self._floor, self._slowest = limits.build, 0.0
        self._unusable: set[Worker] = set()
        self.building: dict[Worker, Order] = {}

    @property
    def count(self) -> int:
        return len(self._workers) - len(self._unusable)

    @property
    def time_limit(self) -> float:
        return max(self._floor, 10 * self._slowest)

    async def build(self, order: Order) -> bool:
        """False if the variant failed to build."""
        if not self.count:
            return True
        worker = await self._idle.get()
        try:
            if worker in self._unusable:
                return True
            self.building[worker] = order
            await worker.retire_if_worn(_MOST_BUILDER_BYTES)
            await worker.start()
            began = time.monotonic()
            if built := (await worker.ask(order, self.time_limit)).ok:
                self._slowest = max(self._slowest, time.monotonic() - began)
            return built
        except CannotStart:  # the device allows no more contexts
            self._unusable.add(worker)
            return True
        finally:
            self.building.pop(worker, None)
            if worker not in self._unusable or not self.count:
                self._idle.put_nowait(worker)

    async def give_way(self) -> None:
        """Leaves all building to the runner, for a device that allows only one context."""
        self._unusable.update(self._workers)
        await self.stop()

    async def stop(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self._workers))
