"""The second screen: what to tune, and how much of it is done already."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from tuitune.display import formatting
from tuitune.display.drawing import bar, labelled, wrapped
from tuitune.display.grid import grid_lines
from tuitune.engine.libraries.registry import library
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.database import CaseState, Progress
from tuitune.kernels.model.device import Device
from tuitune.ui.background import in_background
from tuitune.ui.messages import Order, Start
from tuitune.ui.model import Model
from tuitune.ui.outlook import Prospect, prospect_of, states_for
from tuitune.ui.panes import Reader
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import CaseTable
from tuitune.ui.views.form import Form
from tuitune.ui.views.view import View


class Outlook(NamedTuple):
    """What the draft comes to on one database."""

    tracker: Tracker
    prospect: Prospect
    states: list[CaseState]

    @property
    def error(self) -> str:
        machine = self.tracker.machine
        trouble = machine.trouble and machine.host.naming(machine.trouble)
        request = self.prospect.request
        missing = request and machine.host.is_local and library(request.library).why_missing()
        return trouble or missing or self.prospect.error or self.tracker.error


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
        Binding("enter", "accept", "accept", tooltip="accept what you have typed"),
        Binding("enter", "start(False)", "start", tooltip="start the run"),
        Binding("enter", "start(True)", "queue", tooltip="put the plan behind the run that is under way"),
        Binding("space", "switch", "switch", tooltip="switch the option; in other fields, just type"),
        Binding("o", "only", "only this", tooltip="only this routine, or only this precision"),
        Binding("a", "all", "all", tooltip="all routines, or all precisions; again for the usual ones"),
        Binding("n", "start_over", "new plan", tooltip="a new plan, instead of continuing the last run"),
        Binding("tab", "complete", "complete", tooltip="complete the name of a file"),
        Binding("up,k", "field(-1)", "the field above", show=False),
        Binding("down,j", "field(1)", "the field below", show=False),
        Binding("left,h", "option(-1)", "the option before", show=False),
        Binding("right,l", "option(1)", "the next option", show=False),
        Binding(
            "escape", "leave_line", "leave field", tooltip="drop what you have typed, and leave the field"
        ),
        Binding("escape", "app.show('devices')", "back", tooltip="back to the devices"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._form = Form(model.draft, id="plan-form")
        self._work = Reader(self._draw_work, id="plan-size")
        self._cases = CaseTable(id="plan-cases", title="Cases", brief=True)
        self._cases.leads = False
        self._prospects: dict[Device, asyncio.Task[Prospect]] = {}
        self._prospects_for: Selection | None = None
        self._outlooks: list[Outlook] = []  # they stay on show until the next are ready
        self._outlooks_for: object = None
        self._is_current = False

    def compose(self) -> ComposeResult:
        yield self._form
        with Vertical(id="plan-below"):
            yield self._work
            yield self._cases

    @property
    def _trackers(self) -> list[Tracker]:
        return [card.tracker for card in self.model.picked if card.tracker]

    def enter(self) -> None:
        self.model.current = next(iter(self._trackers), self.model.current)
        self._prospects_for = None  # the user's files may have changed
        self._form.leave_line()

    def prepare(self) -> None:
        draft, form = self.model.draft, self._form
        trackers = [tracker for tracker in self._trackers if tracker.loaded]
        databases = [(tracker, tracker.database.length, tracker.is_busy) for tracker in trackers]
        if self._outlooks_for != (draft.selection, draft.continuing, databases) or not self._prospects_for:
            if trackers:
                draft.offer_to_continue(None if trackers[0].is_busy else trackers[0].database)
            outlooks = [self._outlook(tracker) for tracker in trackers]
            self._is_current = all(outlooks)
            if self._is_current:
                self._show(list(filter(None, outlooks)))
                self._outlooks_for = draft.selection, draft.continuing, databases
        self._work.caption(
            f"The work on {len(self._trackers)} devices" if len(self._trackers) > 1 else "The work"
        )
        form.follow_draft()
        form.most_lines = self.screen.size.height - 8
        file = draft.selection.scope.file
        title = f"Plan from {formatting.path(file)}" if file else "Plan"
        form.caption("Continue the last run" if draft.continuing else title, form.field.hint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        field, draft, is_typing = self._form.field, self.model.draft, self._form.is_typing
        is_choosing = self.screen.focused is self._form
        would_queue = bool(self._trackers) and all(tracker.is_busy for tracker in self._trackers)
        return {
            "accept": self._form.is_edited,
            "start": not self._form.is_edited and parameters == (would_queue,),
            "switch": is_choosing,
            "option": is_choosing,
            "only": is_choosing and draft.is_of_scope(field),
            "all": is_choosing and draft.is_of_scope(field),
            "start_over": draft.continuing,
            "complete": is_typing and bool(field.endings),
            "leave_line": is_typing,
        }.get(action, True)

    async def action_accept(self) -> None:
        await self._form.accept()

    async def action_field(self, step: int) -> None:
        await self._form.step(step)

    def action_option(self, step: int) -> None:
        self._form.step_option(step)

    def action_switch(self) -> None:
        self._form.toggle()

    def action_only(self) -> None:
        self.model.draft.choose(self._form.field, (self._form.option,))

    def action_all(self) -> None:
        draft, field = self.model.draft, self._form.field
        everything = tuple(value for value, _ in field.options)
        draft.choose(field, () if all(draft.is_on(field, value) for value in everything) else everything)

    def action_complete(self) -> None:
        self._form.complete_path()

    def action_leave_line(self) -> None:
        self._form.leave_line()

    def action_start_over(self) -> None:
        self.model.draft.start_over()

    def action_start(self, queues: bool) -> None:
        """`queues` only tells the two bindings apart."""
        if self.model.draft.selection.scope.file:
            self._prospects_for = None  # it may have been edited since
        self.run_worker(self._start(), exclusive=True)

    async def _start(self) -> None:
        """Enter may come before the devices are known. A host that is slow to answer starts later."""
        model, told = self.model, set[Tracker]()
        if not model.picked and model.awaited:
            self.say("The run starts as soon as the devices are known.")
        selection = None
        while model.awaited or any(map(_is_due, set(self._trackers) - told)):
            self.prepare()
            if selection not in (None, model.draft.selection):
                return self.say("The plan has changed, so it was not started on the hosts that were late.")
            if self._is_current and (ready := [one for one in self._outlooks if one.tracker not in told]):
                self._order(ready, is_late=bool(told))
                told |= {outlook.tracker for outlook in ready}
                selection = model.draft.selection
            await asyncio.sleep(0.02)
        return None if told else self.say(self._why_no_device(), error=True)

    def _order(self, outlooks: Sequence[Outlook], is_late: bool) -> None:
        """A device that cannot do it holds up no other."""
        self.app.clear_notifications()
        orders = [
            Order(one.tracker, one.prospect.request, one.prospect.enclosure)
            for one in outlooks
            if one.prospect.request and not one.error
        ]
        if orders:
            has_more = bool(self.model.awaited) or len(outlooks) < len(self._trackers)
            self.post_message(Start(orders, is_late, has_more))
        if errors := dict.fromkeys(outlook.error for outlook in outlooks if outlook.error):
            self.say("\n".join(errors), error=True)

    def _why_no_device(self) -> str:
        machine = self.model.machines[0]
        if self.model.awaited:
            return "Looking for OpenCL devices…"
        if machine.inventory and machine.inventory.usable:
            return "No device is picked. Press 1 to pick one."
        return machine.host.naming(
            machine.inventory.why_none_usable if machine.inventory else machine.trouble
        )

    def _outlook(self, tracker: Tracker) -> Outlook | None:
        """None while it is being worked out."""
        draft, device = self.model.draft, tracker.device
        assert device
        if self._prospects_for != draft.selection:
            self._prospects, self._prospects_for = {}, draft.selection
        if request := draft.continuation(tracker.database):
            return Outlook(tracker, Prospect(request), states_for(request, tracker))
        if device not in self._prospects:
            self._prospects[device] = asyncio.create_task(
                in_background(partial(prospect_of, draft.selection, device))
            )
            self._prospects[device].add_done_callback(lambda _: self.redraw())
            self._outlooks_for = None
        if not self._prospects[device].done():
            return None
        prospect = self._prospects[device].result()
        return Outlook(tracker, prospect, states_for(prospect.request, tracker) if prospect.request else [])

    def _show(self, outlooks: list[Outlook]) -> None:
        self._outlooks = outlooks
        if not self._cases.has_focus:
            self._cases.show([])  # back to the first
        for first in outlooks[:1]:
            self._cases.show_cases(first.states, first.tracker.standings)

    def _draw_work(self, width: int, height: int) -> list[Text]:
        if not (outlooks := self._outlooks):
            return wrapped("Working it out…" if self.model.picked else self._why_no_device(), width)
        lines, several = [], len(self._trackers) + len(self.model.awaited) > 1
        for outlook in outlooks:
            name = (f"{outlook.tracker.full_name}: " * several, "bold")
            lines += wrapped(Text.assemble(name, _amount(outlook)), width)
        lines += [] if several or outlooks[0].error else [_done_already(outlooks[0], width)]
        lines += [Text(f"{machine.name} has not answered yet.", "yellow") for machine in self.model.awaited]
        for note in dict.fromkeys(note for outlook in outlooks for note in outlook.prospect.notes):
            lines += wrapped(Text(f"{formatting.capitalised(note)}.", "yellow"), width)
        first = outlooks[0]
        if first.prospect.facts:
            return lines + labelled(first.prospect.facts, width)
        if first.states and first.tracker.standings:
            lines += [Text()] * (height > len(lines) + 8)
            lines += [Text(f"On {first.tracker.full_name}:", "dim")] * several
            cells = first.tracker.standings.cells(first.states)
            rows = {state.case.row for state in first.states}
            lines += grid_lines({place: cell for place, cell in cells.items() if place[0] in rows}, width)
        return lines


def _is_due(tracker: Tracker) -> bool:
    return tracker.loaded or tracker.machine.link != "lost"


def _amount(outlook: Outlook) -> Text:
    progress, request, tracker = Progress.of(outlook.states), outlook.prospect.request, outlook.tracker
    if outlook.error or not request:
        return Text(f"✗ {outlook.error}", "red")
    if not request.cases:
        return Text("This shard has none of the cases.")
    cases, at_most = formatting.count(progress.cases, "case"), "up to " * request.may_leave
    if progress.complete:
        return Text(f"✓ Already complete: {cases}", "green")
    left = sum(max(0, state.goal() - len(state.trials)) for state in outlook.states if not state.is_settled())
    words = Text.assemble((cases, "bold"), f", {at_most}{formatting.count(left, 'trial')} to go")
    if pace := tracker.seconds_per_trial(request.cases[0]):
        duration = formatting.rough_duration(left * pace)
        words.append(f": {at_most or 'about '}{duration} at the pace of earlier runs")
    if request.budget:
        words.append(f"; stops after {formatting.duration(request.budget)}")
    if tracker.is_busy:
        waiting = f" and {count} in the queue" if (count := len(tracker.database.queue)) else ""
        words.append(f". It waits for the run under way{waiting}.", "yellow")
    elif not pace and not request.budget:
        words.append(". Stopping early loses nothing.", "dim")
    return words


def _done_already(outlook: Outlook, width: int) -> Text:
    percent = Progress.of(outlook.states).percent
    words = f" {int(percent)}% done already"
    return Text.assemble(bar(percent / 100, width - len(words), "green"), words)
