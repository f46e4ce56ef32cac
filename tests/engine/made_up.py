"""Devices and databases that need no driver."""

import contextlib
from itertools import islice

from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Planned, Trial, Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.workers.pool import Builders
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem

GPU = Device("Some platform", "Tahiti", "gpu", 32, 3 * 2**30, 2**30, 2**15, 256, True, driver="1.0")
OTHER_GPU = GPU._replace(name="Cayman", compute_units=24)
KERNELS = BuiltinKernels(GPU)


class InstantBuilders:
    count = 2
    build_all = Builders.build_all

    def __init__(self):
        self.built = []

    async def build(self, case, variant):
        self.built.append((case.key, variant))
        return True

    async def stop(self):
        pass


def case(key="sgemm NN 1024x1024x1024", **fields):
    return case_of(Problem.parse(key))._replace(**fields)


def variants(of, count=4, device=GPU):
    """The default, then valid variants that no search starts with."""
    kernels = BuiltinKernels(device)
    space, first_variants = kernels.spaces(of)[0], kernels.first_variants(of)
    others = (variant for variant in map(space.variant, space.sample) if variant not in first_variants)
    return [first_variants[0], *islice(others, count - 1)]


def tuned(of, variant=None, seconds=1.0, device=GPU, **winner_fields):
    """The records of a settled case, whose default takes 2 seconds."""
    default, other = variants(of, 2, device)
    variant, stamp = variant or other, BuiltinKernels(device).stamp(of)
    return [
        Planned(of, 2, stamp),
        Trial(1.0, of.key, default, "ok", 2.0),
        Trial(2.0, of.key, variant, "ok", seconds),
        Winner(3.0, of, variant, seconds, 2.0, stamp, 2)._replace(**winner_fields),
    ]


def writer_in(folder, device=GPU, shard=None):
    folder.mkdir(parents=True, exist_ok=True)
    return contextlib.closing(DatabaseWriter(database_path(folder, device, shard), device))


def write(folder, *records, device=GPU, shard=None):
    """Adds to the device's database, and returns it as a reader finds it."""
    with writer_in(folder, device, shard) as writer:
        writer.write(*records)
    return Database.read(writer.database.path)
