"""Some cases timed beside the host's BLAS and CLBlast. It goes on only while it is on show."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.worker import Worker

from tuitune.display import benchmark
from tuitune.display.drawing import bar, labelled, wrapped
from tuitune.engine.benchmark.messages import News
from tuitune.engine.errors import TuituneError
from tuitune.engine.service.benchmark import Benchmark
from tuitune.ui.background import each_in_background
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Reader
from tuitune.ui.sheet import Sheet
from tuitune.ui.tracker import Card
from tuitune.ui.views.view import View


class BenchView(View):
    """It is about a card and some cases."""

    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #bench-summary {
        max-height: 50%;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.show('inspector')", "back", tooltip="stop timing, and go back"),
        Binding("b", "again", "again", tooltip="time them again"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._progress = Pane(self._draw_progress, id="bench-progress", fit=True)
        self._sheet = Sheet(id="bench-cases")
        self._board, self._count, self._error = benchmark.Board(), 0, ""
        self._timing: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield self._progress
        yield self._sheet
        yield Reader(self._draw_summary, id="bench-summary", title="Summary", fit=True)

    def enter(self) -> None:
        self.screen.set_focus(self._sheet)
        self.action_again()

    def leave(self) -> None:
        if self._timing:
            self._timing.cancel()
        self._timing = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "again" or not self._timing

    def action_again(self) -> None:
        card, cases = self.about
        question = Benchmark.of(card.listing, cases)
        self._board, self._count, self._error = benchmark.Board(), len(question.keys), ""
        self._progress.caption(f"Bench on {card.listing.device.name}")
        self._sheet.start("Cases")
        self._timing = self.run_worker(self._time(card, question), exclusive=True)

    def on_data_table_row_highlighted(self) -> None:
        self.redraw()

    async def _time(self, card: Card, question: Benchmark) -> None:
        try:
            if not question.keys:
                raise TuituneError(
                    f"{card.listing.device.name} can make none of these calls; pick another cell"
                )
            await each_in_background(partial(card.machine.host.ask, question), self._take)
        except TuituneError as error:
            self._error = str(error)
        self._timing = None
        self.redraw()

    def _take(self, news: News) -> None:
        self._board.take(news)
        if news.result:
            if not self._sheet.row_count:
                self._sheet.start("Cases", self._board.headings)
            self._sheet.append(self._board.cells(news.result)[: len(self._sheet.columns)])
        if news != News():
            self.redraw()

    def _draw_progress(self, width: int, height: int) -> list[Text]:
        done = len(self._board.results)
        count = f" {done} of {self._count}"
        colour = "red" if self._error else "cyan" if self._timing else "green"
        lines = [Text.assemble(bar(done / (self._count or 1), width - len(count), colour), count)]
        if self._error:
            return lines + wrapped(Text(f"✗ {self._error}", "red"), width)
        return [*lines, Text(self._board.doing, "dim") if self._timing else Text("✓ done", "green")]

    def _draw_summary(self, width: int, height: int) -> list[Text]:
        board, row = self._board, self._sheet.cursor_row
        figures = benchmark.details(board.results[row]) if len(board.results) > max(1, row) else []
        warnings = [line for warning in board.warnings for line in wrapped(Text(warning, "yellow"), width)]
        return warnings + labelled(figures + board.summary(), width)
