"""The views, by name. Each is imported and built only when it is first shown."""

import pkgutil
from typing import NamedTuple

from tuitune.ui.views.view import View


class Listed(NamedTuple):
    path: str  # in this package
    title: str
    key: str = ""  # one without has no tab, and is opened from another view
    short_title: str = ""

    @property
    def kind(self) -> type[View]:
        kind: type[View] = pkgutil.resolve_name(f"{__package__}.{self.path}")
        return kind


VIEWS = {
    "devices": Listed("devices:DevicesView", "Devices", "1"),
    "plan": Listed("plan:PlanView", "Plan", "2"),
    "run": Listed("run:RunView", "Run", "3"),
    "log": Listed("log:LogView", "Log", "4"),
    "inspector": Listed("inspector:InspectorView", "Inspect", "5"),
    "overview": Listed("overview:OverviewView", "Overview", "6", "All"),
    "health": Listed("health:HealthView", "Health", "7"),
    "bench": Listed("bench:BenchView", "Bench"),
    "compare": Listed("compare:CompareView", "Compare"),
    "entry": Listed("entry:EntryView", "A log entry"),
}
TABS = {name: listed for name, listed in VIEWS.items() if listed.key}
