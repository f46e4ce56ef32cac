"""A family's constraints must count all the local memory that its built kernels say they use."""

import random

import pyopencl as cl
import pytest

from tests.kernels import emulated_hopper, sweep
from tests.kernels.known_devices import CYPRESS, H100, ZEN_3
from tuitune.engine.libraries.tunable import family_space
from tuitune.kernels.catalog import FAMILIES
from tuitune.kernels.level3 import hopper, mma
from tuitune.kernels.model import sources
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant
from tuitune.library.host_calls import default_queue


def local_bytes(program):
    queue = default_queue("")
    built = cl.Program(queue.context, program.source).build(program.options, cache_dir=False)
    asked = cl.kernel_work_group_info.LOCAL_MEM_SIZE
    return cl.Kernel(built, program.kernel).get_work_group_info(asked, queue.device)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("end", [0, -1], ids=["narrowest precision", "widest precision"])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.name} {family.routines[0]}")
def test_a_variant_is_refused_on_a_device_one_byte_short_of_its_kernels(family, end, monkeypatch):
    monkeypatch.setattr(sources, "read_source", sources.read_source)  # to be put back after the emulation
    sweep.emulate_matrix_instructions()
    if hopper.FILE in family.files:
        emulated_hopper.emulate(monkeypatch)
    routine = ROUTINES[family.routines[0]]
    precisions = sorted(map(PRECISIONS.get, routine.precisions), key=lambda precision: precision.bytes)
    targets = (
        [target for precision in precisions if family.runs_on(target := Target(device, precision))]
        for device in (CYPRESS, ZEN_3, H100)
    )
    target = next(filter(None, targets))[end]
    problems = (Problem(routine.name, target.precision.letter, form, ()) for form in routine.forms)
    problem = [*filter(family.serves, problems)][end]._replace(shape=routine.shape_from((1024,)))
    space = family_space(family, target)
    variant = Variant.parse(space.variant(random.Random(end).choice(space.sample)))

    launches = family.launches(variant.values, target, dense_call(problem))
    own = {launch.program for launch in launches if set(launch.program.files[1:]) <= set(family.files)}
    used = max(local_bytes(program) - sweep.emulation_bytes(program) for program in own)
    assert used > 0
    monkeypatch.setitem(mma._LOCAL_MEMORY, 90, used - 1)  # the chip's, which its driver understates
    monkeypatch.setattr(hopper, "LOCAL_MEMORY", used - 1)
    short = target._replace(device=target.device._replace(local_memory=used - 1))
    assert "local memory" in family.why_invalid(variant.parameters, short)
