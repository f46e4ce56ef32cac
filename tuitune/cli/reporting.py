"""A run for people: bars on a terminal, and plain lines in a pipe."""

import contextlib
import sys
import time

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from tuitune.cli.bars import bar_lines
from tuitune.cli.exits import Exit, warn
from tuitune.cli.json_lines import JsonLines
from tuitune.cli.reporter import Reporter, progress_of
from tuitune.cli.watching import device_name
from tuitune.display import alerts, formatting, results
from tuitune.display.drawing import for_terminal, labelled, show
from tuitune.engine.errors import printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.registry import describe
from tuitune.engine.planning.plan import Request
from tuitune.engine.planning.workload import workload_times
from tuitune.engine.service.client import Watch
from tuitune.engine.service.host import host_flag
from tuitune.engine.service.starting import Beginning
from tuitune.engine.store.records import Case, Closed, Disqualified, Note, Record, Resized, Trial, Winner

_DRAW_EVERY = 1.0
_UNWRAPPED = 1000  # so that a path can be copied in one piece


class Lines(Reporter):
    def __init__(self, detach: bool) -> None:
        super().__init__()
        self._detach = detach

    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None:
        name = f"{watch.host}: " * bool(watch.host) + listing.device.name
        cases = formatting.count(len(request.cases), "case")
        if not request.cases:
            return print(f"{name}: this shard has no case.")
        if beginning == "complete":
            print(f"{name}: already complete, 100% of {cases}. --rebuild tunes again.")
            return self._sum_up(watch, request) if workload_times(watch.database, request) else None
        attached = f"attached to {watch.owner}, which is tuning"
        doing = {"started": "tuning", "queued": "queued behind the run under way:"}.get(beginning, attached)
        print(f"{name}: {doing} {cases}, up to {formatting.count(request.variants, 'variant')} each.")
        if checked := describe(request.cases[0]).checked:
            print(f"Checked: {checked}")
        if self._detach:
            there = host_flag(watch.host)
            print(f"Watch it with `tuitune{there}` or `tuitune status{there}`.")
        return None

    def record(self, watch: Watch, record: Record) -> None:
        match record:
            case Trial(outcome="ok"):
                rate = _rate(watch.database.cases[record.case].case, record.seconds)
                self._say(watch, f"{record.case}: ok, {rate}")
            case Winner():
                rate, gain = _rate(record.case, record.seconds), formatting.against_default(record.gain)
                self._say(watch, f"{record.case.key}: winner, {rate}, {gain}")
            case Trial() | Disqualified() | Resized() | Closed() | Note():
                self._say(watch, formatting.event_line(record))

    def state_changed(self, watch: Watch, state: str, reason: str) -> None:
        if reason:
            self._say(watch, f"paused: {reason}")

    def never_ran(self, watch: Watch, why: str, status: Exit) -> None:
        print(f"{device_name(watch)}: the selection has not run: {why}.")

    def ended(self, watch: Watch, request: Request, status: Exit) -> None:
        progress = progress_of(watch, request)
        how = _ending(watch)
        self._say(watch, f"{how}: {progress.done} of {formatting.count(progress.cases, 'case')} settled")
        if status == Exit.ERROR:
            warn(
                f"{progress.failed} failed; see `tuitune log{host_flag(watch.host)}`"
                if progress.failed
                else how
            )
        if not progress.complete and not watch.last_words:
            print("Nothing is lost: the same `tuitune tune` goes on from here.")
        self._sum_up(watch, request)

    def _sum_up(self, watch: Watch, request: Request) -> None:
        for label, text in results.summary(watch.database, request):
            if label not in ("Left", "Stopped", "Database"):
                print(f"{label}: " + str(text).replace("\n", "\n" + " " * (len(label) + 2)))
        print(f"Database: {_place(watch)}")

    def _say(self, watch: Watch, text: str) -> None:
        device = f"{device_name(watch)}: " * self.is_of_several
        print(f"{int(watch.database.run_progress().percent):3}%  {device}{text}")


class Bars(Lines):
    """Winners and failures scroll by, above bars that stay."""

    def __init__(self, console: Console) -> None:
        super().__init__(detach=False)
        self._console = console
        self._display = self._new_display()
        self._bars: dict[Watch, list[Text]] = {}
        self._drawn_at: dict[Watch, float] = {}

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError):  # the terminal is gone
            self._display.stop()

    def record(self, watch: Watch, record: Record) -> None:
        if not (isinstance(record, Trial) and record.outcome == "ok"):
            super().record(watch, record)

    def tick(self, watch: Watch) -> None:
        super().tick(watch)
        if watch.state != "idle" and time.monotonic() - self._drawn_at.get(watch, 0) >= _DRAW_EVERY:
            self._drawn_at[watch] = time.monotonic()
            if (lines := self._lines(watch)) != self._bars.get(watch):
                self._bars[watch] = lines
                self._display.start()
                self._draw()

    def ended(self, watch: Watch, request: Request, status: Exit) -> None:
        self._display.stop()
        self._display = self._new_display()
        self._bars, self._drawn_at = {}, {}  # those of other devices come back with the next tick
        show(self._lines(watch), self._console)
        super().ended(watch, request, status)
        if not (ended := watch.database.ended) or ended.reason != "stopped":
            self._alarm(watch, _ending(watch))

    def state_changed(self, watch: Watch, state: str, reason: str) -> None:
        super().state_changed(watch, state, reason)
        if reason:
            self._alarm(watch, f"paused: {reason}")

    def _alarm(self, watch: Watch, text: str) -> None:
        """Straight to the terminal, since the bars filter what is printed."""
        print(alerts.alarm(f"{device_name(watch)}: {text}"), end="", file=self._console.file, flush=True)

    def _sum_up(self, watch: Watch, request: Request) -> None:
        rows = [row for row in results.summary(watch.database, request) if row[0] not in ("Left", "Stopped")]
        rows = [
            (label, _place(watch) if watch.host and label == "Database" else text) for label, text in rows
        ]
        show(labelled(rows, _UNWRAPPED), self._console)

    def _new_display(self) -> Live:
        shares_terminal = sys.stderr.isatty()
        return Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stderr=shares_terminal
        )

    def _lines(self, watch: Watch) -> list[Text]:
        name = [Text(device_name(watch), "bold")] * self.is_of_several
        return [for_terminal(line) for line in name + bar_lines(watch, self._console.width)]

    def _draw(self) -> None:
        self._display.update(Group(*(line for lines in self._bars.values() for line in lines)), refresh=True)


def reporter_for(as_json: bool, detach: bool) -> Reporter:
    if as_json:
        return JsonLines()
    console = Console()
    has_bars = sys.stdout.isatty() and not detach and not console.is_dumb_terminal
    return Bars(console) if has_bars else Lines(detach)


def _ending(watch: Watch) -> str:
    return formatting.event_line(watch.database.ended) if watch.database.ended else "the engine was killed"


def _rate(case: Case, seconds: float | None) -> str:
    return f"{formatting.rate(case.gflops(seconds))} {case.unit}"


def _place(watch: Watch) -> str:
    """As scp takes it."""
    return printable(f"{watch.host}:" * bool(watch.host) + str(watch.database.path))
