"""Requests that wait behind a run. They are records of the database, so they outlive the engine."""

import contextlib
import hashlib
import time

from tuitune.engine import codec
from tuitune.engine.libraries.registry import library_of
from tuitune.engine.planning.plan import Request
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Queued, Unqueued

MOST_QUEUED = 100


def queued(request: Request) -> Queued:
    """Equal requests get one ticket, so asking twice, as after a lost link, queues it once."""
    packed = codec.other_keys(codec.to_plain(request))
    return Queued(at=time.time(), ticket=hashlib.sha256(packed).hexdigest()[:16], request=packed)


def request_of(record: Queued) -> Request:
    """One that makes no sense has no cases."""
    with contextlib.suppress(codec.Malformed):
        return codec.from_plain(Request, codec.unpack(record.request))
    return Request(())


def is_known(request: Request) -> bool:
    return bool(request.cases) and all(
        library_of(case) and case.library == request.library for case in request.cases
    )


def waiting(database: Database) -> list[Request]:
    return [request_of(record) for record in database.queue.values()]


def is_next_due(database: Database) -> bool:
    """Whether the engine goes on after the run that has just ended, as it does not after a fault."""
    return bool(database.queue and database.ended and database.ended.reason in ("complete", "budget"))


def withdrawals(database: Database, ticket: str) -> list[Unqueued]:
    """Without a ticket, of all that waits."""
    return [Unqueued(at=time.time(), ticket=one) for one in database.queue if ticket in ("", one)]
