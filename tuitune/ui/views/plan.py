"""The second screen: what to tune, and how much of it is done already."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from tuitune.display import formatting
from tuitune.display.drawing import bar, wrapped
from tuitune.display.grid import grid_lines
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.scope import Field
from tuitune.engine.planning.plan import Request
from tuitune.engine.store.database import CaseState, Progress
from tuitune.ui.dialogs import Prompt
from tuitune.ui.draft import takes_one
from tuitune.ui.messages import Start
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Reader, centred
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import case_table
from tuitune.ui.views.view import View

_LABEL_WIDTH = 14


class Outlook(NamedTuple):
    """What the draft comes to on one device."""

    tracker: Tracker
    request: Request | None
    states: list[CaseState]  # as the run would find them
    error: str = ""
    notes: Sequence[str] = ()


class Form(Pane, can_focus=True):
    pass


class PlanView(View):
    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #plan-size {
        width: 1fr;
    }

    #plan-cases {
        display: none;
        width: 1fr;
    }

    .-tall #plan-cases, .-wide #plan-cases {
        display: block;
    }

    .-wide #plan-below {
        layout: horizontal;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", "start", tooltip="start the run"),
        Binding("space", "change", "change", tooltip="switch the option, or type a new value"),
        Binding("o", "only", "only this", tooltip="only this routine, or only this precision"),
        Binding("a", "all", "all", tooltip="all routines, or all precisions"),
        Binding("n", "start_over", "new plan", tooltip="a new plan, instead of continuing the last run"),
        Binding("up,k", "field(-1)", "the field above", show=False),
        Binding("down,j", "field(1)", "the field below", show=False),
        Binding("left,h", "option(-1)", "the option before", show=False),
        Binding("right,l", "option(1)", "the next option", show=False),
        Binding("escape", "app.show('devices')", "back", tooltip="back to the devices"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._form = Form(self._draw_form, id="plan-form")
        self._work = Reader(self._draw_work, id="plan-size", title="The work")
        self._cases = case_table(self, id="plan-cases", title="Cases", brief=True)
        self._cases.leads = False
        self._field, self._options = 0, Counter[int]()  # the cursor's field, and its option in each
        self._outlooks: list[Outlook] = []
        self._outlooks_for: object = None

    def compose(self) -> ComposeResult:
        yield self._form
        with Vertical(id="plan-below"):
            yield self._work
            yield self._cases

    @property
    def field(self) -> Field:
        return self.model.draft.fields[self._field]

    def enter(self) -> None:
        if self.model.picked:
            self.model.current = self.model.tracker_of(self.model.picked[0])
        self.screen.set_focus(self._form)

    def prepare(self) -> None:
        draft, trackers = self.model.draft, [self.model.tracker_of(one) for one in self.model.picked]
        lengths = [(tracker, tracker.loaded and tracker.database.length) for tracker in trackers]
        if self._outlooks_for != (draft.selection, draft.continuing, lengths):
            if trackers and trackers[0].loaded:
                draft.offer_to_continue(trackers[0].database)
            self._outlooks = [self._outlook(tracker) for tracker in trackers]
            self._outlooks_for = draft.selection, draft.continuing, lengths
            if not self._cases.has_focus:
                self._cases.show([])  # back to the first
            self._cases.show(self._outlooks[0].states if self._outlooks else [])
        title = "Continue the last run" if draft.continuing else "Plan"
        if file := draft.selection.scope.file:
            title = f"Plan: the calls in {formatting.path(file)}"
        self._form.caption(title, self.field.hint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("only", "all"):
            return bool(self.field.options) and self.model.draft.is_of_scope(self.field)
        return action != "start_over" or self.model.draft.continuing

    def action_field(self, step: int) -> None:
        self._field = (self._field + step) % len(self.model.draft.fields)

    def action_option(self, step: int) -> None:
        self._options[self._field] = (self._options[self._field] + step) % (len(self.field.options) or 1)

    def action_change(self) -> None:
        field, draft = self.field, self.model.draft
        if field.options:
            self._edit(partial(draft.toggle, field, self._option()))
        else:
            hint = f"{field.hint}\nLeft empty: {draft.blank(field)}."
            prompt = Prompt(field.label, hint, draft.text(field), partial(draft.enter, field))
            self.app.push_screen(prompt, lambda _: self.redraw())

    def action_only(self) -> None:
        self._edit(partial(self.model.draft.choose, self.field, (self._option(),)))

    def action_all(self) -> None:
        self._edit(partial(self.model.draft.choose, self.field, ()))

    def action_start_over(self) -> None:
        self._edit(self.model.draft.start_over)

    def action_start(self) -> None:
        self.run_worker(self._start(), exclusive=True)

    async def _start(self) -> None:
        """Enter may come before the devices are known."""
        if not self.model.inventory:
            self.say("The run starts as soon as the devices are known.")
            while not self.model.inventory:
                await asyncio.sleep(0.02)
            self.app.clear_notifications()
        while not self.model.read():
            await asyncio.sleep(0.002)
        self.prepare()
        if error := next((one.error for one in self._outlooks if one.error), self._why_no_device()):
            self.say(error, error=True)
        else:
            self.post_message(Start([(one.tracker, one.request) for one in self._outlooks if one.request]))

    def _why_no_device(self) -> str:
        inventory = self.model.inventory
        return (
            ""
            if self.model.picked
            else inventory.why_none_usable
            if inventory
            else "Looking for OpenCL devices…"
        )

    def _option(self) -> str:
        return self.field.options[self._options[self._field]][0]

    def _edit(self, change: Callable[[], None]) -> None:
        try:
            change()
        except TuituneError as error:
            self.say(str(error))

    def _outlook(self, tracker: Tracker) -> Outlook:
        assert tracker.device and tracker.standings
        try:
            request = self.model.draft.request(tracker.device, tracker.database)
        except TuituneError as error:
            return Outlook(tracker, None, [], str(error))
        states = []
        for case in request.cases:
            state = tracker.database.cases.get(case.key)
            if not state or request.rebuild or tracker.standings.standing(state) in ("stale", "failed"):
                state = CaseState(case, state.variants if state else 0)
            states.append(replace(state, variants=state.goal(request.variants)))
        notes = self.model.draft.selection.scope.notes(tracker.device)
        return Outlook(tracker, request, states, tracker.error, notes)

    def _draw_form(self, width: int, height: int) -> list[Text]:
        lines, cursor = [], 0
        for index, field in enumerate(self.model.draft.fields):
            here = index == self._field
            line = Text.assemble((f"{'▸' if here else ' '} {field.label}".ljust(_LABEL_WIDTH), "cyan"))
            for number, choice in enumerate(self._choices(field, roomy=width >= 90)):
                if number and line.cell_len + choice.cell_len > width:
                    lines.append(line)
                    line = Text(" " * _LABEL_WIDTH)
                if here and number == self._options[index]:
                    choice, cursor = self._form.highlighted(choice), len(lines)
                line.append_text(choice)
            lines.append(line)
        self._form.want_lines(max(1, min(len(lines), self.size.height - 5)))
        return lines[max(0, cursor - height + 1) :]

    def _choices(self, field: Field, roomy: bool) -> list[Text]:
        draft, space = self.model.draft, " " * roomy
        if not field.options:
            value = draft.text(field)
            return [Text.assemble(space, (value, "bold") if value else (draft.blank(field), "dim"), " ")]
        marks = ("( )", "(•)") if takes_one(field) else ("[ ]", "[x]")
        choices = []
        for value, label in field.options:
            on = draft.is_on(field, value)
            mark = (marks[on] + space, "green" if on else "dim")
            choices.append(Text.assemble(space, mark, (label, "" if on else "dim"), " "))
        return choices

    def _draw_work(self, width: int, height: int) -> list[Text]:
        if not self._outlooks:
            return (
                wrapped(self._why_no_device(), width)
                if self.model.inventory
                else centred(self._why_no_device(), width, height)
            )
        lines = []
        for outlook in self._outlooks:
            if len(self._outlooks) > 1:
                lines.append(Text(outlook.tracker.name, "bold"))
            lines += (
                wrapped(Text(f"✗ {outlook.error}", "red"), width)
                if outlook.error
                else _amount(outlook, width)
            )
        for note in dict.fromkeys(note for outlook in self._outlooks for note in outlook.notes):
            lines += wrapped(Text(f"{note[0].upper()}{note[1:]}.", "yellow"), width)
        first = self._outlooks[0]
        if first.states and first.tracker.standings:
            gap = [Text()] * (height > len(lines) + 8)
            gap += [Text(f"On {first.tracker.name}:", "dim")] * (len(self._outlooks) > 1)
            lines += gap + grid_lines(first.tracker.standings.cells(first.states), width)
        return lines


def _amount(outlook: Outlook, width: int) -> list[Text]:
    progress = Progress.of(outlook.states)
    left = sum(max(0, state.goal() - len(state.trials)) for state in outlook.states if not state.is_settled())
    words = Text.assemble(
        (formatting.count(progress.cases, "case"), "bold"), f", {formatting.count(left, 'trial')} to go"
    )
    budget = outlook.request and outlook.request.budget
    if progress.complete:
        words = Text(f"✓ Already complete: {formatting.count(progress.cases, 'case')}", "green")
    elif pace := outlook.tracker.seconds_per_trial:
        words.append(f": about {formatting.rough_duration(left * pace)} at the pace of earlier runs")
    elif not budget:
        words.append(". Stopping early loses nothing.", "dim")
    if budget and not progress.complete:
        words.append(f"; stops after {formatting.duration(budget)}")
    done = f" {int(progress.percent)}% done already"
    return [
        *wrapped(words, width),
        Text.assemble(bar(progress.percent / 100, width - len(done), "green"), done),
    ]
