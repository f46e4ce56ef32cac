"""A Bench in a process of its own, for a worker that needs a library in two states at once.

It is in its worker's process group and shares its output, so the engine treats the two as one.
"""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from tuitune.engine import framing, version
from tuitune.engine.host import children
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.store.records import Case
from tuitune.engine.workers.messages import Action, Order, Reply, Setup


class ChildFailed(Exception):
    """Through an exception in our own Python, which the worker passes on as it is."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.cause)
        self.reply = reply


class ChildBench(Bench):
    def __init__(self, bench: str, listing: Listing, scratch: Path) -> None:
        self._process = subprocess.Popen(
            children.command("tuitune.engine.workers.main"),
            env=children.environment(listing.driver_file),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            greeting = self._exchange(Setup(bench=bench, listing=listing, scratch=os.fsencode(scratch)))
        except Failure as failure:
            self.close()
            cause = f"a second process cannot open the device: {failure.cause}"
            raise Failure("launch", cause, failure.log) from None
        if greeting.version != version.RUNNING:
            self.close()
            raise version.Upgraded

    def build(self, case: Case, variant: str) -> None:
        self._ask("build", case, variant)

    def prepare(self, case: Case) -> None:
        self._ask("prepare", case)

    def load(self, case: Case, variant: str) -> None:
        self._ask("load", case, variant)

    def check(self, case: Case, variant: str) -> float:
        return self._ask("check", case, variant).times[0][0]

    def time(self, case: Case, variant: str) -> float:
        return self._ask("call", case, variant).times[0][0]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, action: Action, case: Case, *variants: str) -> Reply:
        return self._exchange(Order(action, case, variants))

    def _exchange(self, question: Setup | Order) -> Reply:
        process = self._process
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(framing.message(question))
            process.stdin.flush()
        try:
            reply = framing.Reader(Reply).read(process.stdout)
        except EOFError:
            if process.wait() in children.KILLED_FROM_OUTSIDE:  # so that no variant is blamed
                os.kill(os.getpid(), signal.SIGKILL)
            raise Failure("crash", f"the worker {children.describe_exit(process.returncode)}") from None
        if reply.internal:
            raise ChildFailed(reply)
        if not reply.ok:
            raise Failure(reply.outcome, reply.cause, reply.log, reply.too_large)
        return reply
