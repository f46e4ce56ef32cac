"""What widgets tell the app. They know nothing else of it: all that they show comes down in the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from tuitune.engine.planning.plan import Request
from tuitune.engine.service.protocol import Command
from tuitune.ui.tracker import Tracker


class Order(NamedTuple):
    tracker: Tracker
    request: Request
    enclosure: bytes = b""  # of its scope


class Changed(Message):
    """The screen should be drawn again. An action need not say so, since a paint follows each."""


@dataclass
class Say(Message):
    text: str
    error: bool = False


@dataclass
class Start(Message):
    """Where another run is under way, an order joins the queue."""

    orders: Sequence[Order]
    is_late: bool = False  # it is for hosts that were slow to answer, so the screen stays where it is
    has_more: bool = False  # orders for other devices will follow


@dataclass
class Steer(Message):
    trackers: Sequence[Tracker]
    command: Command
