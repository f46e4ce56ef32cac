"""What the five screens have in common."""

from typing import TYPE_CHECKING, ClassVar

from textual.widget import Widget

from tuitune.engine.planning.plan import Request
from tuitune.ui.model import Model
from tuitune.ui.panes import app_of
from tuitune.ui.tracker import Tracker

if TYPE_CHECKING:
    from tuitune.ui.app import TuituneApp


class View(Widget):
    TITLE: ClassVar[str]  # in the top bar
    HEADING: ClassVar[str]  # in the list of keys

    def __init__(self, model: Model, id: str) -> None:
        super().__init__(id=id)
        self.model = model

    @property
    def tuitune(self) -> "TuituneApp":
        return app_of(self)

    @property
    def tracker(self) -> Tracker | None:
        """The database on show, once it has been read."""
        current = self.model.current
        return current if current and current.loaded else None

    @property
    def why_empty(self) -> str:
        current = self.model.current
        if current and not current.loaded:
            return "Reading the database…"
        if current and current.kdb_file:
            return "A .kdb file keeps only how complete it is."
        if current and current.starting:
            return "Starting…"
        return (current and current.error) or "Nothing has been tuned yet. Press 2 to plan a run."

    def enter(self) -> None:
        """Called on coming into view, and again once the devices are known. Sets the focus."""

    def prepare(self) -> None:
        """Brings the panes' contents up to date, before they are drawn."""

    def can_tune(self, tracker: Tracker) -> bool:
        """If not, says why."""
        if tracker.kdb_file:
            self.tuitune.say("A .kdb file can only be read. Press 2 to plan a run of your own.")
        elif tracker.is_busy:
            self.tuitune.say("A run is under way on this database. Stop it first, or wait for its end.")
        elif not self.model.inventory:
            self.tuitune.say("Still looking for the devices; try again in a moment.")
        elif not tracker.listing:
            self.tuitune.say(f"This machine has no usable {tracker.name}, so this database can only be read.")
        else:
            return True
        return False

    def tune(self, tracker: Tracker, request: Request) -> None:
        self.tuitune.start([(tracker, request)])
