"""Random kills and pauses during a run, and the proof that they cost no trial."""

import contextlib
import json
import random
import subprocess
import sys
import time
from collections import Counter

import psutil

from tests.engine.planted import gemv, is_gone, number_of, script, wait_for
from tuitune.engine.host import children
from tuitune.engine.libraries.blas.cases import details_of
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Disqualified, Resized, Trial
from tuitune.engine.workers.messages import Limits

_OUTCOMES = {"fast": "ok", "wild": "crash", "wrong": "wrong"}
_VARIANTS = "fast", "fast", "wild", "fast", "wrong", "fast"
_BLOWS = ("worker", "engine", "viewer", "pause")


class Viewer:
    """The real `tune --json`, attached to the run. What it prints is what has been reported."""

    def __init__(self, runs, case):
        self._runs, self._case, self._process = runs, case, None
        self._output = runs.home / "reported"

    def attach(self):
        size = details_of(self._case).shape[0]
        selection = f"--gemv --float --form N --size {size} --variants {len(_VARIANTS)}".split()
        command = [sys.executable, "-m", "tuitune", "tune", "--json", *selection]
        command += ["--device", self._runs.listing.id, "--db", self._runs.path.parent]
        with self._output.open("a") as output:
            earlier = output.tell()
            self._process = subprocess.Popen(command, env=children.environment(), stdout=output)
        wait_for(lambda: self._output.stat().st_size > earlier)

    def kill(self):
        self._process.kill()
        self._process.wait(60)

    def wait(self):
        return self._process.wait(60)

    @property
    def reported(self):
        events = map(json.loads, self._output.read_text().splitlines())
        trials = (event for event in events if event["event"] == "trial")
        return [(t["case"], t["parameters"]["number"], t["outcome"], t["seconds"]) for t in trials]


def soak(runs, blows, seed):
    """Returns a tally of what was done. The run waits at its last case, so it cannot end before the blows."""
    rng, tally, workers = random.Random(seed), Counter(), set()
    cases = [gemv(16 + index) for index in range(1 + blows // 8)]
    limits = Limits(run=600.0)
    runs.plant(*_VARIANTS, waits_at=cases[-1].key)
    runs.start(*cases, limits=limits, engines=1)
    viewer = Viewer(runs, cases[-1])
    viewer.attach()
    for blow in rng.sample(_BLOWS * (blows // len(_BLOWS)), blows):
        # Most blows fall among trials, and some while workers start or compile.
        if rng.random() < 0.6:
            made = runs.watch.database.outcomes.total()
            runs.until(lambda made=made: runs.watch.database.outcomes.total() > made or _is_waiting(runs))
        time.sleep(rng.random() / 5)
        engine = runs.engine
        workers.update(wait_for(engine.children))
        tally.update([blow] + ["while waiting"] * _is_waiting(runs))
        if blow == "worker":
            wait_for(lambda engine=engine: _kill_one(engine.children(), rng))
        elif blow == "viewer":
            viewer.kill()
            viewer.attach()
        elif blow == "pause":
            began = time.monotonic()
            runs.command("pause")
            tally["slowest pause, ms"] = max(
                tally["slowest pause, ms"], round(1e3 * (time.monotonic() - began))
            )
            runs.command("resume")
        else:
            runs.kill_engine()
            assert viewer.wait() == 3
            runs.start(*cases, limits=limits, engines=1)
            viewer.attach()
    runs.switch("go")
    database = runs.finish()
    assert viewer.wait() == 0
    wait_for(lambda: all(map(is_gone, workers)))

    records = list(Database(runs.path).catch_up())
    trials = [(r.case, number_of(r.variant), r.outcome, r.seconds) for r in records if isinstance(r, Trial)]
    planted = [
        (case.key, number, _OUTCOMES[trait]) for case in cases for number, trait in enumerate(_VARIANTS)
    ]
    assert database.progress().complete
    assert not database.damage
    assert not [record for record in records if isinstance(record, Disqualified | Resized)]
    assert sorted(trial[:3] for trial in trials) == sorted(planted), "each once, with its true outcome"
    assert viewer.reported
    assert not Counter(viewer.reported) - Counter(trials), "none that was reported is lost or doubled"
    return tally + Counter(trials=len(trials), reported=len(viewer.reported))


def _is_waiting(runs):
    timing = runs.watch.live and runs.watch.live.timing
    return bool(timing) and timing.case == script()["waits_at"]


def _kill_one(processes, rng):
    with contextlib.suppress(psutil.NoSuchProcess, IndexError):
        rng.choice(processes).kill()
        return True
    return False
