"""The state of a database: a fold over its records, the same for the engine and for every viewer."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import add, sub
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar

from tuitune.engine.store import logfile
from tuitune.engine.store.logfile import Damage
from tuitune.engine.store.records import (
    Binary,
    Case,
    Closed,
    Demoted,
    Disqualified,
    Ended,
    Header,
    Mark,
    Note,
    Offer,
    Outcome,
    Planned,
    Queued,
    Record,
    Resized,
    Seed,
    Stamp,
    Started,
    Stored,
    Trial,
    Unqueued,
    Winner,
)
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.variant import family_of

T = TypeVar("T")
Standing = Literal["done", "partial", "waiting", "unsupported", "failed"]
Event = Trial | Disqualified | Resized | Closed | Note | Started | Ended | Queued | Unqueued
Recover = Callable[[str], Case | None]


@dataclass
class CaseState:
    case: Case
    variants: int = 0  # that the plan allows
    stamp: Stamp | None = None  # of the trials
    trials: dict[str, Trial] = field(default_factory=dict)  # by variant, in order; without logs
    winner: Winner | None = None  # outlives a fresh start
    confirmed: int = 0  # trials that the winner has been held against
    exhausted: bool = False
    closed: Closed | None = None
    banned: dict[str, Outcome] = field(default_factory=dict)  # never run again, and never win
    machine_crashes: Counter[str] = field(default_factory=Counter)
    stored: str = ""  # the variant whose binaries are in the file
    offers: set[Offer] = field(default_factory=set)
    demoted: dict[str, Demoted] = field(default_factory=dict)  # winners and offers no more, by variant
    may_leave: bool = False  # before all its variants are tried, once more have stopped helping
    settles: int = 0  # it was left early, and counts as done for so many variants

    def goal(self, variants: int = 0) -> int:
        """How many trials a run makes that asks for `variants`; 0 asks for the plan's."""
        return max(1, variants or self.variants)

    def is_settled(self, variants: int = 0) -> bool:
        return bool(self.closed) or self.exhausted or max(self.confirmed, self.settles) >= self.goal(variants)

    @property
    def standing(self) -> Standing:
        if self.closed:
            return self.closed.verdict
        return "done" if self.is_settled() else "partial" if self.trials or self.winner else "waiting"

    def ranking(self) -> list[Trial]:
        """The trials whose variants may win, fastest first."""
        good = (
            t
            for t in self.trials.values()
            if t.outcome == "ok" and t.seconds and t.variant not in self.banned
        )
        return sorted(good, key=lambda trial: trial.seconds or 0)

    def standing_offers(self) -> list[Offer]:
        """Those not rejected here, fastest first by their own word. The order of import plays no part."""
        standing = (o for o in self.offers if o.variant not in self.banned and o.variant not in self.demoted)
        return sorted(standing, key=lambda offer: (offer.seconds / (offer.case.flops or 1), offer))

    @property
    def has_own_winner(self) -> bool:
        return bool(self.winner and not self.winner.imported)

    def demote(self, record: Demoted) -> None:
        self.demoted[record.variant] = record
        if self.winner and self.winner.variant == record.variant:
            self.winner = None
            self._reopen()

    def ban(self, failure: Trial | Disqualified) -> None:
        self.banned[failure.variant] = failure.outcome
        if any(held and held.variant == failure.variant for held in (self.winner, *self.offers)):
            self.demote(
                Demoted(
                    at=failure.at,
                    case=failure.case,
                    variant=failure.variant,
                    cause=failure.cause or failure.outcome,
                )
            )

    @property
    def families(self) -> list[str]:
        """Those of which it knows anything."""
        winners = [self.winner.variant] if self.winner else []
        variants = [*self.trials, *self.banned, *self.demoted, *self.machine_crashes, *winners]
        return [family for family in dict.fromkeys(map(family_of, variants)) if family]

    def keep_only(self, families: Collection[str]) -> None:
        """Forgets what was found out about the others. A winner of theirs stays in use."""

        def kept(by_variant: dict[str, T]) -> dict[str, T]:
            return {variant: value for variant, value in by_variant.items() if family_of(variant) in families}

        if not set(self.families) <= set(families):
            self.closed = None
            self._reopen()
        self.trials, self.banned, self.demoted = kept(self.trials), kept(self.banned), kept(self.demoted)
        self.machine_crashes = Counter(kept(self.machine_crashes))

    def start_afresh(self) -> None:
        self.trials, self.closed = {}, None
        self._reopen()

    def _reopen(self) -> None:
        self.confirmed, self.settles, self.exhausted = 0, 0, False


class Progress(NamedTuple):
    """Work is counted in trials, and one more for each case's last rematch."""

    cases: int = 0
    done: int = 0  # settled cases, the failed and unsupported ones included
    failed: int = 0
    unsupported: int = 0
    work: int = 0
    work_done: int = 0

    @classmethod
    def of(cls, states: Iterable[CaseState], variants: int = 0) -> Self:
        return cls(*map(sum, zip(cls(), *(_counts(state, variants) for state in states), strict=True)))

    @property
    def complete(self) -> bool:
        return 0 < self.cases == self.done

    @property
    def percent(self) -> float:
        """Rounded down, so it is 100 exactly when all is settled."""
        return math.floor(1000 * self.work_done / self.work) / 10 if self.work else 0.0


def _counts(state: CaseState, variants: int) -> tuple[int, ...]:
    """What one case adds to each field of a Progress."""
    goal, settled, verdict = (
        state.goal(variants),
        state.is_settled(variants),
        state.closed and state.closed.verdict,
    )
    work_done = goal + 1 if settled else min(len(state.trials), goal)
    return 1, settled, verdict == "failed", verdict == "unsupported", goal + 1, work_done


class _RunProgress:
    """It is asked for after every record, so it looks only at the cases that have changed."""

    def __init__(self, run: Started) -> None:
        self.changed = set(run.cases)
        self._variants, self._total = run.variants, Progress()
        self._counts: dict[str, tuple[int, ...]] = dict.fromkeys(run.cases, Progress())

    def of(self, cases: Mapping[str, CaseState]) -> Progress:
        while self.changed:
            if (key := self.changed.pop()) in self._counts and key in cases:
                before, self._counts[key] = self._counts[key], _counts(cases[key], self._variants)
                self._total = Progress(*map(add, self._total, map(sub, self._counts[key], before)))
        return self._total


class Database:
    def __init__(self, path: Path, recover: Recover = lambda key: None, copy: Path | None = None) -> None:
        """`recover` finds a case from its key alone, for when the record that had it is damaged.

        With a `copy` that file is read, and `path` is where the original lies on another host.
        """
        self.path, self.file, self._recover = path, copy or path, recover
        self.length = 0  # of the part that has been read
        self.device: Device | None = None
        self.cases: dict[str, CaseState] = {}
        self.outcomes: Counter[Outcome] = Counter()  # of every trial ever made
        self.events: list[tuple[int, Event]] = []  # failures and notices, with their offsets
        self.binaries: dict[str, int] = {}  # offsets by fingerprint
        self.seeds: set[Seed] = set()
        self.damage: list[tuple[int, int]] = []  # offsets and lengths
        self.started: Started | None = None  # the latest run
        self.ended: Ended | None = None  # its end; None while it runs, or if it was killed
        self.queue: dict[str, Queued] = {}  # by ticket, the next first
        self._mark: Mark | None = None
        self._listeners: list[set[str]] = []
        self._run_progress: _RunProgress | None = None
        self._dependants: set[str] = set()  # the cases that build on others

    @classmethod
    def read(cls, path: Path, recover: Recover = lambda key: None) -> Self:
        database = cls(path, recover)
        for _ in database.catch_up():
            pass
        return database

    def catch_up(self, limit: int | None = None, every_mark: bool = True) -> Iterator[Record]:
        """Applies what has been appended since, yielding each record once it has taken effect."""
        with logfile.open_log(self.file) as file:
            for offset, end, item in logfile.scan(file, self.length, limit, every_mark):
                self.length = end
                # The common kinds first, since `match` is slow.
                if type(item) is Mark:
                    self._mark = item
                    yield item
                elif type(item) is Trial:
                    self._add_trial(item, offset)
                    yield item
                elif isinstance(item, Damage):
                    self.damage.append((offset, item.length))
                elif item is not None:
                    self._apply(item, offset)
                    yield item

    def log_at(self, offset: int) -> str:
        """The full text that goes with an event. Logs can be long, so they stay on disk."""
        return str(getattr(logfile.read_record(self.file, offset), "log", ""))

    def select(self, keys: Iterable[str]) -> list[CaseState]:
        return [self.cases[key] for key in keys if key in self.cases]

    def winners_after(self, case: Case) -> tuple[str, ...]:
        """What a case would be given now. A winner that is lacking is empty."""
        states = map(self.cases.get, case.after)
        return tuple(state.winner.variant if state and state.winner else "" for state in states)

    def progress(self) -> Progress:
        """Of the whole plan."""
        return Progress.of(self.cases.values())

    def run_progress(self) -> Progress:
        """Of the latest run's own selection."""
        if not self.started:
            return Progress()
        if not self._run_progress:
            self._run_progress = _RunProgress(self.started)
            self.report_changes_to(self._run_progress.changed)
        return self._run_progress.of(self.cases)

    def report_changes_to(self, keys: set[str]) -> None:
        """From now on, the key of each case that changes is added to the set."""
        self._listeners.append(keys)

    def _apply(self, record: Record, offset: int) -> None:
        mark, self._mark = self._mark, None
        match record:
            case Header(device=device):
                self.device = device
            case Started():
                rebooted = (
                    self.started and self.started.boot != record.boot and self.started.host == record.host
                )
                if mark and rebooted:
                    self._state(mark.case).machine_crashes[mark.variant] += 1
                self.device, self.started, self.ended = record.device, record, None
                self._forget_run_progress()
                self._add_event(record, offset)
            case Planned():
                self._plan(record)
            case Winner(case=case):
                state = self._state(case.key, CaseState(case, record.trials))
                state.case = state.case if state.case.library else case
                state.winner, state.confirmed, state.exhausted = record, record.trials, record.exhausted
                state.settles = record.settles
                state.may_leave |= bool(record.settles)
                state.demoted.pop(record.variant, None)
                if record.imported:
                    state.closed = None
            case Demoted():
                self._state(record.case).demote(record)
                self.events.append(
                    (offset, Note(at=record.at, text=f"{record.case}: demoted: {record.cause}"))
                )
            case Offer(case=case):
                self._state(case.key, CaseState(case, record.trials)).offers.add(record)
            case Seed():
                self.seeds.add(record)
            case Stored():
                self._state(record.case).stored = record.variant
            case Binary():
                self.binaries[record.fingerprint] = offset
            case Disqualified() | Resized() | Closed() | Note() | Ended() | Queued() | Unqueued():
                self._add_event(record, offset)
        if isinstance(record, Winner | Demoted | Disqualified):
            self._reopen_dependants()

    def _reopen_dependants(self) -> None:
        """What was found for other winners than today's no longer counts."""
        for state in self.select(self._dependants):
            if state.case.given not in ((), self.winners_after(state.case)):
                self._state(state.case.key).start_afresh()
                state.case = state.case._replace(given=())

    def _plan(self, record: Planned) -> None:
        state = self._state(record.case.key, CaseState(record.case))
        if state.stamp not in (None, record.stamp):
            state.keep_only(record.kept)
        if record.afresh:
            state.start_afresh()
        may_have_shrunk = state.trials and state.case.library
        kept = state.case._replace(calls=record.case.calls, origin=record.case.origin)
        state.case = kept if may_have_shrunk else record.case
        state.variants, state.stamp, state.may_leave = record.variants, record.stamp, record.may_leave
        if not record.may_leave:
            state.settles = 0
        if record.case.after:
            self._dependants.add(record.case.key)

    def _add_trial(self, trial: Trial, offset: int) -> None:
        self._mark = None
        state = self._state(trial.case)
        if trial.log:
            trial = trial._replace(log="")
        state.trials[trial.variant] = trial
        self.outcomes[trial.outcome] += 1
        if trial.outcome == "ok":
            return
        self.events.append((offset, trial))
        is_wrong_winner = trial.outcome == "wrong" and state.winner and state.winner.variant == trial.variant
        if trial.outcome in ("crash", "timeout") or is_wrong_winner:
            state.ban(trial)

    def _add_event(self, event: Event, offset: int) -> None:
        match event:
            case Disqualified():
                self._state(event.case).ban(event)
            case Resized(case=case):
                state = self._state(case.key)
                state.case = case
                state.start_afresh()
            case Closed():
                self._state(event.case).closed = event
            case Ended():
                self.ended = event
            case Queued():
                self.queue[event.ticket] = event
            case Started() | Unqueued():
                self.queue.pop(event.ticket, None)
        self.events.append(
            (offset, event._replace(log="") if isinstance(event, Disqualified | Note) else event)
        )

    def _forget_run_progress(self) -> None:
        if progress := self._run_progress:
            self._listeners = [keys for keys in self._listeners if keys is not progress.changed]
        self._run_progress = None

    def _state(self, key: str, new: CaseState | None = None) -> CaseState:
        """For changing it."""
        for keys in self._listeners:
            keys.add(key)
        if key not in self.cases:
            unknown = Case(key=key, row="unknown", column="", flops=0.0, library="")
            self.cases[key] = new or CaseState(self._recover(key) or unknown)
        return self.cases[key]
