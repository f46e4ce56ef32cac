"""The plan's fields: options to tick, and lines to type in."""

import asyncio
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input

from tuitune.display.drawing import fitted, wrapped
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.scope import Field
from tuitune.ui.background import in_background
from tuitune.ui.draft import Draft, takes_one
from tuitune.ui.messages import Changed, Say
from tuitune.ui.panes import Pane, clickable
from tuitune.ui.paths import complete_path

_LABEL_WIDTH = 14
_BRIEF_WAIT = 0.3  # for a file to be read, before the screen says so and answers keys again


class Line(Input):
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit"  # Enter is the view's


class Form(Pane, can_focus=True):
    """One Input moves to the field under the cursor. A widget for each option would be slow to appear."""

    DEFAULT_CSS = """
    Form > Line {
        width: 1fr;
        background: $panel;
    }
    """

    def __init__(self, draft: Draft, id: str) -> None:
        super().__init__(id=id)
        self._draft, self._cursor = draft, ""  # the name of its field
        self._options: dict[str, int] = {}  # the cursor's option in each field, once it has moved
        self._line = Line(compact=True)
        self._line.cursor_blink = self._line.display = False
        self._given = ""  # the text that the line had from the draft
        self._reading: asyncio.Task[None] | None = None
        self._error = self._refused = ""  # why a text makes no sense, and that text
        self._matches = ""  # of a path that could not be completed
        self.most_lines = 1

    def compose(self) -> ComposeResult:
        yield self._line

    @property
    def field(self) -> Field:
        fields = self._draft.fields
        return next((field for field in fields if field.name == self._cursor), self._first_field)

    @property
    def _first_field(self) -> Field:
        """The first that most people change. It takes no typing, so that the digits still switch screens."""
        library, *others = self._draft.fields
        return others[0] if others[0].options else library

    @property
    def option(self) -> str:
        return self.field.options[self._option_index][0]

    @property
    def _option_index(self) -> int:
        field = self.field
        chosen = (index for index, (value, _) in enumerate(field.options) if self._draft.is_on(field, value))
        return self._options.get(field.name, next(chosen, 0) if takes_one(field) else 0)

    @property
    def is_typing(self) -> bool:
        return self.screen.focused is self._line

    @property
    def is_edited(self) -> bool:
        return not self.field.options and self._line.value != self._given

    def leave_line(self) -> None:
        """Drops what has been typed, and puts the cursor where keys are commands."""
        self.revert()
        if not self.field.options:
            self._cursor = ""
        self.take_focus()

    def take_focus(self) -> None:
        self.can_focus = bool(self.field.options)
        self._line.display = not self.can_focus
        self.screen.set_focus(self if self.can_focus else self._line)

    def follow_draft(self) -> None:
        if not self.field.options and not self.is_edited and self._given != self._draft.text(self.field):
            self.revert()

    def revert(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._reading, self._error, self._matches = None, "", ""
        if not (field := self.field).options:
            self._line.value = self._given = self._draft.text(field)
            self._line.placeholder = self._draft.blank(field)
            self._line.select_all()

    async def accept(self, patience: float | None = _BRIEF_WAIT) -> bool:
        """Takes what has been typed into the draft. Returns whether nothing is left to take."""
        if self.is_edited and not self._reading:
            self._reading = asyncio.create_task(self._read(self.field, self._line.value))
        if self._reading:
            await asyncio.wait([self._reading], timeout=patience)
        return not self.is_edited

    def complete_path(self) -> None:
        self._matches = complete_path(self._line, self.field.endings)

    async def step(self, fields: int) -> None:
        names = [field.name for field in self._draft.fields]
        await self._go(names[(names.index(self.field.name) + fields) % len(names)])

    def step_option(self, options: int) -> None:
        self._options[self.field.name] = (self._option_index + options) % len(self.field.options)

    def toggle(self) -> None:
        try:
            self._draft.toggle(self.field, self.option)
        except TuituneError as error:
            self.post_message(Say(str(error)))

    async def action_point(self, name: str, option: int | None = None) -> None:
        if await self._go(name) and option is not None:
            self._options[name] = option
            self.toggle()

    async def on_mouse_scroll_down(self) -> None:
        await self.run_action("wheel(1)")

    async def on_mouse_scroll_up(self) -> None:
        await self.run_action("wheel(-1)")

    async def action_wheel(self, fields: int) -> None:
        await self.step(fields)

    def on_input_changed(self) -> None:
        self._error = "" if self._line.value != self._refused else self._error
        self.post_message(Changed())

    async def on_input_blurred(self) -> None:
        if self.app.app_focus and not self._error:
            await self.accept()

    def draw(self, width: int, height: int) -> list[Text]:
        lines: list[Text] = []
        cursor, end, current = 0, 0, self.field.name
        for field in self._draft.fields:
            here = field.name == current
            label = Text(f"{'▸' if here else ' '} {field.label}".ljust(_LABEL_WIDTH), "cyan")
            line, cursor = clickable(label, f"point({field.name!r})"), len(lines) if here else cursor
            for number, choice in enumerate(self._choices(field, width)):
                if number and line.cell_len + choice.cell_len > width:
                    lines.append(line)
                    line = Text(" " * _LABEL_WIDTH)
                if here and field.options and field.options[number][0] == self.option:
                    choice, cursor = self.highlighted(choice), len(lines)
                line.append_text(choice)
            lines.append(line)
            if here:
                lines += [
                    Text.assemble(" " * _LABEL_WIDTH, one) for one in self._remark(width - _LABEL_WIDTH)
                ]
                end = len(lines)
        self.want_lines(max(1, min(len(lines), self.most_lines)))
        top = max(0, min(cursor, end - height))
        if (margin := (cursor - top, 0, 0, _LABEL_WIDTH)) != self._line.styles.margin:
            self._line.styles.margin = margin
        return lines[top:]

    async def _go(self, name: str) -> bool:
        """The cursor stays at a text that makes no sense."""
        if not await self.accept():
            return False
        self._cursor = name
        self.revert()
        self.take_focus()
        return True

    async def _read(self, field: Field, text: str) -> None:
        try:
            self._draft.put(field, await in_background(partial(self._draft.parse, field, text)))
            self._reading, self._given = None, text
            if self._line.value == text:
                self.revert()
        except TuituneError as error:
            self._reading, self._error, self._refused = None, str(error), text
        self.post_message(Changed())

    def _remark(self, width: int) -> list[Text]:
        if self._error:
            return wrapped(Text(f"✗ {self._error}", "red"), width)
        if self._matches:
            return wrapped(Text(self._matches, "dim"), width)[:2]
        return [Text("Reading…", "yellow")] if self._reading and self.field.endings else []

    def _choices(self, field: Field, width: int) -> list[Text]:
        draft, space = self._draft, " " * (width >= 90)
        if not field.options:
            value = draft.text(field)
            text = Text(value, "bold") if value else Text(draft.blank(field), "dim")
            return [clickable(fitted(text, width - _LABEL_WIDTH), f"point({field.name!r})")]
        marks = ("( )", "(•)") if takes_one(field) else ("[ ]", "[x]")
        choices = []
        for number, (value, label) in enumerate(field.options):
            on = draft.is_on(field, value)
            mark = (marks[on] + space, "green" if on else "dim")
            choice = Text.assemble(mark, (label, "" if on else "dim"), " ", space)
            choices.append(clickable(choice, f"point({field.name!r}, {number})"))
        return choices
