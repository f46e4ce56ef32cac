"""The lines at the top and the bottom of the screen."""

from collections.abc import Mapping

from rich.text import Text
from textual import events
from textual.binding import Binding

from tuitune.display.drawing import fitted, spread
from tuitune.ui.panes import Pane, app_of
from tuitune.ui.tracker import Tracker

_STATES = {
    "running": ("▶", "green"),
    "starting": ("▶", "green"),
    "paused": ("‖", "yellow"),
    "pausing": ("‖", "yellow"),
    "finished": ("✓", "green"),
    "failed": ("✗", "red"),
    "fault": ("✗", "red"),
    "unreadable": ("✗", "red"),
    "not tuned": ("·", "dim"),
    "reading": ("·", "dim"),
    "idle": ("·", "dim"),
    "read-only": ("·", "dim"),
}
_KEY_NAMES = {
    "question_mark": "?",
    "slash": "/",
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


def state_text(tracker: Tracker) -> Text:
    mark, colour = _STATES.get(tracker.state, ("■", "yellow"))
    failed = tracker.figures.run.failed if tracker.state == "finished" else 0
    return Text.assemble((f"{mark} {tracker.state}", colour), (f", {failed} failed" * bool(failed), "red"))


def key_name(binding: Binding) -> str:
    return binding.key_display or " ".join(_KEY_NAMES.get(key, key) for key in binding.key.split(","))


class TopBar(Pane):
    """The screens, and the database on show."""

    def __init__(self, titles: Mapping[str, str]) -> None:
        super().__init__(id="top")
        self._titles = titles
        self._ends: dict[str, int] = {}

    def draw(self, width: int, height: int) -> list[Text]:
        app = app_of(self)
        tracker = app.model.current
        line = Text.assemble((" tuitune ", "bold cyan") if width >= 100 else "")
        for number, (name, title) in enumerate(self._titles.items(), 1):
            if name == app.view.id:
                line.append(f" {number} {title} ", "bold reverse cyan")
            else:
                line.append(f" {number} ", "cyan").append(f"{title} " if width >= 70 else "")
            if name == "log" and tracker and (failures := tracker.logbook.failures):
                line.append(f"✗{failures:,} ", "red")
            self._ends[name] = line.cell_len
        if tracker:
            line.append_text(
                fitted(self._status(tracker, width - line.cell_len), width - line.cell_len, True)
            )
        return [line]

    def on_click(self, event: events.Click) -> None:
        if name := next((name for name, end in self._ends.items() if event.x < end), None):
            app_of(self).action_show(name)

    def _status(self, tracker: Tracker, room: int) -> Text:
        databases = app_of(self).model.databases
        status = Text.assemble(" ", state_text(tracker), " ")
        if (
            tracker.loaded
            and tracker.database.started
            and tracker.state not in ("finished", "failed", "starting")
        ):
            status.append(f"{int(tracker.figures.run.percent)}% ")
        if len(databases) > 1 and tracker in databases:
            status = Text.assemble((f" ({databases.index(tracker) + 1}/{len(databases)})", "dim"), status)
        name = Text(tracker.name)
        if (left := room - status.cell_len - 2) < 6:
            return status
        return Text.assemble(fitted(name, min(left, name.cell_len)), " ", status)


class KeyBar(Pane):
    """The keys that work now. Those that do not fit are still under `?`."""

    def __init__(self) -> None:
        super().__init__(id="keys")

    def draw(self, width: int, height: int) -> list[Text]:
        active = (one.binding for one in self.screen.active_bindings.values() if one.binding.show)
        bindings = {binding.action: binding for binding in reversed(list(active))}
        hints = {
            action: Text.assemble(" ", (key_name(binding), "bold cyan"), f" {binding.description} ")
            for action, binding in reversed(bindings.items())
        }
        always = Text().join(hints.pop(action) for action in ("help", "quit") if action in hints)
        line = Text()
        for hint in hints.values():
            if line.cell_len + hint.cell_len < width - always.cell_len:
                line.append_text(hint)
        return [spread(line, always, width)]
