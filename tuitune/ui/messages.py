"""What widgets tell the app. They know nothing else of it: all that they show comes down in the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.message import Message

from tuitune.engine.planning.plan import Request
from tuitune.engine.service.protocol import Command
from tuitune.ui.tracker import Tracker


class Changed(Message):
    """The screen should be drawn again. An action need not say so, since a paint follows each."""


@dataclass
class Say(Message):
    text: str
    error: bool = False


@dataclass
class Start(Message):
    requests: Sequence[tuple[Tracker, Request]]


@dataclass
class Steer(Message):
    trackers: Sequence[Tracker]
    command: Command
