"""Questions, a line to type in, and the list of keys."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from tuitune.display.drawing import wrapped
from tuitune.engine.errors import TuituneError
from tuitune.ui.chrome import key_name
from tuitune.ui.panes import Dialog, Pane, Reader


class Question(Dialog[str | None]):
    """Answers with the key pressed, or None for Esc. Enter gives the first answer."""

    def __init__(self, title: str, text: str, answers: Mapping[str, str]) -> None:
        super().__init__()
        self._heading, self._text, self._answers = title, text, answers

    def compose(self) -> ComposeResult:
        yield Pane(self._draw, id="question", title=self._heading, fit=True)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if event.key in (*self._answers, "enter", "escape") and self.is_current:
            self.dismiss({"enter": next(iter(self._answers)), "escape": None}.get(event.key, event.key))

    def _draw(self, width: int, height: int) -> list[Text]:
        lines = [*wrapped(self._text, width), Text()]
        for index, (key, words) in enumerate([*self._answers.items(), ("esc", "go back")]):
            lines.append(Text.assemble((f"{key if index else f'{key}, enter':>10}  ", "bold cyan"), words))
        return lines


class Prompt(Dialog[None]):
    """Stays open, with the reason, for as long as `accept` raises TuituneError."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "go back")]

    def __init__(self, title: str, hint: str, value: str, accept: Callable[[str], None]) -> None:
        super().__init__()
        self._heading, self._hint, self._value, self._accept = title, Text(hint, "dim"), value, accept
        self._note = Pane(lambda width, height: wrapped(self._hint, width), id="note", fit=True)

    def compose(self) -> ComposeResult:
        with Vertical(id="prompt") as box:
            box.border_title = Text(self._heading)
            box.border_subtitle = Text("enter accepts, esc goes back")
            field = Input(self._value, compact=True)
            field.cursor_blink = False
            yield field
            yield self._note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._accept(event.value)
        except TuituneError as error:
            self._hint = Text(f"✗ {error}", "red")
            self._note.repaint()
        else:
            self.dismiss()


class Help(Dialog[None]):
    """Made from the bindings, so it cannot fall behind them."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss", "close")]

    def __init__(self, sections: Mapping[str, Sequence[BindingType]]) -> None:
        super().__init__()
        self._sections = sections

    def compose(self) -> ComposeResult:
        yield Reader(self._draw, id="help", title="Keys (esc closes)")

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
