"""One run as `tuitune tune` follows it, from its place in the queue to its end."""

import queue
import signal
import threading
from typing import Self

from tuitune.cli.exits import Exit, warn
from tuitune.cli.orders import Order
from tuitune.cli.reporter import Reporter, exit_status
from tuitune.cli.watching import warn_if_paused
from tuitune.engine.errors import TuituneError
from tuitune.engine.service import queueing
from tuitune.engine.service.client import Watch
from tuitune.engine.service.host import Host, LinkLost, host_flag
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.questions import Steer, Withdraw
from tuitune.engine.store.records import Ended, Started, Unqueued

_ENOUGH_SIGNALS = 3


class Followed:
    def __init__(self, host: Host, order: Order) -> None:
        """Begins the run. Raises TuituneError if it cannot."""
        self.host, self._begin, self.watch = host, order.begin, host.watch(order.place.path)
        self.status: Exit | None = None  # once there is no more to follow
        host.catch_up()
        self.watch.update()  # what is there now is no news
        try:
            self.how = host.ask_once(order.begin).how
            host.catch_up()
        except LinkLost as error:
            raise LinkLost(f"{error}; the run may have begun, and the same command attaches to it") from None
        self._is_waiting = self.how in ("started", "queued")  # for its first record
        self._ticket = queueing.queued(order.begin.request).ticket if self.how == "queued" else ""
        if not self._is_waiting:
            self.watch.update()
        self._database = self.watch.database

    def announce(self, reporter: Reporter) -> None:
        reporter.began(self.watch, self._begin.listing, self._begin.request, self.how)
        if self.how == "complete":
            self.status = Exit.DONE
        else:
            warn_if_paused(self.watch)

    def advance(self, reporter: Reporter) -> None:
        try:
            self._advance(reporter)
        except TuituneError as error:  # its file cannot be read, and the other runs go on
            warn(self.host.naming(error))
            self.status = Exit.ERROR

    def _advance(self, reporter: Reporter) -> None:
        watch = self.watch
        for record in watch.news():
            if watch.database is not self._database:  # a file has taken its place
                continue
            if not self._is_waiting:
                reporter.record(watch, record)
                if type(record) is Ended and _has_moved_on(watch):
                    return self._end(reporter)
            elif type(record) is Started and self._ticket in ("", record.ticket):
                self._is_waiting = False
                if self._ticket:
                    reporter.began(watch, self._begin.listing, self._begin.request, "started")
            elif type(record) is Unqueued and record.ticket == self._ticket:
                why = "it has left the queue" + f": {record.reason}" * bool(record.reason)
                return self._never_run(reporter, why, Exit.ERROR if record.reason else Exit.STOPPED)
        if self._is_waiting and self._ticket:
            if watch.state == "idle":
                why = "the run before it has stopped; it stays in the queue, and `tuitune resume` goes on"
                self._never_run(reporter, why, Exit.STOPPED)
            return None
        reporter.tick(watch)
        return self._end(reporter) if watch.state == "idle" else None

    def stop(self) -> None:
        """One that waits leaves the queue, and the run before it goes on."""
        database = self._begin.database
        try:
            if not (self._ticket and self.host.ask_once(Withdraw(database, self._ticket)).withdrawn):
                self.host.ask_once(Steer(database, Command("stop")))
        except LinkLost as error:
            warn(f"{error}; the run goes on until `tuitune stop{host_flag(self.watch.host)}`")
            self.status = Exit.ERROR
        except TuituneError:  # it has ended already
            pass

    def _end(self, reporter: Reporter) -> None:
        self.status = exit_status(self.watch, self._begin.request)
        reporter.ended(self.watch, self._begin.request, self.status)

    def _never_run(self, reporter: Reporter, why: str, status: Exit) -> None:
        self.status = status
        reporter.never_ran(self.watch, why, status)


def _has_moved_on(watch: Watch) -> bool:
    """From the run whose end has just been read. Otherwise its engine has yet to let go of the database."""
    started, live = watch.database.started, watch.live
    is_others = bool(started and live and live.pid != started.pid)
    return is_others or watch.state == "idle" or queueing.is_next_due(watch.database)


class Stopper:
    """Turns Ctrl-C and SIGTERM into a stop. Threads send it, since printing or a link may be stuck."""

    def __init__(self) -> None:
        self.signals = 0
        self.begun_on: set[Host] = set()  # until there is one, a signal just ends the command
        self._runs: list[Followed] = []
        self._senders: list[threading.Thread] = []
        self._sending = threading.Lock()
        self._wishes = queue.SimpleQueue[None]()  # unlike a lock, it is safe in a signal's handler

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, daemon=True).start()
        self._handlers = {one: signal.signal(one, self._on_signal) for one in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def add(self, run: Followed) -> None:
        self._runs += [run] * (run.how != "complete")
        if self.signals:
            self._wishes.put(None)

    def finish(self) -> None:
        """For a command that ends without following the runs to their stop."""
        self._send()
        for sender in self._senders:
            sender.join()

    def _on_signal(self, number: int, frame: object) -> None:
        self.signals += 1
        if self.signals >= _ENOUGH_SIGNALS or not self.begun_on:  # the engines do not answer
            raise KeyboardInterrupt
        self._wishes.put(None)

    def _serve(self) -> None:
        while True:
            self._wishes.get()
            self._send()

    def _send(self) -> None:
        with self._sending:
            while self._runs:  # each once: a second stop would hit the run before one that was queued
                if (run := self._runs.pop()).status is None:
                    self._senders.append(threading.Thread(target=run.stop, daemon=True))
                    self._senders[-1].start()
