"""The head of the run's screen: how far it is, how long it will take, and what it is doing."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import bar, fitted, spread, wrapped
from tuitune.display.results import gain_text, mean_gain
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Live
from tuitune.engine.workers.messages import Activity
from tuitune.kernels.model.problem import format_bytes
from tuitune.ui.chrome import state_text
from tuitune.ui.machine import Machine
from tuitune.ui.plots import sparkline
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import variant_text

_LIVE_LINES = 4


def progress_lines(tracker: Tracker, machine: Machine | None, width: int) -> list[Text]:
    """The machine's load goes in too, unless it has a pane of its own."""
    live, run = tracker.watch.live, tracker.figures.run
    percent = 0 if tracker.starting else run.percent
    head = Text.assemble(state_text(tracker), " ", style="bold")
    tail = Text.assemble((f" {percent:.1f}%".replace("100.0", "100"), "bold"), f"  {_time(tracker)}")
    colour = "green" if percent == 100 else "cyan" if tracker.state == "running" else "yellow"
    colour = "red" if run.failed and not tracker.is_busy else colour
    lines = [Text.assemble(head, bar(percent / 100, width - head.cell_len - tail.cell_len, colour), tail)]
    if not tracker.is_busy:
        return lines
    if not tracker.starting:
        load = _load(machine) if machine and tracker.state == "running" and width >= 70 else Text()
        lines.append(spread(_counts(tracker), load, width))
        if notice := _notice(tracker.watch):
            lines += wrapped(notice, width)
        elif live:
            lines += _doing(live, width)
    return (lines + [Text()] * _LIVE_LINES)[:_LIVE_LINES]


def machine_lines(machine: Machine, width: int) -> list[Text]:
    if not machine.cpu:
        return []
    memory = f"{format_bytes(machine.memory_used)} of {format_bytes(machine.memory_total)}"
    return [
        spread(
            _label("CPU", f"{machine.cpu[-1]:.0%}"),
            Text(formatting.count(machine.cores, "core"), "dim"),
            width,
        ),
        sparkline(machine.cpu, width),
        _label("Memory", memory),
        bar(machine.memory_used / machine.memory_total, width, "magenta"),
    ]


def _time(tracker: Tracker) -> str:
    live, ended = tracker.watch.live, tracker.database.ended
    if tracker.starting or not live:
        return f"after {formatting.duration(ended.seconds)}" if ended and not tracker.is_busy else ""
    return formatting.time_left(live.seconds_left)


def _counts(tracker: Tracker) -> Text:
    live, run = tracker.watch.live, tracker.figures.run
    text = Text(f"{run.done:,} of {formatting.count(run.cases, 'case')}")
    if live:
        text.append(f" in {formatting.duration(live.seconds)}")
    if gain := mean_gain(tracker.figures.run_states):
        text.append(", ").append_text(gain_text(gain)).append(" the default")
    return text


def _load(machine: Machine) -> Text:
    if not machine.cpu:
        return Text()
    return Text(f"CPU {machine.cpu[-1]:.0%}  memory {machine.memory_used / machine.memory_total:.0%}", "dim")


def _notice(watch: Watch) -> str:
    if watch.other_version:
        return "Started by another version of tuitune. Stop it, and start it again with this one."
    if watch.live:
        return ""
    return f"Held by {watch.owner}." if watch.is_answering else f"Run by {watch.owner}, out of reach."


def _doing(live: Live, width: int) -> list[Text]:
    if live.reason:
        return wrapped(Text(live.reason, "yellow"), width)
    if live.state == "paused":
        return [Text("The device and the cores are free. Press p to resume.", "yellow")]
    timing = _activity(live.timing) if live.timing else Text("waiting for a build", "dim")
    building = _activity(live.building[0]) if live.building else Text("-", "dim")
    more = f" +{len(live.building) - 1}" if len(live.building) > 1 else ""
    return [
        fitted(_label("Timing", timing), width),
        spread(_label("Building", building), Text(more, "bold"), width),
    ]


def _activity(activity: Activity) -> Text:
    what = variant_text(activity.variant) if activity.variant else Text("rematch of the best few")
    what.stylize("dim")
    return Text.assemble(activity.case, "  ", what)


def _label(label: str, text: Text | str) -> Text:
    return Text.assemble((f"{label:9}", "cyan"), text)
