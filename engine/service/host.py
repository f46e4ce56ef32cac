"""A machine with devices and a folder of databases: this one, or one that ssh reaches."""

import contextlib
import re
import shlex
import socket
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Literal, Protocol, Self, TypeVar

from tuitune.engine.errors import TuituneError
from tuitune.engine.service.client import Watch
from tuitune.engine.store.folder import databases_in

LinkState = Literal["connecting", "up", "lost"]
PATIENCE = 120.0  # seconds, for an answer that takes no long work
# The start of advice to run a command that takes `--host`, and has none yet.
_ADVICE = re.compile(
    r"`tuitune( (tune|pause|resume|stop|status|wait|log|bench|health|devices))?(?=`| --(?!host))"
)
A = TypeVar("A")
A_co = TypeVar("A_co", covariant=True)


class LinkLost(TuituneError):
    """What was asked may or may not have been done."""


class Question(Protocol[A_co]):
    """Something to be done on a host. It and its answers are named tuples, so that they can travel."""

    def answer(self, folder: Path) -> Iterator[A_co]:
        """Runs on the host. Replies from another machine are checked against its return annotation."""


class Host(ABC):
    """Only `ask`, `ask_once` and `catch_up` wait for it, and any thread may call those."""

    name: str
    folder: Path
    is_local: bool
    link: LinkState = "up"
    trouble = ""  # with the remedy: why the link is lost, or that another version is installed there

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @abstractmethod
    def databases(self) -> list[Path]: ...

    @abstractmethod
    def watch(self, path: Path) -> Watch: ...

    @abstractmethod
    def ask(self, question: Question[A], patience: float | None = None) -> Generator[A, None, None]:
        """Raises TuituneError, also if another machine takes over `patience` seconds for one answer."""

    def ask_once(self, question: Question[A]) -> A:
        with contextlib.closing(self.ask(question, PATIENCE)) as answers:
            for answer in answers:
                return answer
        raise TuituneError(f"{self.name} gave no answer; try again")

    def catch_up(self) -> None:  # noqa: B027
        """Returns once `databases` and the watches can see all that has happened there until now."""

    def close(self) -> None:  # noqa: B027
        """Runs go on."""

    def naming(self, text: object) -> str:
        """The text, which says where it holds unless that is here."""
        text = str(text)
        if self.is_local:
            return text
        return f"{self.name}: {advice_for(self.name, text.removeprefix(f'{self.name}: '))}"


def host_flag(host: str) -> str:
    """What a command needs in order to reach that host. This machine's name is empty."""
    return f" --host {shlex.quote(host)}" * bool(host)


def advice_for(host: str, text: str) -> str:
    """With `--host` in the commands that it suggests, or a `tuitune stop` would end this machine's run."""
    return _ADVICE.sub(lambda command: command[0] + host_flag(host), text)


class LocalHost(Host):
    is_local = True

    def __init__(self, folder: Path) -> None:
        self.name, self.folder = socket.gethostname(), folder

    def databases(self) -> list[Path]:
        return databases_in(self.folder)

    def watch(self, path: Path) -> Watch:
        return Watch(path)

    def ask(self, question: Question[A], patience: float | None = None) -> Generator[A, None, None]:
        yield from question.answer(self.folder)
