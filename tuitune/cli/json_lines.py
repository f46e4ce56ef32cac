"""A run as one JSON object a line. The keys are public: see docs/commands.md."""

import json

from tuitune.cli.exits import Exit
from tuitune.cli.reporter import Reporter, progress_of
from tuitune.display import formatting
from tuitune.display.against_host import host_facts
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.registry import describe
from tuitune.engine.parameters import parameters_of
from tuitune.engine.planning.plan import Request
from tuitune.engine.planning.workload import workload_times
from tuitune.engine.service.client import Watch
from tuitune.engine.service.starting import Beginning
from tuitune.engine.store.records import Case, Closed, Disqualified, Note, Record, Resized, Trial, Winner
from tuitune.kernels.model.variant import family_of


class JsonLines(Reporter):
    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None:
        plan = {"path": str(watch.database.path), "cases": len(request.cases), "variants": request.variants}
        if beginning == "queued":  # the percentage would be that of the run before it
            return self._emit(watch, "start", device=listing.device.name, how=beginning, percent=0.0, **plan)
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
                **_workload(watch, request),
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
        ended, progress = watch.database.ended, progress_of(watch, request)
        how = {"reason": ended.reason if ended else "killed", "message": (ended and ended.message) or None}
        self._emit(
            watch,
            "end",
            **how,
            complete=progress.complete,
            percent=progress.percent,
            status=int(status),
            **_workload(watch, request),
            **host_facts(ended, watch.database.select(case.key for case in request.cases)),
        )

    def never_ran(self, watch: Watch, why: str, status: Exit) -> None:
        self._emit(
            watch, "end", reason="not run", message=why, complete=False, percent=0.0, status=int(status)
        )

    def _emit(self, watch: Watch, event: str, **facts: object) -> None:
        database = watch.database
        common = {
            "host": watch.host or None,
            "device": database.device and database.device.name,
            "percent": database.run_progress().percent,
        }
        print(json.dumps({"event": event, **common, **facts}))


def _workload(watch: Watch, request: Request) -> dict[str, object]:
    times = workload_times(watch.database, request)
    return {"workload": {"before": times[0], "after": times[1]}} if times else {}


def _facts(case: Case, variant: str, seconds: float | None) -> dict[str, object]:
    return {
        "case": case.key,
        **describe(case).facts,
        "family": family_of(variant),
        "parameters": parameters_of(variant),
        "seconds": seconds,
        "gflops": case.gflops(seconds),
    }
