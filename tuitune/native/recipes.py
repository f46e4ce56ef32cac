"""The launches of a call, as the shim replays them."""

from collections.abc import Sequence
from functools import cache
from operator import add

from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.lookup import Choice, Lookup
from tuitune.engine.libraries.planner import Planner
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.call import Call
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.launch import Launch, workspace_bytes
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.library import tracing
from tuitune.native.calls import call_of
from tuitune.native.line import Line, Refused
from tuitune.native.remote import WORD, RemotePrograms
from tuitune.native.wire import CALLERS, KEPT_SHARE, MOST_INTEGERS, Key, Kind, Recipe, Step

# A second plan with the operands this much further on shows which integers follow which offset.
_SHIFTS = 2**41, 2**47, 2**53
_Built = list[tuple[Launch, int]]


class Site:
    """One device in one of the program's contexts."""

    def __init__(self, line: Line, device: Device, serial: int) -> None:
        self.serial, self._line, self._device = serial, line, device
        self._lookup = Lookup(database_folder(), self._device)
        self._programs = RemotePrograms(line, self._device, self._lookup.binary)
        self._planner = Planner(self._lookup, self._warn)

    def recipe(self, key: Key) -> bytes:
        call = call_of(key, key.alignment)
        precision = PRECISIONS[call.precision]
        if not self._device.supports(precision):
            raise TuituneError(f"{self._device.name} has no double precision")

        def build(launches: Sequence[Launch]) -> _Built:
            return [self._programs.fitted(launch, precision) for launch in launches]

        has_room = cache(self._make_room)  # both plans must get the same answers

        def plan(call: Call) -> tuple[Choice | None, _Built]:
            return self._planner.plan(call, build, lambda built: has_room(_workspace_of(built)))

        choice, built = plan(call)
        if choice:
            tracing.log_choice(call.problem, choice, self._lookup)
        _, shifted = plan(call_of(key, [*map(add, key.alignment, _SHIFTS)]))
        steps = [_step(*one, other) for one, (other, _) in zip(built, shifted, strict=True)]
        recipe = Recipe(len(steps), _workspace_of(built), self._device.global_memory // KEPT_SHARE)
        return b"".join(map(bytes, [recipe, *steps]))

    def _warn(self, text: str) -> None:
        tracing.log(text)
        self._line.ask(Kind.NOTE, text.encode(errors="replace"))

    def _make_room(self, needed: int) -> bool:
        try:
            if needed:
                self._line.ask(Kind.MAKE_ROOM, WORD.pack(needed))
        except Refused:
            return False
        return True


def _workspace_of(built: _Built) -> int:
    return workspace_bytes(launch for launch, _ in built)


def _step(launch: Launch, kernel: int, shifted: Launch) -> Step:
    integers, slots, (first, *further) = launch.integers, launch.slots, launch.groups
    moves = [after - before for before, after in zip(integers, shifted.integers, strict=True)]
    if launch.program != shifted.program or not set(moves) <= {0, *_SHIFTS} or len(integers) > MOST_INTEGERS:
        raise ValueError(f"the arguments of kernel {launch.program.kernel} cannot be replayed")
    return Step(
        kernel=kernel,
        axes=len(launch.groups),
        integer_count=len(integers),
        slot_count=len(slots),
        alpha=CALLERS if launch.alpha is None else launch.alpha,
        beta=CALLERS if launch.beta is None else launch.beta,
        global_size=(first * launch.group_size, *further),
        local_size=(launch.group_size, 1, 1),
        integers=integers,
        follows=tuple(_SHIFTS.index(move) if move else -1 for move in moves),
        slots=tuple(slots),
    )
