"""Devices as their drivers report them, and databases written record by record, for tests of layout."""

import contextlib
import itertools

from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.store.appender import Appender
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Closed, Ended, Header, Planned, Started, Trial, Winner
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem

CAYMAN = Listing(
    "0:0",
    Device("AMD APP", "Cayman", "gpu", 24, 2**30, 2**28, 2**15, 256, True, driver="1.4"),
    {"vendor_id": 4098, "clock_mhz": 0, "real_local_memory": True, "cache": 0, "ecc": False},
)
CYPRESS = Listing(
    "0:1",
    Device("AMD APP", "Cypress", "gpu", 18, 2**29, 2**27, 2**15, 256, True, driver="1.4"),
    {
        "vendor_id": 4098,
        "clock_mhz": 599,
        "board": "ATI Radeon HD 5800 Series",
        "pci_address": "0000:01:00.0",
    },
)
JUNIPER = Listing("0:2", Device("AMD APP", "Juniper", "gpu", 10, 2**29, 2**27, 2**15, 256, False), {})
H100 = Listing(
    "1:0",
    Device("NVIDIA CUDA", "NVIDIA H100 80GB HBM3", "gpu", 132, 85017493504, 21254373376, 49152, 1024, True),
    {"clock_mhz": 1980},
)


class Sample:
    def __init__(self, folder, device=JUNIPER.device):
        self.path, self.device, self.kernels = database_path(folder, device), device, BuiltinKernels(device)
        self.records, self.keys, self._clock = [], [], itertools.count(1_700_000_000.0)

    def plan(self, key, variants=3):
        case = case_of(Problem.parse(key))
        self.keys.append(key)
        self.records.append(Planned(case, variants, self.kernels.stamp(case)))
        return case

    def tried(self, key, *rates):
        """Returns a winner: the fastest."""
        case = self.plan(key, len(rates))
        variants = self.kernels.first_variants(case)
        trials = [
            Trial(next(self._clock), key, variant, "ok", case.flops / rate / 1e9)
            for variant, rate in zip(variants, rates, strict=False)
        ]
        self.records += trials
        best, stamp = min(trials, key=lambda trial: trial.seconds), self.kernels.stamp(case)
        return Winner(
            next(self._clock), case, best.variant, best.seconds, trials[0].seconds, stamp, len(rates)
        )

    def tuned(self, key, *rates, **stamp):
        winner = self.tried(key, *rates)
        self.records.append(winner._replace(stamp=winner.stamp._replace(**stamp)))

    def failed(self, key, outcome, cause, log=""):
        case = self.plan(key)
        self.records.append(
            Trial(next(self._clock), key, self.kernels.first_variants(case)[0], outcome, None, cause, log)
        )

    def closed(self, key, verdict, reason):
        self.plan(key)
        self.records.append(Closed(next(self._clock), key, verdict, reason))

    def save(self):
        """Adds what is new to the file, as one run."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        started = Started(1_700_000_000.0, self.device, "host", 1, "boot", tuple(self.keys))
        with contextlib.closing(Appender(self.path)) as writer:
            writer.append(
                [Header(self.device), started, *self.records, Ended(next(self._clock), "stopped", 9)]
            )
        self.records = []
        return self.path


def every_standing(folder, device=JUNIPER.device):
    sample = Sample(folder, device)
    sample.tuned("sgemm NN 256x256x256", 100, 150, 120)
    sample.tuned("sgemm NN 1024x1024x1024", 200, 500, 800)
    sample.tuned("sgemv N 512x512", 10, 11)
    sample.tried("sgemv T 512x512", 10)
    sample.tuned("ssyrk LN 256x256", 50, 60, driver="an older one")
    sample.closed("strsm LLN 256x256", "failed", "none of 3 variants worked")
    sample.failed("strmm LLN 256x256", "build", "unknown type name 'real'", "<kernel>:40:3: error: real")
    sample.failed("strmm LLT 256x256", "build", "unknown type name 'real'", "<kernel>:41:3: error: real")
    sample.failed("ssymv L 512", "launch", "CL_OUT_OF_RESOURCES: too many registers")
    return sample
