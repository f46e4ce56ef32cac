"""A host that ssh reaches. A thread keeps the link up and the copies fresh, so that no viewer waits."""

import contextlib
import os
import threading
import time
from collections.abc import Generator
from pathlib import Path

from tuitune.engine import version
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.config import HostSettings
from tuitune.engine.host.scratch import restore, scratch_folder
from tuitune.engine.remote import ssh
from tuitune.engine.remote.link import Link
from tuitune.engine.remote.looking import LEAST_ROOM, Look, Sight, next_room
from tuitune.engine.remote.mirror import Mirror, RemoteWatch
from tuitune.engine.service.client import Watch
from tuitune.engine.service.control import Control
from tuitune.engine.service.host import A, Host, LinkLost, Question
from tuitune.engine.service.questions import Sampling, Steer, Survey, Withdraw

SILENCE_SECONDS = 15.0  # after which a link counts as lost
MOST_DATABASES = 256
MOST_COPIED_BYTES = 2**31
_LOOK_EVERY = 0.25
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 10.0
_LONGEST_RETRY_IF_NEVER_UP = 120.0  # since a server may ban whoever keeps failing to log in
# These bring nothing that this version has planned.
_FOR_ANY_VERSION = (Survey, Sampling, Steer, Withdraw, Control)


class RemoteHost(Host):
    is_local = False

    def __init__(self, name: str, settings: HostSettings) -> None:
        """Begins to connect."""
        ssh.command(name, settings)  # refuses what can never work
        self.name, self.folder, self.link = name, Path(settings.db or "~"), "connecting"
        self._settings, self._version = settings, ""
        self._resources = contextlib.ExitStack()
        self._scratch = self._resources.enter_context(scratch_folder())
        self._session: Link | None = None
        self._mirrors: dict[Path, Mirror] = {}
        self._sight = Sight()
        self._changed = threading.Condition()
        self._wishes = self._wishes_met = 0  # for a look before the next is due
        self._is_closed = False
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        self._keeper.start()

    def databases(self) -> list[Path]:
        if (sight := self._sight).error:
            raise TuituneError(self.naming(sight.error))
        if len(sight.databases) > MOST_DATABASES:
            raise TuituneError(
                self.naming(f"{self.folder} has over {MOST_DATABASES} databases; move some away")
            )
        return [Path(os.fsdecode(path)) for path in sight.databases]

    def watch(self, path: Path) -> Watch:
        with self._changed:
            if path not in self._mirrors:
                if len(self._mirrors) >= 2 * MOST_DATABASES:
                    raise TuituneError(self.naming("too many databases have come and gone; start again"))
                self._mirrors[path] = Mirror(path, self._scratch / f"{len(self._mirrors)}.copy")
                self._hurry()
        return RemoteWatch(path, self._mirrors[path], self)

    def ask(self, question: Question[A], patience: float | None = None) -> Generator[A, None, None]:
        with self._changed:
            self._changed.wait_for(lambda: self.link != "connecting")
            if not (session := self._session) or self.link == "lost":
                raise LinkLost(self.naming(self.trouble))
            if self._version != version.RUNNING and not isinstance(question, _FOR_ANY_VERSION):
                raise TuituneError(self.naming(self.trouble))
        try:
            yield from session.ask(question, patience)
        except TuituneError as error:
            raise type(error)(self.naming(error)) from None

    def catch_up(self) -> None:
        with self._changed:
            wish = self._hurry()
            self._changed.wait_for(lambda: self._wishes_met >= wish or self.link == "lost")
            if self._wishes_met < wish:
                raise LinkLost(self.naming(self.trouble))

    def close(self) -> None:
        with self._changed:
            self._is_closed, self.link, self.trouble = True, "lost", "the link is closed"
            if self._session:
                self._session.close()
            self._changed.notify_all()
        self._keeper.join(1)
        self._resources.close()

    def _hurry(self) -> int:
        self._wishes += 1
        self._changed.notify_all()
        return self._wishes

    def _keep_up(self) -> None:
        delay = _FIRST_RETRY
        while not self._is_closed:
            try:
                self._follow()
            except TuituneError as error:
                with self._changed:
                    if self._session:
                        self._session.close(str(error))
                    longest = _LONGEST_RETRY if self._version else _LONGEST_RETRY_IF_NEVER_UP
                    delay = _FIRST_RETRY if self.link == "up" else min(2 * delay, longest)
                    self.trouble = f"the link is lost: {error}" if self._version else str(error)
                    self.link = "lost"
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._is_closed, delay)

    def _follow(self) -> None:
        with self._changed:
            if self._is_closed:
                return
            session = self._session = Link(self.name, self._settings)
        hello = session.greeting()
        self.folder, self._version = Path(os.fsdecode(hello.folder)), hello.version
        trouble = "" if hello.version == version.RUNNING else ssh.why_different(hello.version)
        room = LEAST_ROOM
        while not self._is_closed:
            wishes, began = self._wishes, time.monotonic()
            has_more = self._look(session, room)
            room = next_room(room, time.monotonic() - began) if has_more else LEAST_ROOM
            with self._changed:
                if not self._is_closed:
                    self.link, self.trouble = "up", trouble
                if not has_more:
                    self._wishes_met = wishes
                self._changed.notify_all()
                if not has_more:
                    self._changed.wait_for(
                        lambda: self._is_closed or self._wishes > self._wishes_met, _LOOK_EVERY
                    )

    def _look(self, session: Link, room: int) -> bool:
        """Returns whether more is waiting."""
        mirrors = list(self._mirrors.values())
        look = Look(tuple(mirror.position for mirror in mirrors), room)
        with contextlib.closing(session.ask(look, SILENCE_SECONDS)) as sights:
            sight = next(sights, None)
        if not sight or len(sight.changes) != len(mirrors):
            raise TuituneError(ssh.why_nonsense("it is not about the databases that were asked for"))
        sent = sum(len(change.data) for change in sight.changes)
        if sent + sum(mirror.position.length for mirror in mirrors) > MOST_COPIED_BYTES:
            raise TuituneError(f"its databases are over {MOST_COPIED_BYTES:,} bytes; move some away")
        try:
            if sent:
                restore(self._scratch)
            for mirror, change in zip(mirrors, sight.changes, strict=True):
                mirror.take(change)
        except OSError as error:
            raise TuituneError(f"cannot copy to {self._scratch}: {error.strerror}; free some space") from None
        self._sight = sight._replace(changes=())
        return bool(sent) and any(change.has_more for change in sight.changes)
