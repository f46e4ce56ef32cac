"""The third screen: a run as it goes, and what came of it."""

from itertools import accumulate
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from tuitune.display import formatting
from tuitune.display.drawing import bar, labelled
from tuitune.display.grid import row_noun
from tuitune.display.logbook import Filter
from tuitune.display.results import Tally, best_rate, gain_text
from tuitune.engine.service.protocol import Command
from tuitune.ui import plots
from tuitune.ui.log_lines import latest_lines
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Reader, centred
from tuitune.ui.table import Column, Table
from tuitune.ui.views import progress
from tuitune.ui.views.cases import CaseTable
from tuitune.ui.views.health_pane import HealthPane
from tuitune.ui.views.steering import SteeringView, obeys

_STAR = " ★"  # on the routine that goes first


class RunView(SteeringView):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #run-cases, #run-summary, #run-health {
        display: none;
    }

    #run-summary {
        max-height: 70%;
    }

    #run-tables {
        height: auto;
    }

    #run-lower {
        layout: horizontal;
        height: 1fr;
    }

    #run-plot, #run-log {
        width: 1fr;
    }

    RunView.-ended #run-summary {
        display: block;
    }

    RunView.-roomy {
        #run-lower {
            layout: vertical;
        }

        #run-log {
            height: 30%;
            min-height: 4;
        }
    }

    .-wide RunView {
        #run-body {
            layout: horizontal;
        }

        #run-tables, #run-lower {
            width: 1fr;
            height: 1fr;
        }

        #run-cases {
            display: block;
        }
    }

    RunView.-health #run-health {
        display: block;
        height: 10;
    }

    .-wide RunView.-health #run-health {
        height: 14;
    }

    RunView.-cramped {
        #run-lower {
            display: none;
        }

        #run-tables {
            height: 1fr;
        }

        #run-routines {
            min-height: 100%;
            max-height: 100%;
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "f", "skip", "do this first", tooltip="skip ahead to this routine or kernel; again, back to all"
        ),
        Binding("enter", "winners", "winners", tooltip="this row's cases and winners"),
        Binding("f", "explain", show=False),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[Tally]] = [
            Column("routine", 7, lambda tally, _: self._routine_name(tally)),
            Column("", 5, _routine_bar, grows=1),
            Column("cases", 7, lambda t, _: f"{t.progress.done}/{t.progress.cases}", right=True),
            Column("rate", 7, lambda t, _: Text(formatting.rate(t.gflops), "bold"), right=True),
            Column("gain", 6, lambda tally, _: gain_text(tally.gain), right=True),
            Column(
                "failed",
                6,
                lambda t, _: Text(f"{t.failures:,}", "red" if t.failures else "dim"),
                right=True,
                needs=52,
            ),
        ]
        self._routines = Table(columns, lambda t: t.row, id="run-routines")
        self._routines.on_cursor = self._moved
        self._health = HealthPane(id="run-health")
        self._cases = CaseTable(id="run-cases")
        self._progress = Pane(self._draw_progress, id="run-progress", fit=True)
        self._plot = Pane(self._draw_plot, id="run-plot")
        self._summary = Reader(self._draw_summary, id="run-summary", title="Summary")
        self._following = True  # the cursor is on the fastest routine, until the user moves it

    def compose(self) -> ComposeResult:
        yield self._progress
        with Vertical(id="run-body"):
            with Vertical(id="run-tables"):
                yield self._routines
                yield self._cases
                yield self._health
            with Vertical(id="run-lower"):
                yield self._plot
                yield Pane(self._draw_log, id="run-log", title="Log")
        yield self._summary

    @property
    def wants_health(self) -> bool:
        return bool(self.tracker and self.tracker.state == "running")

    def enter(self) -> None:
        self.screen.set_focus(self._routines)

    def prepare(self) -> None:
        tracker = self.tracker
        tallies = tracker.figures.tallies if tracker and not tracker.starting else []
        self._routines.empty = self.why_empty
        self._routines.show(tallies)
        self._routines.set_width(
            "routine", max((len(tally.row) + len(_STAR) for tally in tallies), default=0)
        )
        self._routines.headings["routine"] = noun = row_noun(tally.row for tally in tallies)
        self._routines.caption(f"{formatting.capitalised(noun)}s")
        self._routines.want_lines(max(2, len(tallies) + 1))
        self._routines.headings["rate"] = unit = tallies[0].states[0].case.unit if tallies else ""
        if self._following and tallies:
            self._routines.select(max(tallies, key=lambda tally: tally.gflops or 0).row)
        selected = self._routines.selected
        self._cases.show_cases(selected.states if selected else [], tracker.standings if tracker else None)
        if selected and not self._cases.has_focus:
            self._cases.select(max(selected.states, key=lambda state: best_rate(state) or 0).case.key)
        self._cases.caption(f"Cases of {selected.row}" if selected else "Cases")
        state = self._cases.selected
        self._plot.caption(
            f"{state.case.key}: {unit}" if state else "Best rate", "─ best  • trial  ╌ default"
        )
        self._progress.caption(tracker.name if tracker else "Run")
        if tracker:
            self._health.show(tracker.machine, tracker.card, self.wants_health)
        self._share_room(ended=bool(tallies and tracker and not tracker.is_busy))

    def _share_room(self, ended: bool) -> None:
        """The plot and the log get what the routines and the summary leave."""
        width, height = self.screen.size
        summary = len(self._draw_summary(width - 4, height)) if ended else 0
        self._summary.want_lines(summary)
        head = len(self._draw_progress(width - 4, height)) + 2
        spare = height - 2 - head - (summary + 2) * ended
        below_routines = spare - len(self._routines.items) - 3
        spare = spare if self.screen.has_class("-wide") else below_routines
        self.set_class(ended, "-ended")
        self.set_class(bool(self.tracker and self.tracker.is_busy) and below_routines >= 20, "-health")
        self.set_class(spare >= 11, "-roomy")
        self.set_class(spare < 5, "-cramped")

    def on_resize(self) -> None:
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "skip":
            return bool(self.tracker and obeys(self.tracker, "stop")) and len(self._routines.items) > 1
        return bool(self._routines.items) if action == "winners" else super().check_action(action, parameters)

    def action_skip(self) -> None:
        self._following = False
        if not (tally := self._routines.selected):
            return
        if tally.row == self._focus():
            self.steer(Command("focus", ""))
        elif tally.progress.complete:
            self.say(f"{tally.row} is done already.")
        else:
            self.steer(Command("focus", tally.row))

    def action_winners(self) -> None:
        if tally := self._routines.selected:
            state = (self._cases.has_focus and self._cases.selected) or tally.states[0]
            self.show("inspector", state.case)

    def _moved(self) -> None:
        self._following = False

    def _focus(self) -> str:
        return self.tracker.watch.live.focus if self.tracker and self.tracker.watch.live else ""

    def _routine_name(self, tally: Tally) -> Text:
        return Text.assemble((tally.row, "bold"), (_STAR * (tally.row == self._focus()), "yellow"))

    def _draw_progress(self, width: int, height: int) -> list[Text]:
        if not self.tracker or not self.tracker.exists:
            return [Text("No run", "dim")]
        has_pane, is_tall = self.has_class("-health"), self.screen.has_class("-tall")
        return progress.progress_lines(self.tracker, width, with_health=not has_pane, is_tall=is_tall)

    def _draw_plot(self, width: int, height: int) -> list[Text]:
        """Of one case: over several, the best rate would rise with their size and not with tuning."""
        tracker, state = self.tracker, self._cases.selected
        if not tracker or not state:
            return []
        trials = list(state.trials.values())
        spent = accumulate(tracker.costs.get(trial.at, 0.0) for trial in trials)
        rates = [plots.plottable(state.case.gflops(trial.seconds)) for trial in trials]
        points = [(at, rate) for at, rate in zip(spent, rates, strict=True) if rate]
        if not points:
            return centred("No variant has been timed yet.", width, height)
        return plots.best_over_time(points, rates[0], width, height)  # the default is tried first

    def _draw_log(self, width: int, height: int) -> list[Text]:
        groups = self.tracker.logbook.groups(Filter()) if self.tracker else []
        if not groups:
            return centred("Nothing has happened yet.", width, height)
        return latest_lines([(group, Text()) for group in groups[-max(1, height) :]], width, height)

    def _draw_summary(self, width: int, height: int) -> list[Text]:
        return labelled(self.tracker.figures.summary, width) if self.tracker else []


def _routine_bar(tally: Tally, room: int) -> Text:
    done = tally.progress
    colour = "red" if done.failed else "green" if done.complete else "cyan"
    return Text.assemble(bar(done.percent / 100, room - 5, colour), f"{int(done.percent):4}%")
