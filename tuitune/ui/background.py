"""Calls that block, made without holding up the screen."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from typing import TypeVar

T = TypeVar("T")


async def in_background(call: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, a call that hangs does not keep the app from quitting."""
    future: Future[T] = Future()

    def work() -> None:
        with contextlib.suppress(InvalidStateError):  # nobody waits any more
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


async def each_in_background(
    items: Callable[[], Generator[T, None, None]], take: Callable[[T], None]
) -> None:
    """`take` is called in this thread. Once this is cancelled, the generator is closed at its next item."""
    loop, is_over = asyncio.get_running_loop(), threading.Event()

    def deliver(item: T) -> None:
        if not is_over.is_set():
            take(item)

    def drain() -> None:
        with contextlib.closing(items()) as generator:
            for item in generator:
                if is_over.is_set():
                    return
                loop.call_soon_threadsafe(deliver, item)

    try:
        await in_background(drain)
    finally:
        is_over.set()
