"""The lines at the top and the bottom of the screen."""

from dataclasses import replace

from rich.text import Text
from textual.binding import Binding

from tuitune.display.drawing import fitted, spread
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, as_key, clickable
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.catalog import TABS

_STATES = {
    "running": ("▶", "green"),
    "starting": ("▶", "green"),
    "paused": ("‖", "yellow"),
    "pausing": ("‖", "yellow"),
    "finished": ("✓", "green"),
    "failed": ("✗", "red"),
    "fault": ("✗", "red"),
    "link lost": ("✗", "red"),
    "unreadable": ("✗", "red"),
    "not tuned": ("·", "dim"),
    "reading": ("·", "dim"),
    "idle": ("·", "dim"),
    "read-only": ("·", "dim"),
}
_LEAST_STATUS = 9  # beside the host's name: a mark and a percentage
_KEY_NAMES = {
    "question_mark": "?",
    "slash": "/",
    "colon": ":",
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


def key_hint(binding: Binding) -> Text:
    words = Text.assemble(" ", (key_name(binding), "bold cyan"), f" {binding.description} ")
    return as_key(words, binding.key.partition(",")[0])


class TopBar(Pane):
    """The views, and the host and the device on show."""

    def __init__(self, model: Model) -> None:
        super().__init__(id="top")
        self.auto_links = True
        self._model, self.active = model, ""

    def draw(self, width: int, height: int) -> list[Text]:
        tracker = self._model.current
        host = Text((tracker.machine if tracker else self._model.machines[0]).name, "bold")
        tabs = self._tabs(width, named=True)
        if tabs.cell_len + host.cell_len + _LEAST_STATUS > width:
            tabs = self._tabs(width, named=False)
        room = max(width - tabs.cell_len - 3, min(host.cell_len, width - 2))
        status = fitted(as_key(self._status(host, tracker, room), "d"), room, right=True)
        return [spread(tabs, status, width - 1)]

    def _tabs(self, width: int, named: bool) -> Text:
        tracker, pad = self._model.current, " " * (width >= 120)
        line = Text.assemble((" tuitune ", "bold cyan") if width >= 140 else "")
        for name, tab in TABS.items():
            title = tab.title if pad else tab.short_title or tab.title
            if name == self.active:
                words = Text.assemble(" " * (not pad), (f"{pad}{tab.key} {title}{pad}", "bold reverse cyan"))
            else:
                words = Text.assemble((f" {tab.key}", "cyan"), f" {title}{pad}" * named)
            if name == "log" and tracker and (failures := tracker.logbook.failures):
                words.append(f"✗{failures:,}{pad}", "red")
            line.append_text(clickable(words, f"app.show({name!r})"))
        return line

    def _status(self, host: Text, tracker: Tracker | None, room: int) -> Text:
        """The most that fits. The host's name is the last to go."""
        if not tracker:
            return host
        state, databases = state_text(tracker), self._model.databases
        in_progress = tracker.loaded and tracker.state not in ("finished", "failed", "starting")
        percent = f" {int(tracker.figures.run.percent)}%" if in_progress and tracker.database.started else ""
        several = len(databases) > 1 and tracker in databases
        place = Text(f" ({databases.index(tracker) + 1}/{len(databases)})" if several else "", "dim")
        tail, name = Text.assemble(" ", state, percent), Text(tracker.name)
        if (left := room - host.cell_len - place.cell_len - tail.cell_len - 4) >= min(16, name.cell_len):
            return Text.assemble(host, " · ", fitted(name, min(left, name.cell_len)), place, " ", tail)
        fits = host.cell_len + tail.cell_len <= room
        return Text.assemble(host, tail if fits else Text.assemble(" ", state[:1], percent))


class KeyBar(Pane):
    """The keys that work now. Those that do not fit are still under `?`."""

    def __init__(self) -> None:
        super().__init__(id="keys")
        self.auto_links = True

    def draw(self, width: int, height: int) -> list[Text]:
        hints: dict[str, Text] = {}
        active = self.screen.active_bindings
        is_typing = "q" not in active  # then a key's usual letter is text, and its other key is shown
        for _, binding, *_ in active.values():
            if binding.show:
                hints.setdefault(
                    binding.action, key_hint(replace(binding, key_display=None) if is_typing else binding)
                )
        line, last = Text(), [hints.pop(action, Text()) for action in ("command_palette", "help", "quit")]
        room = width - sum(hint.cell_len for hint in last[1:]) - 1
        for hint in hints.values():
            if line.cell_len + hint.cell_len <= room:
                line.append_text(hint)
        return [spread(line, Text().join(last[line.cell_len + last[0].cell_len > room :]), width)]
