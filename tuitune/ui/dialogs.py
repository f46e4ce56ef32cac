"""Questions, a line to type in, and the list of keys."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input

from tuitune.display.drawing import wrapped
from tuitune.engine.errors import TuituneError
from tuitune.ui.chrome import key_hint, key_name
from tuitune.ui.panes import Pane, Reader, as_key, changed_part
from tuitune.ui.paths import complete_path

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    """Lies over a faint copy of the screen below. A click beside it closes it.

    Textual's own backdrop is drawn and tinted anew for each of the frames that opening takes.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "go back")]
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        color: $border-blurred;
        background: $background;

        &:ansi {
            color: ansi_default;
            background: $background;
        }

        & > .box {
            width: 68;
            max-width: 100%;
            max-height: 100%;
            padding: 1 2;
            color: $foreground;
            border: round $primary;
            border-title-color: $foreground;
            border-title-style: bold;
        }

        #prompt {
            height: auto;
        }

        #note {
            height: 1;
            margin-top: 1;
        }

        #help {
            height: 85%;
            padding: 0 1;
        }

        Input {
            background: $panel;
        }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._below = self.app.screen
        self._copy = self._copy_below()

    def repaint(self) -> None:
        before, self._copy = self._copy, self._copy_below()
        if changes := [
            piece
            for y, line in self._copy.items()
            for piece in changed_part(before.get(y, Strip([])), line, y)
        ]:
            self.refresh(*changes)

    def render_line(self, y: int) -> Strip:
        line = self._copy.get(y, Strip([])).adjust_cell_length(self.size.width)
        return line.apply_style(self.rich_style + Style(dim=self.app.native_ansi_color))

    def on_click(self, event: events.Click) -> None:
        if event.widget is self and self.is_current:
            self.dismiss()

    def _copy_below(self) -> dict[int, Strip]:
        copy: dict[int, Strip] = {}
        for pane in sorted(self._below.query("Pane, DataTable"), key=lambda pane: pane.region.x):
            place = pane.region
            for y, line in enumerate(pane.render_lines(place.reset_offset) if place else (), place.y):
                copy[y] = copy.get(y, Strip([])).adjust_cell_length(place.x) + Strip([Segment(line.text)])
        return copy


class Question(Dialog[str]):
    """Answers with the key pressed, or None for Esc. Enter gives the first answer."""

    def __init__(self, title: str, text: str | Callable[[], str], answers: Mapping[str, str]) -> None:
        """A function for the text keeps it true while the question waits."""
        super().__init__()
        self._heading, self._text, self._answers = title, text, answers

    def compose(self) -> ComposeResult:
        yield Pane(self._draw, id="question", title=self._heading, fit=True).add_class("box")

    def on_key(self, event: events.Key) -> None:
        if event.key in (*self._answers, "enter") and self.is_current:
            event.stop()
            self.dismiss(next(iter(self._answers)) if event.key == "enter" else event.key)

    def _draw(self, width: int, height: int) -> list[Text]:
        lines = [*wrapped(self._text() if callable(self._text) else self._text, width), Text()]
        for index, (key, words) in enumerate([*self._answers.items(), ("escape", "go back")]):
            keys = key_name(Binding(key, "")) + ", enter" * (not index)
            lines.append(as_key(Text.assemble((f"{keys:>10}  ", "bold cyan"), words), key))
        return lines


class Prompt(Dialog[None]):
    """Stays open, with the reason, for as long as `accept` raises TuituneError."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete", "complete")]

    def __init__(
        self, title: str, hint: str, value: str, accept: Callable[[str], None], takes_path: bool = False
    ) -> None:
        super().__init__()
        self._takes_path, self._matches = takes_path, ""
        self._heading, self._hint, self._value, self._accept = title, Text(hint, "dim"), value, accept
        self._note = Pane(self._draw_note, id="note", fit=True)

    def compose(self) -> ComposeResult:
        with Vertical(id="prompt", classes="box") as box:
            box.border_title = Text(self._heading)
            field = Input(self._value, compact=True)
            field.cursor_blink = False
            yield field
            yield self._note

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "complete" or self._takes_path

    def action_complete(self) -> None:
        self._matches = complete_path(self.query_one(Input), endings=("",))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._accept(event.value)
        except TuituneError as error:
            self._hint, self._matches = Text(f"✗ {error}", "red"), ""
            self._note.repaint()
        else:
            self.dismiss()

    def _draw_note(self, width: int, height: int) -> list[Text]:
        completing = [Binding("tab", "", "complete")] * self._takes_path
        keys = Binding("enter", "", "accept"), *completing, Binding("escape", "", "go back")
        note = wrapped(Text(self._matches, "dim"), width)[:3] if self._matches else wrapped(self._hint, width)
        return [*note, Text(), Text().join(map(key_hint, keys))]


class Help(Dialog[None]):
    """Made from the bindings, so it cannot fall behind them."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss", "close")]

    def __init__(self, sections: Mapping[str, Sequence[BindingType]]) -> None:
        super().__init__()
        self._sections = sections

    def compose(self) -> ComposeResult:
        yield Reader(self._draw, id="help", title="Keys (esc closes)").add_class("box")

    def _draw(self, width: int, height: int) -> list[Text]:
        lines = []
        for title, bindings in self._sections.items():
            lines.append(Text(title, "bold"))
            for binding in bindings:
                if isinstance(binding, Binding) and binding.description:
                    words = wrapped(binding.tooltip or binding.description, width - 13)
                    for index, line in enumerate(words):
                        lines.append(
                            Text.assemble((f"{'' if index else key_name(binding):>11}  ", "cyan"), line)
                        )
            lines.append(Text())
        return lines[:-1]
