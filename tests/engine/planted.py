"""A GEMV family with planted faults, and the means to run a real engine on it. For PoCL only.

A test lists each variant's traits; number 0 is the default. The engine and its workers find that
list in the folder that $PLANTED names, and leave there a trace of what they ran.
"""

import contextlib
import json
import os
import signal
import time
from functools import cache
from pathlib import Path

import psutil

from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.protocol import Command, Job
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Note
from tuitune.engine.workers.messages import Limits
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.family import Family
from tuitune.kernels.model.launch import Buffers, Launch, Program, places
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

KERNEL_FAULTS = ("misspelt", "compiler_crash", "wrong", "endless", "wild", "stray")
SLOW_SPINS = 60_000_000  # some tens of milliseconds, which no noise outweighs
THROTTLE = 0.05  # seconds that a throttled call takes longer
LIMITS = Limits(back_off=(0.1, 0.1), host_blas=0)


def folder():
    return Path(os.environ["PLANTED"])


@cache
def script():
    return json.loads((folder() / "script.json").read_text())


def variant(number):
    return f"planted number={number}"


def number_of(text):
    return Variant.parse(text).parameters["number"]


def traits(number):
    return script()["variants"][number].split()


class PlantedFamily(Family):
    name = "planted"
    routines = ("gemv",)
    files = (str(Path(__file__).with_suffix(".cl")),)

    def runs_on(self, target):
        return target.device.is_cpu

    def choices(self, target):
        return {"number": tuple(range(len(script()["variants"])))}

    def constraints(self, v, target):
        yield v.number >= 0, "any will do"

    def guesses(self, target, problem):
        return ({"number": number} for number in self.choices(target)["number"])

    def launches(self, v, target, call):
        a, x, y, own = call.a, call.b, call.c, traits(v.number)
        macros = {fault: fault in own for fault in KERNEL_FAULTS}
        spins = SLOW_SPINS if "slow" in own and a.rows == a.columns > 1 else 0  # not on edge cases
        arguments = {"m": a.rows, "n": a.columns, "spins": spins} | places(a=a, x=x, y=y)
        program = Program.of("gemv", self.files, *target, macros)
        group = 2 if "misshapen" in own else 1
        return [Launch(program, (a.rows, 1), group, arguments, Buffers(a.slot, x.slot, y.slot))]


class PlantedCatalog(Catalog):
    _family = PlantedFamily()

    def _runnable(self, problem):
        return [self._family] if problem.routine == "gemv" else super()._runnable(problem)

    def source_stamp(self, problem):
        return "planted"

    def is_incomplete(self, problem, stamp):
        return False

    def met_todays_default(self, problem, stamp):
        return stamp == "planted"

    def is_current(self, problem, family_name, stamp):
        return stamp == "planted"

    def one_launch_per_program(self, problem, variant):
        launches = super().one_launch_per_program(problem, variant)
        return launches[:1] if problem.routine == "gemv" else launches


class PlantedKernels(BuiltinKernels):
    bench = "tests.engine.planted_bench:PlantedBench"

    def __init__(self, device):
        super().__init__(device)
        self.catalog = PlantedCatalog(device)


def find_pocl():
    """Hangs and wild writes are for PoCL alone: on a GPU they would harm whoever shares it."""
    cpus = (one for one in discover().usable if one.device.is_cpu)
    return next((one for one in cpus if one.device.platform == "Portable Computing Language"), None)


def gemv(size=16, named=True):
    return case_of(Problem("gemv", "s", "N", (size, size)), named)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class PlantedRuns:
    """A database, and engines on it."""

    def __init__(self, home, databases, listing):
        self.home, self.listing = home, listing
        self.path = database_path(databases, listing.device)
        self.watch = Watch(self.path)
        home.mkdir(exist_ok=True)

    def plant(self, *variants, **settings):
        plot = {"variants": variants, **settings}
        (self.home / "script.json").write_text(json.dumps(plot))
        script.cache_clear()

    def start(self, *cases, variants=None, limits=LIMITS, engines=1000, **request):
        """So many `engines` leave this one a single builder, which is the cheapest."""
        request = Request(cases or (gemv(),), variants or len(script()["variants"]), **request)
        tunable = "tests.engine.planted:PlantedKernels"
        start_engine(Job(os.fsencode(self.path), self.listing, request, tunable, engines, limits))
        self.watch.update()

    def run(self, *cases, **options):
        self.start(*cases, **options)
        return self.finish()

    def finish(self):
        self.until(lambda: self.watch.state == "idle")
        return Database.read(self.path)

    def until(self, condition):
        return wait_for(lambda: self.watch.update() or condition())

    def command(self, action):
        self.watch.send(Command(action))
        state = {"pause": "paused", "resume": "running", "stop": "idle"}[action]
        self.until(lambda: self.watch.state in (state, "idle"))

    def switch(self, name, on=True):
        """A state of the world that the planted bench acts on."""
        (self.home / name).touch() if on else (self.home / name).unlink()

    @property
    def engine(self):
        return psutil.Process(self.until(lambda: self.watch.live).pid)

    @property
    def trace(self):
        """(pid, action, variant's number) for each step that a worker has begun."""
        path = self.home / "trace"
        return [tuple(json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def notes(self):
        return [event.text for _, event in self.watch.database.events if isinstance(event, Note)]

    def until_checking(self, number, times=1):
        """Returns the worker that has begun to check a variant for that time."""
        pids = self.until(
            lambda: [pid for pid, *step in self.trace if step == ["check", number]][times - 1 :]
        )
        return psutil.Process(pids[0])

    def outcomes(self, case=None):
        trials = self.watch.database.cases[(case or gemv()).key].trials
        return {number_of(text): trial.outcome for text, trial in trials.items()}

    def kill_engine(self):
        engine = self.engine
        engine.send_signal(signal.SIGKILL)
        wait_for(lambda: is_gone(engine))
        self.finish()

    def close(self):
        with self.watch, contextlib.suppress(psutil.NoSuchProcess):
            if self.watch.reach() and self.watch.live:
                psutil.Process(self.watch.live.pid).terminate()
