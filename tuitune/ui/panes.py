"""The widgets that every screen is made of.

They take `Text`, never markup, and send the terminal only the lines that have changed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, cast

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tuitune.drawing import fitted
from tuitune.engine.errors import printable
from tuitune.ui.terminal import CURSOR_BACKGROUND

if TYPE_CHECKING:
    from tuitune.ui.app import TuituneApp

Draw = Callable[[int, int], list[Text]]  # from width and height
_FAR = 10**9
_BYTES_PER_STYLE = 40  # in true colour


def app_of(widget: Widget) -> "TuituneApp":
    return cast("TuituneApp", widget.app)


class Pane(Widget):
    ALLOW_SELECT = False

    def __init__(self, draw: Draw | None = None, *, id: str, title: str = "", fit: bool = False) -> None:
        """With `fit`, it asks for the height of what it draws."""
        super().__init__(id=id)
        self._draw, self._fit = draw, fit
        self._lines: list[Text] = []
        self._strips: list[Strip] = []
        self._captions = {"border_title": "", "border_subtitle": ""}
        self._wanted_height = 0
        self.caption(title)

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height) if self._draw else []

    def caption(self, title: str | None = None, note: str | None = None) -> None:
        """The words on the upper and the lower border."""
        for name, words in (("border_title", title), ("border_subtitle", note)):
            if words is not None and words != self._captions[name]:
                self._captions[name] = words
                setattr(self, name, Text(_one_line(words)) if words else None)

    def want_lines(self, count: int) -> None:
        if (height := count + self.styles.gutter.height) != self._wanted_height:
            self.styles.height = self._wanted_height = height

    def repaint(self) -> int:
        """Returns about how many bytes the changes cost the terminal."""
        width, height = self.size
        if width <= 0:
            return 0
        lines = self.draw(width, height)
        if self._fit:
            self.want_lines(len(lines))
        old_lines, old_strips = self._lines, self._strips
        self._lines = (lines + [Text()] * height)[:height]
        self._strips, cost = [], 0
        for y, line in enumerate(self._lines):
            same = y < len(old_lines) and line == old_lines[y] and line.style == old_lines[y].style
            if same and old_strips[y].cell_length == width:
                self._strips.append(old_strips[y])
            else:
                self._strips.append(self._strip(line, width))
                self.refresh(Region(0, y, width, 1))
                cost += len(self._strips[y].text.encode()) + _BYTES_PER_STYLE * (len(self._strips[y]) + 2)
        return cost

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def on_resize(self) -> None:
        self.repaint()

    def on_focus(self) -> None:
        self.call_later(app_of(self).repaint)

    def highlighted(self, text: Text) -> Text:
        """As the place of the cursor."""
        if self.app.native_ansi_color:
            return Text.assemble((text.plain, "reverse" if self.has_focus else "bold"))
        return Text.assemble(Text.assemble(text, style=f"{'bold ' * self.has_focus}on {CURSOR_BACKGROUND}"))

    def _strip(self, line: Text, width: int) -> Strip:
        pieces = Text.assemble(line).render(self.app.console)
        strip = Strip(Segment(_one_line(piece.text), piece.style) for piece in pieces)
        return strip.adjust_cell_length(width).apply_style(self.rich_style).simplify()


class Scrolling(Pane, can_focus=True):
    """A pane with more lines than room."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "up", show=False),
        Binding("down,j", "step(1)", "down", show=False),
        Binding("pageup", "page(-1)", "a page up", show=False),
        Binding("pagedown", "page(1)", "a page down", show=False),
        Binding("home,g", f"step(-{_FAR})", "to the first", show=False),
        Binding("end,G", f"step({_FAR})", "to the last", show=False),
    ]
    top = 0

    def move(self, lines: int) -> None:
        self.top += lines

    def action_step(self, lines: int) -> None:
        self.move(lines)
        app_of(self).repaint()

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(1, self.size.height - 1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_step(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_step(-1)


class Reader(Scrolling):
    """Scrolls whatever it is given to draw."""

    def draw(self, width: int, height: int) -> list[Text]:
        lines = super().draw(width, height)
        self.top = max(0, min(self.top, len(lines) - height))
        below = len(lines) - height - self.top
        self.caption(note=f"↓ {below} more" if below > 0 else f"↑ {self.top} more" if self.top else "")
        return lines[self.top :]


def centred(message: str, width: int, height: int) -> list[Text]:
    """What an empty pane says."""
    line = fitted(Text(message.center(width), "dim"), width)
    return [Text()] * ((height - 1) // 2) + [line]


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")
