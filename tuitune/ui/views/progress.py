"""The head of the run's screen: how far it is, how long it will take, and what it is doing."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import bar, fitted, spread, wrapped
from tuitune.display.results import gain_text
from tuitune.engine.service import queueing
from tuitune.engine.service.protocol import Live
from tuitune.engine.workers.messages import Activity
from tuitune.ui.chrome import state_text
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import variant_text
from tuitune.ui.views.health_pane import health_cell, host_load

_LABEL_WIDTH = 9
_ROOM_FOR_A_VARIANT = 180  # with its case


def progress_lines(tracker: Tracker, width: int, with_health: bool, is_tall: bool = False) -> list[Text]:
    """Their count stays the same during a run, so that the panes below keep their places."""
    each = 2 if is_tall and width < _ROOM_FOR_A_VARIANT else 1
    percent = 0 if tracker.starting else tracker.figures.run.percent
    head = Text.assemble(state_text(tracker), " ", style="bold")
    tail = Text.assemble((f" {percent:.1f}%".replace("100.0", "100"), "bold"), f"  {_time(tracker)}")
    room = width - head.cell_len - tail.cell_len
    lines = [Text.assemble(head, bar(percent / 100, room, bar_colour(tracker)), tail)]
    if tracker.is_busy and not tracker.starting:
        counts = _counts(tracker)
        health = _health(tracker, width - counts.cell_len - 2) if with_health else Text()
        lines.append(spread(counts, health, width))
    if notice := _notice(tracker):
        lines += wrapped(Text(notice, "yellow"), width)
    elif tracker.watch.live and not tracker.starting:
        lines += _doing(tracker.watch.live, width, each)
    lines += [Text()] * (2 + 2 * each - len(lines)) * tracker.is_busy
    return lines + [fitted(_queue(tracker), width)] * bool(tracker.database.queue)


def bar_colour(tracker: Tracker) -> str:
    run = tracker.figures.run
    if run.failed and not tracker.is_busy:
        return "red"
    return "green" if run.percent == 100 else "cyan" if tracker.state == "running" else "yellow"


def _time(tracker: Tracker) -> str:
    live, ended = tracker.watch.live, tracker.database.ended
    if tracker.starting or not live:
        return f"after {formatting.duration(ended.seconds)}" if ended and not tracker.is_busy else ""
    is_told = live.seconds_left is not None or tracker.state == "running"  # nothing is estimated in a pause
    return formatting.time_left(live.seconds_left) * is_told


def _counts(tracker: Tracker) -> Text:
    live, run = tracker.watch.live, tracker.figures.run
    text = Text(f"{run.done:,} of {formatting.count(run.cases, 'case')}")
    if live:
        text.append(f" in {formatting.duration(live.seconds)}")
    if gain := tracker.figures.gain:
        text.append(", ").append_text(gain_text(gain)).append(" the default")
    return text


def _health(tracker: Tracker, room: int) -> Text:
    if tracker.state != "running":
        return Text()
    text = health_cell(tracker.card, room) or host_load(tracker.machine)
    return text if text.cell_len <= room else Text()


def _notice(tracker: Tracker) -> str:
    watch, machine = tracker.watch, tracker.machine
    if machine.link == "lost":
        return machine.host.naming(f"{machine.trouble}. This is how it stood then; the app keeps trying.")
    if tracker.starting or not tracker.is_busy:
        return tracker.refusal and f"It did not start: {tracker.refusal}"
    if watch.other_version:
        return "Started by another version of tuitune. Stop it, and start it again with this one."
    if not watch.live:
        return f"Held by {watch.owner}." if watch.is_answering else f"Run by {watch.owner}, out of reach."
    is_paused = watch.live.state == "paused"
    return watch.live.reason or "The device and the cores are free. Press p to resume." * is_paused


def _doing(live: Live, width: int, each: int) -> list[Text]:
    """`each` lines for what is being timed, and as many for what is being built."""
    timing = _activity(live.timing) if live.timing else Text("waiting for a build", "dim")
    building = _activity(live.building[0]) if live.building else Text("-", "dim")
    more = Text(f"+{len(live.building) - 1}" if len(live.building) > 1 else "", "bold")
    lines = []
    for label, text, note in (("Timing", timing, Text()), ("Building", building, more)):
        first, *rest = wrapped(text, width - _LABEL_WIDTH - 4) if each > 1 else [text]
        lines.append(spread(_label(label, first), note, width))
        lines += [fitted(_label("", Text(" ").join(rest)), width)] * (each - 1)
    return lines


def _activity(activity: Activity) -> Text:
    what = variant_text(activity.variant) if activity.variant else Text("rematch of the best few")
    what.stylize("dim")
    return Text.assemble(activity.case, "  ", what)


def _queue(tracker: Tracker) -> Text:
    if not (records := list(tracker.database.queue.values())):
        return Text()
    cases = queueing.request_of(records[0]).cases
    more = f"{len(records)} selections; first, " * (len(records) > 1)
    cells = ", ".join(dict.fromkeys(case.cell for case in cases))
    return _label("Queued", f"{more}{formatting.count(len(cases), 'case')} of {cells}")


def _label(label: str, text: Text | str) -> Text:
    return Text.assemble((f"{label:{_LABEL_WIDTH}}", "cyan"), text)
