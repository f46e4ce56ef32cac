"""What stands in for a default whose kernel the driver allows smaller work-groups than it needs."""

from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import powers
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant


def in_smaller_groups(device: Device, problem: Problem) -> list[Variant]:
    """The defaults of devices with ever lower limits, then the other guesses of the last, lightest first.

    Each kernel has a limit of its own, known only once it is built, so they are to be tried in turn.
    """
    limits = reversed(powers(16, max(1, device.max_work_group - 1)))
    catalogs = (Catalog(device._replace(max_work_group=limit)) for limit in limits)
    guesses = [found for catalog in catalogs if (found := list(catalog.plain_variants(problem)))]
    if device.is_cpu or not guesses:  # a CPU's groups have one item
        return []
    return list(dict.fromkeys([*(found[0] for found in guesses), *reversed(guesses[-1])]))
