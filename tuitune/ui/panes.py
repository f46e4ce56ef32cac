"""The widgets that every screen is made of.

They take `Text`, never markup, and send the terminal only the lines that have changed.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from tuitune.display.drawing import wrapped
from tuitune.engine.errors import printable
from tuitune.ui.messages import Changed

Draw = Callable[[int, int], list[Text]]  # from width and height
_FAR = 10**9


class Pane(Widget):
    ALLOW_SELECT = False

    def __init__(self, draw: Draw | None = None, *, id: str, title: str = "", fit: bool = False) -> None:
        """With `fit`, it asks for the height of what it draws."""
        super().__init__(id=id)
        self._draw, self._fit = draw, fit
        self._lines: list[Text] = []
        self._strips: list[Strip] = []
        self._drawn_as = Size(), Style()
        self.auto_links = False  # or what is under the mouse would have the whole pane sent again
        self._captions = {"border_title": "", "border_subtitle": ""}
        self._wanted_height: int | str = "1fr"
        self.caption(title)

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height) if self._draw else []

    def caption(self, title: str | None = None, note: str | None = None) -> None:
        """The words on the upper and the lower border."""
        for name, words in (("border_title", title), ("border_subtitle", note)):
            if words is not None and words != self._captions[name]:
                self._captions[name] = words
                setattr(self, name, Text(_one_line(words)) if words else None)

    def want_lines(self, count: int | None) -> None:
        """None asks for a share of the room that is left."""
        if (height := "1fr" if count is None else count + self.styles.gutter.height) != self._wanted_height:
            self.styles.height = self._wanted_height = height

    def repaint(self) -> None:
        if changes := self._redraw():
            self.refresh(*changes)

    def render_lines(self, crop: Region) -> list[Strip]:
        # The Resize event comes only after a frame without the content.
        if (self.size, self.rich_style) != self._drawn_as:
            self._redraw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def on_resize(self) -> None:
        self.repaint()

    def on_focus(self) -> None:
        self.post_message(Changed())

    def highlighted(self, text: Text) -> Text:
        """As the place of the cursor."""
        if self.app.native_ansi_color:
            clicks = [span for span in text.spans if isinstance(span.style, Style) and span.style.meta]
            return Text.assemble(Text(text.plain, "reverse" if self.has_focus else "bold", spans=clicks))
        back, fore = map(Color.from_rich_color, (self.rich_style.bgcolor, self.rich_style.color))
        style = Style(bold=self.has_focus or None, bgcolor=back.blend(fore, 0.15).rich_color)
        return Text.assemble(Text.assemble(text, style=style))

    def _redraw(self) -> list[Region]:
        """Returns what has changed."""
        width, height = self.size
        if width <= 0:
            return []
        if (self.size, self.rich_style) != self._drawn_as:
            self._drawn_as, self._lines, self._strips = (self.size, self.rich_style), [], []
        lines = self.draw(width, height)
        if self._fit:
            self.want_lines(len(lines))
        old = dict(enumerate(zip(self._lines, self._strips, strict=True)))
        self._lines, self._strips, changes = (lines + [Text()] * height)[:height], [], []
        for y, line in enumerate(self._lines):
            old_line, strip = old.get(y, (None, None))
            if strip is None or old_line is None or line != old_line or line.style != old_line.style:
                before, strip = strip, self._strip(line, width)
                changes += changed_part(before, strip, y) if before else [Region(0, y, width, 1)]
            self._strips.append(strip)
        return changes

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

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(1, self.size.height - 1))

    async def on_mouse_scroll_down(self) -> None:
        await self.run_action("step(1)")

    async def on_mouse_scroll_up(self) -> None:
        await self.run_action("step(-1)")


class Reader(Scrolling):
    """Scrolls whatever it is given to draw."""

    def draw(self, width: int, height: int) -> list[Text]:
        lines = super().draw(width, height)
        self.top = max(0, min(self.top, len(lines) - height))
        below = len(lines) - height - self.top
        self.caption(note=f"↓ {below} more" if below > 0 else f"↑ {self.top} more" if self.top else "")
        return lines[self.top :]


def clickable(text: Text, action: str) -> Text:
    """The action is the pane's own, unless it names another namespace, as in `app.quit`."""
    return Text.assemble(text, meta={"@click": action})


def as_key(text: Text, key: str) -> Text:
    """A click on it is a press of the key."""
    return clickable(text, f"app.simulate_key({key!r})")


def changed_part(old: Strip, new: Strip, y: int) -> list[Region]:
    """One region at most: for each, Textual sends the line anew from the pane's left edge."""
    before = set(_placed(old))
    ends = [x + piece.cell_length for x, piece in _placed(new) if (x, piece) not in before]
    return [Region(0, y, end, 1) for end in ends[-1:]]


def _placed(strip: Strip) -> Iterator[tuple[int, Segment]]:
    return zip(accumulate((piece.cell_length for piece in strip), initial=0), strip, strict=False)


def centred(message: str, width: int, height: int) -> list[Text]:
    """What an empty pane says."""
    lines = [Text(line.plain.strip().center(width), "dim") for line in wrapped(message, width)]
    return [Text()] * ((height - len(lines)) // 2) + lines


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")
