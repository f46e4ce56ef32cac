"""One entry of the log in full: the variant, the compiler's words, and the source."""

import re
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from tuitune.display import formatting
from tuitune.display.drawing import fitted, wrapped
from tuitune.engine.errors import TuituneError
from tuitune.ui import reproducer
from tuitune.ui.dialogs import Prompt
from tuitune.ui.evidence import Evidence
from tuitune.ui.model import Model
from tuitune.ui.panes import Reader
from tuitune.ui.views.view import View

_KEYWORDS = (
    "if|else|for|while|return|break|continue|const|static|inline|typedef|struct|void|kernel|global|local"
)
_SYNTAX = {
    re.compile(rf"\b(?:__)?(?:{_KEYWORDS})\b"): "blue",
    re.compile(r"^\s*#\s*\w+"): "magenta",
    re.compile(r"//.*"): "dim italic default",
}


class EntryView(View):
    """It is about a group of entries, and opens at the latest."""

    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    .-wide EntryView {
        layout: horizontal;

        Reader {
            width: 1fr;
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.return", "back"),
        Binding("tab", "other_pane", "log / source", tooltip="scroll the other pane"),
        Binding("w", "save", "save reproducer", tooltip="write a script that shows the failure again"),
        Binding("left,h", "repeat(-1)", "earlier", key_display="←", tooltip="the repeat before this one"),
        Binding("right,l", "repeat(1)", "later", key_display="→", tooltip="the repeat after this one"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._report = Reader(lambda width, height: self._evidence.report(width), id="entry-report")
        self._source = Reader(self._draw_source, id="entry-source")

    def compose(self) -> ComposeResult:
        self._open(len(self.about) - 1)  # the first paint may come before `enter`
        yield self._report
        yield self._source

    def enter(self) -> None:
        self._open(len(self.about) - 1)
        self.screen.set_focus(self._report)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "repeat":
            return self._index > 0 if parameters == (-1,) else self._index < len(self.about) - 1
        return {"save": bool(self._evidence.tunable), "other_pane": self._source.display}.get(action, True)

    def action_other_pane(self) -> None:
        self.screen.focus_next()

    def action_repeat(self, step: int) -> None:
        self._open(self._index + step)

    def action_save(self) -> None:
        def save(name: str) -> None:
            path = Path(name.strip() or suggestion)
            try:
                reproducer.save(self._evidence, path.expanduser())
            except (OSError, RuntimeError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise TuituneError(f"cannot write {path}: {cause}; choose another name") from None
            self.say(f"Saved {formatting.path(path)}. Run it with python.")

        suggestion = reproducer.file_name(self._evidence.entry)
        hint = "A script with the source, the options and the log, which builds and runs the variant."
        self.app.push_screen(Prompt("Save a reproducer", hint, suggestion, save, takes_path=True))

    def _open(self, index: int) -> None:
        assert self.model.current
        self._index, self._evidence = index, Evidence(self.model.current, self.about[index])
        self._source_lines: tuple[int, list[Text]] = 0, []
        self._report.top = 0
        count = len(self.about)
        self._report.caption(f"Repeat {index + 1:,} of {count:,}" if count > 1 else "Log entry")
        self._source.display = bool(self._evidence.programs)
        marked = next((line.number for line in self._evidence.source if line.is_marked), None)
        self._source.caption(f"Source, error at line {marked}" if marked else "Source")

    def _draw_source(self, width: int, height: int) -> list[Text]:
        if self._source_lines[0] == width or not self._evidence.programs:
            return self._source_lines[1]
        lines: list[Text] = []
        first = next((line for line in self._evidence.source if line.is_marked), None)
        for line in self._evidence.source:
            number, code, is_marked = line
            if line is first:
                self._source.top = max(0, len(lines) - height // 2)
            text = Text(code)
            for pattern, style in _SYNTAX.items():
                text.highlight_regex(pattern, style)
            for index, piece in enumerate(wrapped(text, width - 7) if len(code) > width - 7 else [text]):
                margin = f"{'' if index else number or '':>4} "
                if is_marked:
                    lines.append(fitted(Text(f"▶ {margin}{piece.plain}"), width))
                    lines[-1].stylize("bold reverse red")
                else:
                    lines.append(Text.assemble((f"  {margin}", "dim"), piece))
        self._source_lines = width, lines
        return lines
