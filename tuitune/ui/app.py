"""The app: which screen is on show, when it is drawn, and the runs that it starts."""

import asyncio
import gc
import os
import signal
import time
from collections.abc import Sequence
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.reactive import Reactive

from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch, logout_warning
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import Beginning, begin
from tuitune.ui import terminal
from tuitune.ui.background import in_background
from tuitune.ui.chrome import KeyBar, TopBar
from tuitune.ui.dialogs import Help, Question
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Scrolling
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.devices import DevicesView
from tuitune.ui.views.entry import EntryScreen
from tuitune.ui.views.inspector import InspectorView
from tuitune.ui.views.log import LogView
from tuitune.ui.views.plan import PlanView
from tuitune.ui.views.run import RunView
from tuitune.ui.views.view import View

_LOOK_EVERY = 0.1
_STOP_PATIENCE = 10.0


class TuituneApp(App[TuituneError | str]):
    """Ends with an error to report, or with words to leave on the terminal."""

    TITLE = "tuitune"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ansi_theme_dark = Reactive(terminal.PALETTE, init=False)
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "show('devices')", "go to a screen", show=False, key_display="1 to 5"),
        Binding("2", "show('plan')", show=False),
        Binding("3", "show('run')", show=False),
        Binding("4", "show('log')", show=False),
        Binding("5", "show('inspector')", show=False),
        Binding("tab", "focus_next", "the next pane", show=False),
        Binding("d", "next_database", "next device", tooltip="the next device's run, log and database"),
        Binding("question_mark", "help", "keys", tooltip="this list"),
        Binding("q,ctrl+c", "quit", "quit", key_display="q", tooltip="quit; a run can be left going"),
    ]

    def __init__(self, model: Model, unicode: bool) -> None:
        few_colours = terminal.has_few_colours()
        self._extra_filters = [] if unicode else [terminal.AsciiOnly()]
        super().__init__(driver_class=terminal.TolerantDriver, ansi_color=few_colours)
        self.register_theme(terminal.THEME)
        # An assignment would have every style parsed again before the first screen.
        self.set_reactive(App.theme, "ansi-dark" if few_colours else terminal.THEME.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.animation_level = "none"
        self.model = model
        self.inspector = InspectorView(model)
        views = (DevicesView(model), PlanView(model), RunView(model), LogView(model), self.inspector)
        self.views: dict[str, View] = {str(view.id): view for view in views}
        self.view = self.views[
            "inspector" if model.inspecting else "run" if model.running_at_start else "devices"
        ]
        self.discovered = asyncio.Event()
        self._pace = terminal.Pace()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._extra_filters]

    def compose(self) -> ComposeResult:
        yield TopBar({name: view.TITLE for name, view in self.views.items()})
        for view in self.views.values():
            view.display = view is self.view
            yield view
        yield KeyBar()

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.model.read()
        self.action_show(str(self.view.id))
        # Only now, so that the drivers and a large file do not compete with the first screen.
        self.call_after_refresh(self.run_worker, self._follow)
        self.call_after_refresh(self.run_worker, self._discover)

    def repaint(self) -> None:
        if not self.screen_stack or not self.view.is_attached:
            return
        self._pace.excuse()
        self.view.prepare()
        for screen in self.screen_stack:
            for child in screen.children:
                for pane in child.walk_children(Pane, with_self=True) if child.display else ():
                    pane.repaint()

    def say(self, message: str, error: bool = False) -> None:
        self.clear_notifications()
        severity = "error" if error else "information"
        self.notify(printable(message), severity=severity, timeout=10 if error else 4, markup=False)  # type: ignore[arg-type]

    def start(self, requests: Sequence[tuple[Tracker, Request]]) -> None:
        """Starts a run on each database, and shows the first."""
        self.model.current = requests[0][0]
        for tracker, request in requests:
            if not tracker.starting:
                tracker.starting = True
                self.run_worker(self._start(tracker, request, engines=len(requests)))
        self.action_show("run")

    def command(self, tracker: Tracker, command: Command) -> None:
        try:
            tracker.watch.send(command)
        except TuituneError as error:
            return self.say(str(error), error=True)
        if command.action != "focus":
            tracker.pending_command = command.action
        return self.repaint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next_database":
            return any(tracker is not self.model.current for tracker in self.model.databases) and (
                self.view.id not in ("devices", "plan") and len(self.screen_stack) == 1
            )
        return True

    def action_show(self, name: str) -> None:
        if len(self.screen_stack) > 1:
            self.pop_screen()
        self.view = self.views[name]
        for view in self.views.values():
            view.display = view is self.view
        self.view.enter()
        self.repaint()

    def action_next_database(self) -> None:
        self.model.next_database()
        self.repaint()

    def action_help(self) -> None:
        own = EntryScreen if isinstance(self.screen, EntryScreen) else type(self.view)
        sections = {own.HEADING: own.BINDINGS, "Everywhere": self.BINDINGS, "Lists": Scrolling.BINDINGS}
        self.push_screen(Help(sections | {view.HEADING: view.BINDINGS for view in self.views.values()}))

    async def action_quit(self) -> None:
        ours = [tracker for tracker in self.model.busy if tracker.watch.live or tracker.starting]
        if not ours:
            return self.exit()
        if isinstance(self.screen, Question):
            return None
        text = "\n".join(f"{tracker.name} is {tracker.state}." for tracker in ours)
        text += f"\n\nTake care: {self.model.warning}." if self.model.warning else ""
        answers = {"l": "leave the run going, and quit", "s": "stop it for now, and quit"}
        self.push_screen(Question("Quit", text, answers), lambda answer: self._quit_as_told(answer, ours))
        return None

    def _quit_as_told(self, answer: str | None, runs: Sequence[Tracker]) -> None:
        if answer:
            self.run_worker(self._leave(runs, stop=answer == "s"))

    async def _leave(self, runs: Sequence[Tracker], stop: bool) -> None:
        deadline = time.monotonic() + _STOP_PATIENCE
        while time.monotonic() < deadline and any(run.is_busy if stop else run.starting for run in runs):
            for run in runs:
                if stop and run.watch.live and run.pending_command != "stop":
                    self.command(run, Command("stop"))
            await asyncio.sleep(_LOOK_EVERY)
        if any(run.is_busy for run in runs):
            self.exit("The run is still there. `tuitune` shows it again, and `tuitune stop` ends it.")
        else:
            self.exit("The run has stopped, and nothing is lost. `tuitune` goes on from here.")

    async def _discover(self) -> None:
        while self.model.inspecting and self.model.current and not self.model.current.loaded:
            await asyncio.sleep(_LOOK_EVERY)  # the file was asked for, so it gets the machine first
        try:
            self.model.take_inventory(await in_background(discover))
        except TuituneError as error:
            return self.exit(error)
        self.model.read()
        self.discovered.set()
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
            due = self._pace.is_due
            if due:
                self.model.look_for_databases()
                if self.model.current and self.model.current.state == "running":
                    self.model.machine.sample()
            if due or states != painted:
                painted = states
                self.repaint()
            if due:
                self._pace.restart()
            await asyncio.sleep(_LOOK_EVERY if all_read else 0.001)
        self.exit()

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
                    self.action_show("inspector")
            elif self.model.warning:
                self.say(self.model.warning, error=True)
        except TuituneError as error:
            self.say(str(error), error=True)
        self.model.read()
        tracker.starting = False
        self.repaint()
