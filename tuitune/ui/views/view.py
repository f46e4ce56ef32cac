"""What all views have in common: they draw from the model, and send messages up."""

from typing import Any, ClassVar

from textual.binding import BindingType
from textual.widget import Widget

from tuitune.engine.planning.plan import Request
from tuitune.ui.messages import Changed, Order, Say, Start
from tuitune.ui.model import Model
from tuitune.ui.tracker import Tracker


class View(Widget):
    FOLLOWS_DEVICE: ClassVar[bool] = True  # it shows the model's current database, so `d` changes it
    DEFAULT_CSS = """
    View {
        height: 1fr;
        overflow: hidden;
    }

    View Pane, View DataTable {
        height: 1fr;
        padding: 0 1;
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $foreground 60%;

        &:ansi {
            border: round ansi_default;
            border-subtitle-color: ansi_default;
        }

        &:focus {
            border: round $primary;
            border-title-color: $primary;
        }

        &:focus:ansi {
            border: round ansi_cyan;
            border-title-color: ansi_cyan;
            border-title-style: bold reverse;
        }
    }
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.about: Any = ()  # what the view that opened this one has handed over

    @classmethod
    def all_bindings(cls) -> list[BindingType]:
        kinds = (kind for kind in reversed(cls.__mro__) if issubclass(kind, View))
        return [binding for kind in kinds for binding in vars(kind).get("BINDINGS", ())]

    @property
    def tracker(self) -> Tracker | None:
        """The database on show, once it has been read."""
        current = self.model.current
        return current if current and current.loaded else None

    @property
    def why_empty(self) -> str:
        current = self.model.current
        if current and not current.loaded:
            return current.machine.trouble or "Reading the database…"
        if not current and (lost := next((one for one in self.model.machines if one.link == "lost"), None)):
            return lost.host.naming(lost.trouble)
        if current and current.kdb_file:
            return "A .kdb file keeps only how complete it is."
        if current and current.starting:
            return "Starting…"
        return (current and current.error) or "Nothing has been tuned yet. Press 2 to plan a run."

    @property
    def wants_health(self) -> bool:
        """Whether sensors' figures should move now. Each change is sent, so they stand still in a pause."""
        return False

    def enter(self) -> None:
        """Called on coming into view. Sets the focus."""

    def leave(self) -> None:
        """Called when another view takes its place."""

    def prepare(self) -> None:
        """Brings the panes' contents up to date, before they are drawn."""

    def say(self, text: str, error: bool = False) -> None:
        self.post_message(Say(text, error))

    def redraw(self) -> None:
        self.post_message(Changed())

    def show(self, name: str, about: object = ()) -> None:
        """By an action, since a message would queue behind keys that were typed for the next view."""
        self.app.call_next(self.app.run_action, ("app", "show", (name, about)))

    def can_use_device(self, tracker: Tracker) -> bool:
        """If not, says why."""
        machine = tracker.machine
        if tracker.kdb_file:
            self.say("A .kdb file can only be read. Press 2 to plan a run of your own.")
        elif machine.trouble:
            self.say(machine.host.naming(machine.trouble), error=True)
        elif not machine.inventory:
            self.say("Still looking for the devices; try again in a moment.")
        elif not tracker.card:
            self.say(f"{machine.name} has no usable {tracker.name}, so this database can only be read.")
        else:
            return True
        return False

    def tune(self, tracker: Tracker, request: Request) -> None:
        self.post_message(Start([Order(tracker, request)]))
