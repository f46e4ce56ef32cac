"""The widgets that every screen is made of.

They take `Text`, never markup, and send the terminal only the lines that have changed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from tuitune.display.drawing import fitted
from tuitune.engine.errors import printable
from tuitune.ui.terminal import CURSOR_BACKGROUND

if TYPE_CHECKING:
    from tuitune.ui.app import TuituneApp

T = TypeVar("T")
Draw = Callable[[int, int], list[Text]]  # from width and height
_FAR = 10**9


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
        self._drawn_size = Size()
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

    def repaint(self) -> None:
        for y in self._redraw():
            self.refresh(Region(0, y, self.size.width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.size != self._drawn_size:  # the Resize event comes only after a frame without the content
            self._redraw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def on_resize(self) -> None:
        self.repaint()

    def on_focus(self) -> None:
        if not isinstance(self.screen, Dialog):  # which has neither a cursor nor a line of keys
            self.call_later(app_of(self).repaint)

    def highlighted(self, text: Text) -> Text:
        """As the place of the cursor."""
        if self.app.native_ansi_color:
            return Text.assemble((text.plain, "reverse" if self.has_focus else "bold"))
        return Text.assemble(Text.assemble(text, style=f"{'bold ' * self.has_focus}on {CURSOR_BACKGROUND}"))

    def _redraw(self) -> list[int]:
        """Returns the lines that have changed."""
        if self.size.width <= 0:
            return []
        width, height = self._drawn_size = self.size
        lines = self.draw(width, height)
        if self._fit:
            self.want_lines(len(lines))
        old_lines, old_strips = self._lines, self._strips
        self._lines = (lines + [Text()] * height)[:height]
        self._strips, changed = [], []
        for y, line in enumerate(self._lines):
            same = y < len(old_lines) and line == old_lines[y] and line.style == old_lines[y].style
            if same and old_strips[y].cell_length == width:
                self._strips.append(old_strips[y])
            else:
                self._strips.append(self._strip(line, width))
                changed.append(y)
        return changed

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


class Dialog(ModalScreen[T]):
    """Lies over a faint still of the screen below.

    Textual's own backdrop is drawn and tinted anew for each of the frames that opening takes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._still: dict[int, Strip] = {}
        for pane in sorted(self.app.screen.query(Pane), key=lambda pane: pane.region.x):
            place = pane.region
            for y, line in enumerate(pane.render_lines(place.reset_offset) if place else (), place.y):
                left = self._still.get(y, Strip([])).adjust_cell_length(place.x)
                self._still[y] = Strip([Segment(left.text + line.text)])

    def render_line(self, y: int) -> Strip:
        line = self._still.get(y, Strip([])).adjust_cell_length(self.size.width)
        return line.apply_style(self.rich_style + Style(dim=self.app.native_ansi_color))


def centred(message: str, width: int, height: int) -> list[Text]:
    """What an empty pane says."""
    line = fitted(Text(message.center(width), "dim"), width)
    return [Text()] * ((height - 1) // 2) + [line]


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")
