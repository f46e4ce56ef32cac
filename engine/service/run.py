"""One run from start to end: pauses, the budget, and the records that say how it went."""

import asyncio
import contextlib
import os
import socket
import time
import traceback
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Literal

from tuitune.engine import version
from tuitune.engine.benchmark.host_rates import host_rates
from tuitune.engine.errors import StorageError, TuituneError
from tuitune.engine.host.node import boot_id
from tuitune.engine.libraries.registry import load_tunable
from tuitune.engine.planning.plan import joined, plan_records
from tuitune.engine.service import last_words
from tuitune.engine.service.protocol import PAUSED, RESUMED, Command, Job, Live
from tuitune.engine.store.records import Ended, HostRates, Started
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.agenda import Agenda
from tuitune.engine.tuning.blame import DeviceFault
from tuitune.engine.tuning.loop import Tuning

Reason = Literal["complete", "budget", "stopped", "fault"]

_WRAP_UP_SECONDS = 10


class Run:
    def __init__(
        self, job: Job, writer: DatabaseWriter, scratch: Path, alert: Callable[[str, str], None]
    ) -> None:
        """Adds the job's request to the plan. `alert` is told if the run pauses by itself, and why."""
        self._job, self._writer, self._scratch, self._alert = job, writer, scratch, alert
        self._tunable = load_tunable(job.tunable, job.listing.device)
        database = writer.database
        request = joined(database, job.request, self._tunable)
        keys = tuple(case.key for case in request.cases)
        started = Started(
            at=time.time(),
            device=job.listing.device,
            host=socket.gethostname(),
            pid=os.getpid(),
            boot=boot_id(),
            cases=keys,
            variants=request.variants,
            budget=request.budget,
            store_kernels=request.store_kernels,
            may_leave=request.may_leave,
            ticket=job.ticket if job.ticket in database.queue else "",
        )
        writer.write(started, *plan_records(database, request, self._tunable))
        if writer.torn_bytes:
            writer.note(f"dropped {writer.torn_bytes} bytes of a record that was never finished")
        if database.damage:
            writer.note(
                f"skipped {len(database.damage)} damaged place(s) in the database; the rest is intact"
            )

        self._agenda = Agenda(database, self._tunable, keys, request.variants, request.may_leave)
        self._tuning: Tuning | None = None
        self.wanted: Literal["resume", "pause", "stop"] = "resume"
        self._wanted_changed = asyncio.Event()
        self._is_paused, self._pause_reason, self._fault = False, "", ""
        self._earlier_seconds, self._resumed_at = 0.0, time.monotonic()
        self._work_at_start = self._work_done

    def obey(self, command: Command) -> None:
        if command.action == "focus":
            self._agenda.focus = command.row
        elif command.action in ("resume", "pause", "stop") and self.wanted not in ("stop", command.action):
            self.wanted, self._pause_reason = command.action, ""
            self._wanted_changed.set()

    def give_up(self, fault: str) -> None:
        self._fault = fault
        self.obey(Command("stop"))

    @property
    def live(self) -> Live:
        tuning, database, seconds = self._tuning, self._writer.database, self._seconds
        live = Live(
            state="paused" if self._is_paused else "running",
            pid=os.getpid(),
            length=database.length,
            seconds=round(seconds),
            seconds_left=self._seconds_left(),
            reason=self._pause_reason,
            focus=self._agenda.focus,
            version=version.RUNNING,
            device=self._job.listing.id,
        )
        return live._replace(building=tuning.building, timing=tuning.timing) if tuning else live

    async def to_the_end(self) -> Ended:
        reason: Reason | None = None
        message, host = "", None
        while not reason:
            self._wanted_changed.clear()
            try:
                if self._fault:
                    reason, message = "fault", self._fault
                elif self.wanted == "stop":
                    reason = "stopped"
                    await self._wrap_up()
                elif self.wanted == "pause":
                    self._is_paused = True
                    self._note(PAUSED)  # also closes a mark, so that a reboot now blames nobody
                    await self._wanted_changed.wait()
                elif reason := await self._work():
                    host = await self._host_rates()
            except StorageError as error:
                if self.wanted == "resume":
                    self.wanted, self._pause_reason = "pause", f"{error}, then resume"
                    self._alert("paused", self._pause_reason)
            except (DeviceFault, TuituneError) as error:
                reason, message = "fault", str(error)
            except Exception as error:
                reason, message = "fault", f"internal error: {error!r}"
                if version.installed() != version.RUNNING:  # a late import got the new code
                    message = str(version.Upgraded())
                self._note(message, traceback.format_exc())
        return self._end(
            Ended(at=time.time(), reason=reason, seconds=self._seconds, message=message, host=host)
        )

    async def _host_rates(self) -> HostRates | None:
        states = self._writer.database.select(case.key for case in self._job.request.cases)
        work = asyncio.create_task(host_rates(states, self._job.limits.host_blas))
        await self._unless_interrupted(work, None)
        return None if work.cancelled() else work.result()

    def _end(self, ended: Ended) -> Ended:
        path = self._writer.database.path
        try:
            self._writer.write(ended)
            last_words.clear(path)  # the owner of a file that this one replaced may have left some
        except StorageError:
            last_words.leave(path, ended)
        except TuituneError as error:
            ended = ended._replace(reason="fault", message=str(error))
            last_words.leave(path, ended)
        return ended

    async def _work(self) -> Reason | None:
        """Tunes until it is done, the budget is spent, or (None) something else is wished for."""
        budget = self._job.request.budget
        async with self._at_work() as tuning:
            if await self._unless_interrupted(
                asyncio.create_task(tuning.run()), budget and budget - self._seconds
            ):
                return "complete"
        if self._wanted_changed.is_set():
            return None
        await self._wrap_up()
        return "complete" if self._agenda.is_done else "budget"

    async def _wrap_up(self) -> None:
        """Lets the best trials count. The run ends all the same if that fails, and a later one does it."""
        with contextlib.suppress(DeviceFault, TuituneError):
            async with self._at_work() as tuning:
                await self._unless_interrupted(asyncio.create_task(tuning.wrap_up()), _WRAP_UP_SECONDS)

    @contextlib.asynccontextmanager
    async def _at_work(self) -> AsyncIterator[Tuning]:
        self._writer.ensure_ours()
        version.ensure_not_upgraded()
        if self._is_paused and self.wanted == "resume":
            self._note(RESUMED)
        self._is_paused, self._resumed_at = False, time.monotonic()
        job = self._job
        tuning = self._tuning = Tuning(
            job.request,
            self._tunable,
            self._writer,
            self._agenda,
            listing=job.listing,
            scratch=self._scratch,
            limits=job.limits,
            engines=job.engines,
        )
        try:
            yield tuning
        finally:
            await tuning.release()
            self._earlier_seconds, self._tuning = self._seconds, None

    async def _unless_interrupted(self, work: asyncio.Task[object], limit: float | None) -> bool:
        interruption = asyncio.create_task(self._wanted_changed.wait())
        await asyncio.wait([work, interruption], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
        interruption.cancel()
        work.cancel()
        await asyncio.wait([work])
        return not work.cancelled() and work.result() is None

    @property
    def _seconds(self) -> float:
        return self._earlier_seconds + (time.monotonic() - self._resumed_at if self._tuning else 0)

    @property
    def _work_done(self) -> int:
        """Trials and settled cases. The run's progress also counts the trials that a case was spared."""
        database = self._writer.database
        return database.outcomes.total() + database.run_progress().done

    def _seconds_left(self) -> float | None:
        budget = self._job.request.budget
        estimates = [max(0, budget - self._seconds)] if budget else []
        if (done := self._work_done - self._work_at_start) >= 3:
            estimates.append(self._seconds * self._agenda.work_left / done)
        return round(min(estimates)) if estimates else None

    def _note(self, text: str, log: str = "") -> None:
        with contextlib.suppress(TuituneError):
            self._writer.note(text, log)
