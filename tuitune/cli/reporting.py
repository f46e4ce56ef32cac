"""What `tuitune tune` prints: plain lines, or one JSON object a line."""

import json
import sys
from abc import ABC, abstractmethod
from typing import Self

from tuitune import formatting
from tuitune.cli.exits import Exit
from tuitune.engine.client import Watch
from tuitune.engine.database import Progress
from tuitune.engine.devices import Listing
from tuitune.engine.errors import printable
from tuitune.engine.plan import Request
from tuitune.engine.records import Case, Closed, Disqualified, Note, Record, Resized, Trial, Winner
from tuitune.engine.starting import Beginning
from tuitune.kernels.family import Variant


class Reporter(ABC):
    def __init__(self) -> None:
        self._states: dict[Watch, tuple[str, str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:  # noqa: B027
        """Gives back whatever of the terminal it has taken."""

    @abstractmethod
    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None: ...

    @abstractmethod
    def record(self, watch: Watch, record: Record) -> None:
        """Called once the record has taken effect, and before the next has."""

    @abstractmethod
    def state_changed(self, watch: Watch, state: str, reason: str) -> None: ...

    @abstractmethod
    def ended(self, watch: Watch, request: Request, status: Exit) -> None: ...

    def tick(self, watch: Watch) -> None:
        now = (watch.live.state, watch.live.reason) if watch.live else None
        if now and now != self._states.get(watch, ("running", "")):
            self._states[watch] = now
            self.state_changed(watch, *now)


class Lines(Reporter):
    def __init__(self, several: bool, detach: bool) -> None:
        super().__init__()
        self._several, self._detach = several, detach

    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None:
        name, cases = listing.device.name, formatting.count(len(request.cases), "case")
        if not request.cases:
            return print(f"{name}: this shard has no case.")
        if beginning == "complete":
            return print(f"{name}: already complete, 100% of {cases}. --rebuild tunes again.")
        doing = "tuning" if beginning == "started" else f"attached to {watch.holder}, which is tuning"
        print(f"{name}: {doing} {cases}, up to {formatting.count(request.variants, 'variant')} each.")
        if self._detach:
            print("Watch it with `tuitune` or `tuitune status`.")
        return None

    def record(self, watch: Watch, record: Record) -> None:
        match record:
            case Trial(outcome="ok"):
                rate = formatting.rate(watch.database.cases[record.case].case.gflops(record.seconds))
                self._say(watch, f"{record.case}: ok, {rate} GFLOP/s")
            case Winner():
                rate, gain = formatting.rate(record.case.gflops(record.seconds)), formatting.gain(record.gain)
                self._say(watch, f"{record.case.key}: winner, {rate} GFLOP/s, {gain} the default")
            case Trial() | Disqualified() | Resized() | Closed() | Note():
                self._say(watch, formatting.event_line(record))

    def state_changed(self, watch: Watch, state: str, reason: str) -> None:
        if reason or state == "running":
            self._say(watch, f"paused: {reason}" if reason else "resumed")

    def ended(self, watch: Watch, request: Request, status: Exit) -> None:
        database = watch.database
        progress = _progress(watch, request)
        how = formatting.event_line(database.ended) if database.ended else "the engine was killed"
        self._say(watch, f"{how}: {progress.done} of {formatting.count(progress.cases, 'case')} settled")
        if status == Exit.ERROR:
            print(
                f"tuitune: {f'{progress.failed} failed; see the lines above' if progress.failed else how}",
                file=sys.stderr,
            )
        if not progress.complete:
            print("Nothing is lost: the same command goes on from here.")
        print(f"Database: {printable(str(database.path))}")

    def _say(self, watch: Watch, text: str) -> None:
        device = f"{watch.database.device.name}: " if self._several and watch.database.device else ""
        print(f"{int(watch.database.run_progress().percent):3}%  {device}{text}")


class JsonLines(Reporter):
    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None:
        plan = {"path": str(watch.database.path), "cases": len(request.cases), "variants": request.variants}
        self._emit(watch, "start", device=listing.device.name, how=beginning, **plan)
        if beginning == "complete":
            self._emit(
                watch,
                "end",
                device=listing.device.name,
                reason="already complete",
                complete=True,
                percent=100.0,
                status=0,
            )

    def record(self, watch: Watch, record: Record) -> None:
        match record:
            case Trial() | Disqualified():
                case = watch.database.cases[record.case].case
                facts = _facts(case, record.variant, getattr(record, "seconds", None))
                event = "trial" if isinstance(record, Trial) else "disqualified"
                self._emit(watch, event, **facts, outcome=record.outcome, cause=record.cause or None)
            case Winner():
                self._emit(
                    watch, "winner", **_facts(record.case, record.variant, record.seconds), gain=record.gain
                )
            case Resized() | Closed() | Note():
                self._emit(watch, "note", text=formatting.event_line(record))

    def state_changed(self, watch: Watch, state: str, reason: str) -> None:
        self._emit(watch, "state", state=state, reason=reason or None)

    def ended(self, watch: Watch, request: Request, status: Exit) -> None:
        ended, progress = watch.database.ended, _progress(watch, request)
        how = {"reason": ended.reason if ended else "killed", "message": (ended and ended.message) or None}
        self._emit(
            watch, "end", **how, complete=progress.complete, percent=progress.percent, status=int(status)
        )

    def _emit(self, watch: Watch, event: str, **facts: object) -> None:
        database = watch.database
        common = {
            "device": database.device and database.device.name,
            "percent": database.run_progress().percent,
        }
        print(json.dumps({"event": event, **common, **facts}))


def reporter_for(as_json: bool, several: bool, detach: bool) -> Reporter:
    return JsonLines() if as_json else Lines(several, detach)


def _progress(watch: Watch, request: Request) -> Progress:
    return Progress.of(watch.database.select(case.key for case in request.cases), request.variants)


def _facts(case: Case, variant: str, seconds: float | None) -> dict[str, object]:
    parsed = Variant.parse(variant)
    return {
        "case": case.key,
        "routine": case.routine,
        "precision": case.precision,
        "form": case.form,
        "shape": case.shape,
        "family": parsed.family,
        "parameters": parsed.parameters,
        "seconds": seconds,
        "gflops": case.gflops(seconds),
    }
