"""The keys that pause, resume and stop a run, for the views that have them."""

from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from tuitune.engine.planning.plan import unfinished
from tuitune.engine.service import queueing
from tuitune.engine.service.protocol import Command
from tuitune.ui.messages import Steer
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.view import View


def obeys(tracker: Tracker, action: str) -> bool:
    """Whether the command would reach the run, and change it."""
    states = {
        "pause": ("running",),
        "resume": ("paused", "pausing"),
        "stop": ("running", "paused", "pausing"),
    }
    return tracker.is_in_reach and tracker.state in states[action]


class SteeringView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "p,space", "steer('pause')", "pause", key_display="p", tooltip="pause, which frees the device"
        ),
        Binding("p,space,r", "steer('resume')", "resume", key_display="p", tooltip="resume a paused run"),
        Binding("p,space,c,r", "go_on", "continue", key_display="p", tooltip="continue a stopped run"),
        Binding("s", "steer('stop')", "stop", tooltip="stop; nothing is lost"),
        Binding(
            "x", "steer('unqueue')", "drop queue", tooltip="drop the selections that wait behind the run"
        ),
        Binding("p,s", "explain", show=False),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        tracker = self.tracker
        if action == "steer" and tracker:
            return (
                bool(tracker.database.queue)
                if parameters == ("unqueue",)
                else obeys(tracker, str(parameters[0]))
            )
        if action == "go_on" and tracker:
            has_work = tracker.database.queue or (
                tracker.database.cases and not tracker.figures.plan.complete
            )
            return bool(has_work) and not tracker.is_busy
        return action not in ("steer", "go_on")

    def action_steer(self, action: Any) -> None:
        self.steer(Command(action))

    def action_go_on(self) -> None:
        if not (tracker := self.tracker) or not self.can_use_device(tracker):
            return
        if request := unfinished(tracker.database):
            self.tune(tracker, request._replace(budget=self.model.draft.selection.budget))
        elif request := next(filter(queueing.is_known, queueing.waiting(tracker.database)), None):
            self.tune(tracker, request)

    def action_explain(self) -> None:
        """Why a key does nothing now."""
        tracker = self.tracker
        if tracker and tracker.machine.link == "lost":
            self.say(tracker.machine.host.naming(tracker.machine.trouble), error=True)
        elif not tracker or not tracker.is_busy:
            self.say("Nothing is running. Press 2 to plan a run.")
        elif tracker.state in ("starting", "stopping"):
            self.say(f"The run is {tracker.state}; wait a moment.")
        elif not tracker.watch.live:
            self.say(f"The run belongs to {tracker.watch.owner}; give the command there.")
        else:
            self.say("This run has one row, so there is none to skip to.")

    def steer(self, command: Command) -> None:
        if self.tracker:
            self.post_message(Steer([self.tracker], command))
