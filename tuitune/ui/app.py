"""The app: it follows the runs, starts and steers them, and says when one has ended."""

import asyncio
import gc
import os
import signal
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from tuitune.display import alerts
from tuitune.engine.errors import TuituneError
from tuitune.engine.service.protocol import Command
from tuitune.ui import collector
from tuitune.ui.announcer import Announcer, before_leaving, farewell, window_title
from tuitune.ui.machine import Machine
from tuitune.ui.messages import Order, Start, Steer
from tuitune.ui.model import Model
from tuitune.ui.shell import Shell
from tuitune.ui.tracker import Tracker

_LOOK_EVERY = 0.1
_STOP_PATIENCE = 20.0  # a run that is stopped spends up to 10 s on its last rematches


class TuituneApp(Shell):
    def __init__(self, model: Model, unicode: bool) -> None:
        super().__init__(model, unicode, _first_view(model, model.running_at_start))
        self._announcer = Announcer()
        self._last_ended: Tracker | None = None
        self._window_title = ""

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.model.read()
        self.view.enter()
        self.repaint()
        # Only now, so that the drivers and a large file do not compete with the first screen.
        self.call_after_refresh(self.run_worker, self._follow)
        for machine in self.model.machines:
            self.call_after_refresh(self.run_worker, partial(self._survey, machine))

    async def on_start(self, message: Start) -> None:
        orders = [order for order in message.orders if not order.tracker.starting]
        engines = Counter(order.tracker.machine for order in orders)
        is_alone = len(message.orders) == 1 and not message.is_late and not message.has_more
        for order in orders:
            order.tracker.starting, order.tracker.refusal = not order.tracker.is_busy, ""
            self.run_worker(self._start(order, engines[order.tracker.machine], is_alone))
        if not message.is_late:
            self.model.current = message.orders[0].tracker
            await self.run_action("show('run')" if is_alone else "show('overview')")

    def on_steer(self, message: Steer) -> None:
        for tracker in message.trackers:
            self._command(tracker, message.command)
        self.repaint()

    async def action_quit(self) -> None:
        from tuitune.ui.dialogs import Question

        if not (runs := self._runs_in_reach()):
            self.exit(farewell(self.model.busy) if self.model.busy else None)
        elif not isinstance(self.screen, Question):
            it = "the run" if len(runs) == 1 else "the runs"
            answers = {"l": f"leave {it} going, and quit", "s": f"stop {it} for now, and quit"}
            question = Question("Quit", partial(before_leaving, runs), answers)
            self.push_screen(question, partial(self._quit_as_told, runs))

    def _runs_in_reach(self) -> list[Tracker]:
        return [tracker for tracker in self.model.busy if tracker.is_in_reach or tracker.starting]

    def _quit_as_told(self, runs: Sequence[Tracker], answer: str | None) -> None:
        if answer:
            self.run_worker(self._leave([*dict.fromkeys([*runs, *self.model.busy])], stop=answer == "s"))

    async def _leave(self, runs: Sequence[Tracker], stop: bool) -> None:
        deadline, told = time.monotonic() + _STOP_PATIENCE, set()
        if stop:
            self.say("Stopping…")
        while time.monotonic() < deadline and any(run.starting or (stop and run.is_in_reach) for run in runs):
            for run in runs:
                if stop and run.is_in_reach and run not in told:
                    told.add(run)
                    self._command(run, Command("stop"))
            await asyncio.sleep(_LOOK_EVERY)
        self.exit(farewell(runs))

    async def _survey(self, machine: Machine) -> None:
        model, first = self.model, self.model.current
        while model.wishes.inspecting and machine.host.is_local and first and not first.loaded:
            await asyncio.sleep(_LOOK_EVERY)  # the file was asked for, so it gets the machine first
        try:
            await model.survey(machine)
        except TuituneError as error:
            if len(model.named) == 1:
                return self.exit(type(error)(machine.host.naming(error)))
            self.say(machine.host.naming(error), error=True)
        model.read()
        return self.repaint()

    async def _follow(self) -> None:
        painted, model = None, self.model
        while self.is_headless or os.isatty(0):  # a terminal can vanish without a signal
            all_read = model.read()
            if all_read and not gc.isenabled():
                collector.take_over()
            collector.collect_if_at_rest(self.touched)
            urgent, due = _urgent_facts(model), self.pace.is_due
            if due or urgent != painted:
                painted = urgent
                model.look_for_databases()
                await self._show_runs_that_were_found()
                self._mind_health()
                self._announce()
                self.repaint()
            if due:
                self.pace.restart()
            await asyncio.sleep(_LOOK_EVERY if all_read else 0.001)
        self.exit()

    async def _show_runs_that_were_found(self) -> None:
        """Those of other hosts are known only after the first screen. A user who has begun is left alone."""
        runs = [] if self.touched else [one for one in self.model.busy if one.machine in self.model.named]
        is_remote = any(not run.machine.host.is_local for run in runs)
        if is_remote and (name := _first_view(self.model, runs)) != self.view.id:
            self.model.current = runs[0]
            await self.action_show(name)

    def _mind_health(self) -> None:
        is_wanted, busy = self.view.wants_health, {tracker.machine for tracker in self.model.busy}
        for machine in self.model.machines:
            if (is_wanted or machine in busy) and machine.inventory and not machine.is_sampled:
                machine.is_sampled = True
                self.run_worker(machine.sample())
            if is_wanted:
                machine.take_samples()

    def _announce(self) -> None:
        assert self._driver
        trackers = self.model.databases
        for tracker, news in self._announcer.news(trackers):
            self._last_ended = tracker
            self._driver.write(alerts.alarm(news))
            if self.view.id != "run" or tracker is not self.model.current:
                self.say(news, error=tracker.state not in ("finished", "budget spent"))
        for machine, news in self._announcer.links(self.model.machines):
            self.say(news, error=machine.link == "lost")
        if (title := window_title(trackers, self._last_ended)) != self._window_title:
            self._window_title = title
            self._driver.write(alerts.title(title))

    async def _start(self, order: Order, engines: int, is_alone: bool) -> None:
        from tuitune.ui import runs

        tracker = order.tracker
        try:
            beginning = await runs.start(order, engines, self.model.wishes.on_end)
            if beginning == "complete":
                self.say(f"Already complete on {tracker.full_name}. Its results are on screen 5.")
                if is_alone and self.view.id == "run":
                    await self.run_action("show('inspector')")
            elif beginning != "started":
                how = "has joined the queue" if beginning == "queued" else "is part of the run"
                self.say(f"This selection {how} on {tracker.full_name}.")
            elif warning := tracker.machine.logout_warning:
                self.say(warning, error=True)
        except TuituneError as error:
            tracker.refusal = str(error) if tracker.starting else ""
            self.say(str(error), error=True)
        self.model.read()
        tracker.starting = False
        self.repaint()

    def _command(self, tracker: Tracker, command: Command) -> None:
        from tuitune.ui import runs

        async def send() -> None:
            try:
                await runs.steer(tracker, command)
            except TuituneError as error:
                tracker.pending_command = ""
                self.say(str(error), error=True)

        if command.action in ("pause", "resume", "stop"):
            tracker.pending_command = command.action
        self.run_worker(send())


def _first_view(model: Model, runs: Sequence[Tracker]) -> str:
    if model.wishes.inspecting:
        return "inspector"
    if not runs or model.wishes.queue:
        return "devices"
    return "run" if len(runs) == 1 else "overview"


def _urgent_facts(model: Model) -> object:
    """A change in these is shown at once."""
    runs = [
        (tracker.state, len(tracker.database.queue), tracker.watch.live and tracker.watch.live.focus)
        for tracker in model.trackers
    ]
    return runs, [machine.link for machine in model.machines]
