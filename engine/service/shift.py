"""All that one engine does: the run that it was started for, then those in the queue."""

import contextlib
import time
from pathlib import Path

from tuitune.engine.errors import StorageError, TuituneError
from tuitune.engine.libraries.registry import LIBRARIES
from tuitune.engine.service import queueing
from tuitune.engine.service.protocol import Command, Job
from tuitune.engine.service.run import Run
from tuitune.engine.service.starting import renewed
from tuitune.engine.store.records import Ended, Queued, Unqueued
from tuitune.engine.store.writer import DatabaseWriter


class Shift:
    def __init__(self, job: Job, writer: DatabaseWriter, scratch: Path) -> None:
        self._job, self._writer, self._scratch = job, writer, scratch
        self._hooks = {job.hook.command: job.hook} if job.hook else {}
        self._is_over = False
        self.run = Run(job, writer, scratch, self.run_hooks)

    def obey(self, command: Command) -> None:
        # Whoever asks for a change to the queue looks for its record, and so learns of a failure.
        with contextlib.suppress(TuituneError):
            match command.action:
                case _ if self._is_over:
                    pass
                case "queue" if command.queued:
                    self._writer.write(command.queued)
                case "unqueue":
                    self._writer.write(*queueing.withdrawals(self._writer.database, command.ticket))
                case "hook" if command.hook:
                    self._hooks[command.hook.command] = command.hook
                case _:
                    self.run.obey(command)

    async def to_the_end(self) -> Ended:
        """After a stop or a fault, the queue waits for the next engine."""
        while True:
            ended, wanted = await self.run.to_the_end(), self.run.wanted
            if not queueing.is_next_due(self._writer.database) or wanted == "stop" or not self._take_next():
                self._is_over = True
                return ended
            self.run.obey(Command(wanted))

    def run_hooks(self, reason: str, message: str) -> None:
        for hook in self._hooks.values():
            hook.run(self._writer.database, reason, message)

    def _take_next(self) -> bool:
        with contextlib.suppress(TuituneError):  # nothing can be written, so the queue stays as it is
            for record in list(self._writer.database.queue.values()):
                try:
                    self.run = Run(self._job_for(record), self._writer, self._scratch, self.run_hooks)
                    return True
                except StorageError:
                    raise
                except TuituneError as error:
                    self._writer.write(Unqueued(at=time.time(), ticket=record.ticket, reason=str(error)))
        return False

    def _job_for(self, record: Queued) -> Job:
        job, request = self._job, queueing.request_of(record)
        if not queueing.is_known(request):
            raise TuituneError("this version of tuitune does not know its cases")
        tunable = job.tunable if request.library == job.request.library else LIBRARIES[request.library]
        return job._replace(request=renewed(request, job.listing), tunable=tunable, ticket=record.ticket)
