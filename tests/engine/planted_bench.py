"""The real bench on the planted family, with the faults that lie in a driver rather than a kernel."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pyopencl as cl

from tests.engine.planted import THROTTLE, PlantedCatalog, folder, number_of, script, traits, wait_for
from tuitune.engine.libraries.blas.cases import details_of
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench
from tuitune.engine.opencl.bench.failures import as_failures


def is_on(switch):
    return (folder() / switch).exists()


def is_throttled():
    return is_on("throttled") and b"slower now" not in Path(script()["throttled_until_noticed"]).read_bytes()


class PlantedBench(BuiltinBench):
    def __init__(self, listing, scratch):
        if is_on("unplugged"):
            raise Failure("launch", "the card has fallen off the bus")
        if script().get("one_context"):
            self._claim_the_only_context()
        super().__init__(listing, scratch)
        self._scratch = scratch
        self.catalog = PlantedCatalog(listing.device)
        self._poisoned, self._last_action, self._hoard = False, "", []

    def build(self, case, variant):
        self._begin("build", case, variant)
        super().build(case, variant)

    def prepare(self, case):
        if is_on("no_compiler"):
            raise Failure("build", "the compiler is missing", "no clang here")
        super().prepare(case)

    def load(self, case, variant):
        if "stalls_compiler" in self._begin("load", case, variant):
            signal.pause()
        super().load(case, variant)

    def check(self, case, variant):
        own = self._begin("check", case, variant)
        if "waits" in own or case.key == script().get("waits_at"):
            wait_for(lambda: is_on("go"), seconds=600)
        if "python_error" in own:
            raise KeyError("vectors")
        if "meets_cleaner" in own and len(cleanings := list(folder().glob("cleaned*"))) < 3:
            (folder() / f"cleaned {len(cleanings)}").touch()
            shutil.rmtree(self._scratch)
            raise Failure("crash", "the compiler has lost its files")
        if "leaks" in own:
            self._hoard.append(b"x" * 2**24)
        if "fails_once" in own and not is_on(f"failed {variant}"):
            (folder() / f"failed {variant}").touch()
            ctypes.string_at(0)
        seconds = super().check(case, variant)
        self._poisoned |= "poisons" in own
        return seconds

    def time(self, case, variant):
        own = self._begin("time", case, variant)
        if self._poisoned or is_on("unplugged"):
            raise Failure("launch", "CL_INVALID_COMMAND_QUEUE: a kernel faulted")
        if "greedy" in own or details_of(case).shape[0] > script().get("largest", 2**31):
            with as_failures(full_size=True):
                cl.Buffer(self._harness.queue.context, cl.mem_flags.READ_WRITE, 2**50)
        if details_of(case).shape[0] > script().get("killed_above", 2**31):
            os.kill(os.getpid(), signal.SIGKILL)
        if self._is_racing:
            if "crashes_in_races" in own:
                ctypes.string_at(0)
            if "waits_in_races" in own and not is_on("go"):
                (folder() / "racing").touch()
                wait_for(lambda: is_on("go"), seconds=600)
        seconds = super().time(case, variant)
        delay = script().get("seconds_per_flop", 0) * case.flops + THROTTLE * is_throttled()
        time.sleep(delay)
        return seconds + delay

    @property
    def _is_racing(self):
        """A trial checks a variant before it times it, and a rematch after."""
        return self._last_action != "check"

    def _begin(self, action, case, variant):
        if case.row != "gemv":
            return []
        if action != "time":
            self._last_action = action
            with (folder() / "trace").open("a") as trace:
                print(json.dumps([os.getpid(), action, number_of(variant)]), file=trace)
        return traits(number_of(variant))

    def _claim_the_only_context(self):
        self._claim = (folder() / "context").open("w")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure("launch", "another program holds the device exclusively") from None
