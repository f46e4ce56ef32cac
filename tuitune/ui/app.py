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
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch, logout_warning
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import Beginning, begin
from tuitune.ui.announcer import Announcer, farewell, window_title
from tuitune.ui.background import in_background
from tuitune.ui.messages import Start, Steer
from tuitune.ui.model import Model
from tuitune.ui.shell import Shell
from tuitune.ui.tracker import Tracker

_LOOK_EVERY = 0.1
_STOP_PATIENCE = 10.0
_MOST_NAMED = 6


class TuituneApp(Shell):
    def __init__(self, model: Model, unicode: bool) -> None:
        first_view = "inspector" if model.inspecting else "run" if model.running_at_start else "devices"
        super().__init__(model, unicode, first_view)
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
        self.call_after_refresh(self.run_worker, self._discover)

    async def on_start(self, message: Start) -> None:
        """Starts a run on each database, and shows the first."""
        self.model.current = message.requests[0][0]
        for tracker, request in message.requests:
            if not tracker.starting:
                tracker.starting = True
                self.run_worker(self._start(tracker, request, engines=len(message.requests)))
        await self.run_action("show('run')")

    def on_steer(self, message: Steer) -> None:
        for tracker in message.trackers:
            self._command(tracker, message.command)

    def _command(self, tracker: Tracker, command: Command) -> None:
        try:
            tracker.watch.send(command)
        except TuituneError as error:
            return self.say(str(error), error=True)
        if command.action != "focus":
            tracker.pending_command = command.action
        return self.repaint()

    async def action_quit(self) -> None:
        from tuitune.ui.dialogs import Question

        if not (runs := self._runs_in_reach()):
            self.exit()
        elif not isinstance(self.screen, Question):
            it = "the run" if len(runs) == 1 else "the runs"
            answers = {"l": f"leave {it} going, and quit", "s": f"stop {it} for now, and quit"}
            question = Question("Quit", partial(self._before_leaving, runs), answers)
            self.push_screen(question, partial(self._quit_as_told, runs))

    def _runs_in_reach(self) -> list[Tracker]:
        return [tracker for tracker in self.model.busy if tracker.watch.live or tracker.starting]

    def _before_leaving(self, runs: Sequence[Tracker]) -> str:
        lines = [f"{run.name}: {run.state}" for run in runs]
        if len(runs) > _MOST_NAMED:
            lines = [f"{count} {state}" for state, count in Counter(run.state for run in runs).items()]
        return "\n".join(lines) + (f"\n\nTake care: {self.model.warning}." if self.model.warning else "")

    def _quit_as_told(self, runs: Sequence[Tracker], answer: str | None) -> None:
        if answer:
            self.run_worker(
                self._leave([*dict.fromkeys([*runs, *self._runs_in_reach()])], stop=answer == "s")
            )

    async def _leave(self, runs: Sequence[Tracker], stop: bool) -> None:
        deadline = time.monotonic() + _STOP_PATIENCE
        while time.monotonic() < deadline and any(run.is_busy if stop else run.starting for run in runs):
            for run in runs:
                if stop and run.watch.live and run.pending_command != "stop":
                    self._command(run, Command("stop"))
            await asyncio.sleep(_LOOK_EVERY)
        self.exit(farewell(runs))

    async def _discover(self) -> None:
        while self.model.inspecting and self.model.current and not self.model.current.loaded:
            await asyncio.sleep(_LOOK_EVERY)  # the file was asked for, so it gets the machine first
        try:
            self.model.take_inventory(await in_background(discover))
        except TuituneError as error:
            return self.exit(error)
        self.model.read()
        self.view.enter()
        self.repaint()
        self.model.warning = await in_background(lambda: logout_warning() or "")
        return None

    async def _follow(self) -> None:
        painted = None
        while self.is_headless or os.isatty(0):  # a terminal can vanish without a signal
            all_read = self.model.read()
            if all_read and not gc.isenabled():
                gc.freeze()  # a collection that walked all this would hold up a key
                gc.enable()
            states = [
                (tracker.state, tracker.watch.live and tracker.watch.live.focus)
                for tracker in self.model.trackers.values()
            ]
            due = self.pace.is_due
            if due:
                self.model.look_for_databases()
                if self.model.current and self.model.current.state == "running":
                    self.model.machine.sample()
            if due or states != painted:
                painted = states
                self._announce()
                self.repaint()
            if due:
                self.pace.restart()
            await asyncio.sleep(_LOOK_EVERY if all_read else 0.001)
        self.exit()

    def _announce(self) -> None:
        assert self._driver
        trackers = self.model.databases
        for tracker, news in self._announcer.news(trackers):
            self._last_ended = tracker
            self._driver.write(alerts.alarm(news))
            if self.view.id != "run" or tracker is not self.model.current:
                self.say(news, error=tracker.state not in ("finished", "budget spent"))
        if (title := window_title(trackers, self._last_ended)) != self._window_title:
            self._window_title = title
            self._driver.write(alerts.title(title))

    async def _start(self, tracker: Tracker, request: Request, engines: int) -> None:
        def start_engine() -> Beginning:
            assert tracker.listing
            with Watch(tracker.path) as watch:  # the tracker's own belongs to the screen's thread
                return begin(watch, tracker.listing, request, engines)

        try:
            beginning = await in_background(start_engine)
            if beginning == "complete":
                self.say(f"Already complete on {tracker.name}. These are the results; r tunes one again.")
                if engines == 1:
                    await self.run_action("show('inspector')")
            elif self.model.warning:
                self.say(self.model.warning, error=True)
        except TuituneError as error:
            self.say(str(error), error=True)
        self.model.read()
        tracker.starting = False
        self.repaint()
