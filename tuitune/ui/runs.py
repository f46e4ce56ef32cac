"""Starting and steering runs. The hosts are asked in the background, so that a slow one holds up nothing."""

from collections.abc import Callable
from os import fsencode
from typing import TypeVar

from tuitune.engine.service.protocol import Command
from tuitune.engine.service.questions import Begin, Steer, Withdraw
from tuitune.engine.service.starting import Beginning
from tuitune.ui.background import in_background
from tuitune.ui.messages import Order
from tuitune.ui.tracker import Tracker

T = TypeVar("T")


async def start(order: Order, engines: int, on_end: bytes | None) -> Beginning:
    """`engines` are started together on its host. Raises TuituneError."""
    tracker = order.tracker
    assert tracker.card
    question = Begin(
        database=fsencode(tracker.path),
        listing=tracker.card.listing,
        request=order.request,
        engines=engines,
        queue=True,
        on_end=on_end,
        enclosure=order.enclosure,
    )
    return await _in_turn(tracker, lambda: tracker.machine.host.ask_once(question).how)


async def steer(tracker: Tracker, command: Command) -> None:
    """Raises TuituneError."""
    host, database = tracker.machine.host, fsencode(tracker.path)
    question = Withdraw(database) if command.action == "unqueue" else Steer(database, command)
    await _in_turn(tracker, lambda: host.ask_once(question))


async def _in_turn(tracker: Tracker, ask: Callable[[], T]) -> T:
    """After the questions before it. Once it returns, the tracker can read what has come of it."""
    async with tracker.turn:
        answer = await in_background(ask)
    await in_background(tracker.machine.host.catch_up)
    return answer
