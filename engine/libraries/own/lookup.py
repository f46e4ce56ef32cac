"""Which parameters a user's kernel gets at a size, and why. Programs, `explain` and `export` all ask here."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.cases import LIBRARY, details_of, key_of, remoteness, row_of
from tuitune.engine.libraries.own.planning import space_of
from tuitune.engine.libraries.own.sized import Sized
from tuitune.engine.libraries.own.spec import NAME, Size, Spec, size_of
from tuitune.engine.libraries.own.tunable import OwnKernel
from tuitune.engine.parameters import Value, parameters_of
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.records import Winner
from tuitune.kernels.model.device import Device

GivenSize = int | Sequence[int] | Mapping[str, int] | None

_ENDINGS = ".toml", ".json", ".cl"
_HARMLESS = re.compile(r"[\w .+-]*", re.ASCII)


class KernelChoice(NamedTuple):
    key: str  # of the size that was asked for
    parameters: dict[str, Value]
    source: Literal["tuned", "default"]
    reason: str
    sized: Sized | None  # None if the spec is not at hand
    winner: Winner | None = None
    stale: bool = False

    def ensure_sized(self) -> Sized:
        if not self.sized:
            raise TuituneError(
                f"the source of {self.key} is not on this machine; name its spec, or tune it here"
            )
        return self.sized


class NamedKernel(NamedTuple):
    name: str
    spec: Spec | None = None  # if that is what the user has named

    @classmethod
    def of(cls, named: str | os.PathLike[str]) -> Self:
        """By its spec's file, or by the name of its results. Raises SpecError."""
        text = os.fspath(named)
        if NAME.fullmatch(text) and not text.lower().endswith(_ENDINGS):
            return cls(text)
        spec = shelf.read(Path(text))
        return cls(spec.name, spec)

    def states(self, database: Database) -> list[CaseState]:
        own = (state for state in database.cases.values() if state.case.library == LIBRARY)
        return [state for state in own if state.case.row == row_of(self.name) and OwnKernel.knows(state.case)]

    def states_to_check(self, database: Database) -> list[CaseState]:
        """Their winners are to be built from the spec that was named, wherever the tuned one lies."""
        for state in (states := self.states(database)):
            if self.spec and state.winner:
                case = state.winner.case._replace(origin=shelf.token_of(self.spec))
                state.winner = state.winner._replace(case=case)
        return states

    def narrow(self, database: Database) -> None:
        """Drops all else from a database that is only being looked at."""
        states = self.states(database)
        if self.spec:  # they are stale unless they are of this very spec, wherever it lies
            for state in states:
                state.case = state.case._replace(origin=shelf.token_of(self.spec))
        database.cases = {state.case.key: state for state in states}
        database.outcomes = Counter(trial.outcome for state in states for trial in state.trials.values())

    def size(self, database: Database, given: GivenSize) -> Size:
        """Unless one is given, the spec's first, or else the first that was tuned. Raises TuituneError."""
        if self.spec:
            first = self.spec.circumstances.sizes[0]
        elif states := self.states(database):
            first = details_of(states[0].case).size
        else:
            raise UsageError(f"no kernel {self.name} has been tuned here; name its spec, or tune it first")
        return first if given is None else size_of(self.name, tuple(first), given)

    def choose(self, database: Database, device: Device, given: GivenSize = None) -> KernelChoice:
        """The winner at the nearest size that the spec's rules allow at this one. Raises TuituneError."""
        size = self.size(database, given)
        key, states = key_of(self.name, size), self._nearest_first(database, size)
        spec = self.spec or next(filter(None, (shelf.kept(state.case.origin) for state in states)), None)
        spec = shelf.at_hand(spec) if spec else None
        sized = Sized(spec, size, device) if spec and spec.size_names == tuple(size) else None
        reason = f"it has not been tuned on {device.name}"
        for state in states:
            if not (winner := state.winner):
                continue
            parameters = parameters_of(winner.variant)
            if cause := sized.why_invalid(parameters) if sized else _why_unsafe(parameters):
                reason = f"the winner of {state.case.key} does not fit: {cause}"
                continue
            if self.spec:
                stale = winner.stamp != OwnKernel(device).stamp(state.case)._replace(source=self.spec.digest)
            else:
                stale = not OwnKernel(device).is_current(state.case, winner.variant, winner.stamp)
            reason = "tuned at this size" if state.case.key == key else f"nearest to {state.case.key}"
            reason += "; its files or the driver have changed since" * stale
            return KernelChoice(key, parameters, "tuned", reason, sized, winner, stale)
        if not sized:
            raise TuituneError(f"there are no parameters for {key}, since {reason}; name its spec")
        return KernelChoice(key, space_of(sized.spec, size, device).default(), "default", reason, sized)

    def _nearest_first(self, database: Database, size: Size) -> list[CaseState]:
        """The larger on a tie."""
        ranked = [(remoteness(size, details_of(one.case).size), one) for one in self.states(database)]
        ranked.sort(key=lambda pair: (pair[0], -pair[1].case.flops))
        return [state for distance, state in ranked if distance < math.inf]


def _why_unsafe(parameters: Mapping[str, Value]) -> str | None:
    """A program puts these into its source. With no spec to hold them against, none may be code."""
    odd = (name for name, value in parameters.items() if not _HARMLESS.fullmatch(f"{name} {value}"))
    return next((f"only its spec could vouch for {name:.40}" for name in odd), None)
