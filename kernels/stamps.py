"""A family's stamp changes when its code or its launches do, and for nothing else.

Launches come from Python, whose text says little about them. So the stamp is a hash of what the family
really launches, code included, for a fixed variant on a fixed set of calls.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import cycle

from tuitune.kernels import history
from tuitune.kernels.model.call import Call, dense_call
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Family, Target, Values
from tuitune.kernels.model.precision import BLAS_PRECISIONS, NARROW_PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, Shape
from tuitune.kernels.model.sources import code_of

# Changing any of these makes every user's winners stale.
_GPU = Device(
    platform="",
    name="",
    type="gpu",
    compute_units=100,
    global_memory=2**36,
    max_buffer=2**34,
    local_memory=2**16,
    max_work_group=1024,
    has_double=True,
    nvidia_capability=90,
)
_CPU = _GPU._replace(type="cpu", compute_units=8, vector_bytes=32, nvidia_capability=0)
_SIZES: tuple[Shape, ...] = (70, 300, 9000), (600, 5000, 130), (33, 70000, 1), (520, 24, 700), (70001, 40, 64)
_BATCH = 7
_LONGEST_TRIANGLE = 600  # a solve has launches in proportion


def joined(families: Iterable[Family], routine: str) -> str:
    return " ".join(f"{family.name}={stamp_of(family, routine)}" for family in families)


def lists(stored: str, family: Family) -> bool:
    """Whether the family was among those that a result was chosen from."""
    return any(word.startswith(f"{family.name}=") for word in stored.split())


def holds(stored: str, family: Family, routine: str) -> bool:
    """Whether a stored stamp, which may list several families, stands for this one as it is today."""
    stamps = dict(word.rpartition("=")[::2] for word in stored.split())
    then = stamps.get(family.name) or stamps.get("")  # the first release had one stamp for all families
    today = stamp_of(family, routine)
    return then == today or then in history.SAME_RESULTS.get(today, ())


@cache
def stamp_of(family: Family, routine: str) -> str:
    digest = hashlib.sha256(routine.encode())
    for target, call in _sample_calls(family, routine):
        for launch in family.launches(Values(**family.specimen), target, call):
            program = launch.program
            facts = _code_hash(program.files), sorted(program.macros), launch.groups, launch.group_size
            passed = launch.integers, [*map(int, launch.buffers)], launch.alpha, launch.beta
            digest.update(repr((facts, passed)).encode())
    return digest.hexdigest()[:12]


@cache
def _code_hash(files: tuple[str, ...]) -> str:
    return hashlib.sha256("".join(map(code_of, files)).encode()).hexdigest()


def _sample_calls(family: Family, name: str) -> Iterator[tuple[Target, Call]]:
    """Each size, form and target at least once."""
    routine = ALL_ROUTINES[name]
    everywhere = (
        Target(device, (BLAS_PRECISIONS | NARROW_PRECISIONS)[letter])
        for device in (_GPU, _CPU)
        for letter in routine.precisions
    )
    targets = list(filter(family.runs_on, everywhere))
    forms = [form for form in routine.forms if family.serves(Problem(name, "s", form, ()))]
    count = max(len(_SIZES), len(forms), len(targets))
    for index, target, form, size in zip(range(count), cycle(targets), cycle(forms), cycle(_SIZES)):
        if routine.is_triangular:
            size = tuple(min(extent, _LONGEST_TRIANGLE) for extent in size)
        call = dense_call(Problem(name, target.precision.letter, form, routine.shape_from(size)))
        yield target, call._replace(b=call.c) if routine.is_triangular and index % 2 else call
    if routine.takes_stacks:
        yield targets[0], dense_call(Problem(name, targets[0].precision.letter, forms[0], _SIZES[0], _BATCH))
