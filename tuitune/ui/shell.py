"""The frame round the views: which is on show, how keys reach it, the theme, and the command palette."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from rich.terminal_theme import TerminalTheme
from textual import events
from textual.actions import ActionParseResult
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.message_pump import MessagePump
from textual.reactive import Reactive
from textual.screen import ModalScreen, Screen
from textual.widgets import Input

from tuitune.display.formatting import capitalised
from tuitune.engine.errors import TuituneError, printable
from tuitune.ui import terminal, themes
from tuitune.ui.chrome import KeyBar, TopBar, key_name
from tuitune.ui.messages import Say
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Scrolling
from tuitune.ui.views.catalog import TABS, VIEWS
from tuitune.ui.views.view import View


class Shell(App[TuituneError | str]):
    """Ends with an error to report, or with words to leave on the terminal."""

    TITLE = "tuitune"
    CSS_PATH = "app.tcss"
    ansi_theme_dark = Reactive(themes.palette(themes.DARK), init=False)
    AUTO_FOCUS = "Input, #help"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(tab.key, f"show({name!r})", tab.title, show=False, tooltip=f"go to {tab.title}")
            for name, tab in TABS.items()
        ),
        Binding("tab", "focus_next", "the next pane", show=False),
        Binding("d", "next_database", "next device", tooltip="the next device's run, log and database"),
        Binding(
            "colon,ctrl+p",
            "command_palette",
            "commands",
            key_display=":",
            tooltip="find a command, or choose a theme",
        ),
        Binding("question_mark,f1", "help", "keys", key_display="?", tooltip="all keys"),
        Binding("q,ctrl+c,ctrl+q", "quit", "quit", key_display="q", tooltip="quit; a run can be left going"),
    ]

    def __init__(self, model: Model, unicode: bool, first_view: str) -> None:
        self._few_colours = terminal.has_few_colours()
        self._extra_filters = [] if unicode else [terminal.AsciiOnly()]
        super().__init__(driver_class=terminal.TolerantDriver, ansi_color=self._few_colours or None)
        self._set_up_themes()
        self.animation_level = "none"
        self.model = model
        self.pace = terminal.Pace()
        self._top = TopBar(model)
        self.touched = 0.0  # when the last key or click came
        self._views: dict[str, View] = {}
        self.view = self._view_before = self._view(first_view)

    @property
    def ansi_theme(self) -> TerminalTheme:
        return themes.palette(self.current_theme)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._extra_filters]

    def compose(self) -> ComposeResult:
        yield self._top
        yield self.view
        yield KeyBar()

    def repaint(self) -> None:
        if not self.is_running or not self.view.is_mounted:
            return
        self.pace.excuse()
        self._top.active = str(self.view.id)
        self.view.prepare()
        for screen in self.screen_stack:
            for child in screen.children:
                for pane in child.walk_children(Pane, with_self=True) if child.display else ():
                    pane.repaint()
            if repaint_backdrop := getattr(screen, "repaint", None):
                repaint_backdrop()

    def say(self, text: str, error: bool = False) -> None:
        self.clear_notifications()
        severity: Any = "error" if error else "information"
        self.notify(printable(text), severity=severity, timeout=10 if error else 4, markup=False)

    def on_say(self, message: Say) -> None:
        self.say(message.text, message.error)

    def on_changed(self) -> None:
        self.repaint()

    async def on_event(self, event: events.Event) -> None:
        """Finishes with each key before the next.

        Textual sends a key to the widget that has the focus, and looks for its binding only once it has
        bubbled back. Keys that arrive together, as they do over a slow link, would overtake each other.
        """
        if isinstance(event, events.Key | events.MouseDown):
            self.touched = time.monotonic()
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            if isinstance(self.screen, ModalScreen):
                await _caught_up(self.screen)
            if isinstance(self.focused, Input):
                await _caught_up(self.focused)
            self.app_focus = True
            bound = self.screen.active_bindings.get(event.key)
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        was_run = await super().run_action(action, default_namespace, namespaces)
        if was_run:
            self.repaint()
        return was_run

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next_database":
            return self.view.FOLLOWS_DEVICE and any(
                one is not self.model.current for one in self.model.databases
            )
        return action != "command_palette" or len(self.screen_stack) == 1

    async def action_show(self, name: str, about: object = ()) -> None:
        if (view := self._view(name)) is not self.view:
            self.view.leave()
            self._view_before, self.view = self.view, view
        view.about = about or view.about
        for tracker in self.model.trackers:
            tracker.look_at_files_again()
        with self.batch_update():
            for one in self._views.values():
                one.display = one is view
            if not view.is_attached:
                await self.screen_stack[0].mount(view)
            view.enter()

    async def action_return(self) -> None:
        await self.action_show(str(self._view_before.id))

    def action_next_database(self) -> None:
        self.model.next_database()

    def action_help(self) -> None:
        from tuitune.ui.dialogs import Help

        sections = {VIEWS[str(self.view.id)].title: self.view.all_bindings(), "Everywhere": Shell.BINDINGS}
        others = {tab.title: tab.kind.all_bindings() for tab in TABS.values()}
        self.push_screen(Help(sections | {"Lists": Scrolling.BINDINGS} | others))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Made from the bindings that work now. The palette reads markup, so none has text from outside."""
        offered = {"command_palette"}
        for node, binding, *_ in screen.active_bindings.values():
            if binding.tooltip and binding.action not in offered:
                offered.add(binding.action)
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(capitalised(binding.tooltip), f"Key: {key_name(binding)}", run)
        yield SystemCommand("Theme", "Choose the colours; the choice is remembered", self.action_change_theme)

    def watch_theme(self, name: str) -> None:
        if self.is_running:
            themes.remember(name)

    def _view(self, name: str) -> View:
        if name not in self._views:
            self._views[name] = VIEWS[name].kind(self.model)
            self._views[name].id = name
        return self._views[name]

    def _set_up_themes(self) -> None:
        for theme in themes.OWN:
            self.register_theme(theme)
        for name, theme in self.available_themes.items():
            if self._few_colours and not theme.ansi:
                self.unregister_theme(name)
        # An assignment would have every style parsed again before the first screen.
        self.set_reactive(App.theme, "ansi-dark" if self._few_colours else themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        if (chosen := themes.remembered()) in self.available_themes:
            self.theme = chosen


async def _caught_up(pump: MessagePump) -> None:
    """Waits until it has handled the messages sent to it so far."""
    done = asyncio.Event()
    if pump.call_later(done.set):
        with contextlib.suppress(TimeoutError):  # it has closed meanwhile
            await asyncio.wait_for(done.wait(), 1)
