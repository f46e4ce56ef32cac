"""From a call to its launches, for `tuitune.blas` and for `tuitune run` alike. It touches no driver."""

import contextlib
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

from tuitune.engine.libraries.building import BuildError, GroupTooLarge
from tuitune.engine.libraries.lookup import Choice, Lookup
from tuitune.kernels import untuned
from tuitune.kernels.model.call import Call
from tuitune.kernels.model.launch import Launch, Program, workspace_bytes
from tuitune.kernels.model.problem import format_bytes
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant
from tuitune.kernels.smaller_groups import in_smaller_groups

Ready = TypeVar("Ready")
Prepare = Callable[[Sequence[Launch]], Ready]


class Planner:
    """For one device in one context, since it remembers what did not build there."""

    def __init__(self, lookup: Lookup, warn: Callable[[str], None]) -> None:
        self._lookup, self._catalog, self._warn = lookup, lookup.catalog, warn
        self._unbuildable: set[Program] = set()
        if lookup.faults:
            warn(f"{lookup.faults[-1]}; defaults stand in for any winner that is lost")

    def plan(
        self, call: Call, prepare: Prepare[Ready], make_room: Callable[[Ready], bool]
    ) -> tuple[Choice | None, Ready]:
        """The launches of the chosen variant or, if it does not build, fit or have room, of a plain default.

        `prepare` builds launches, or raises BuildError or GroupTooLarge. `make_room` says whether the device
        can spare their workspace. There is no choice for an untuned routine, or if nothing is multiplied.
        """
        catalog = self._catalog
        if (launches := catalog.trivial_launches(call)) is not None:
            return None, prepare(launches)
        if call.routine not in ROUTINES:
            return None, self._untuned(call, prepare)
        problem, choice = call.problem, self._lookup.choose(call.problem)
        fallbacks = dict.fromkeys([*islice(catalog.plain_variants(problem), 1), *catalog.defaults(problem)])
        for fallback in [variant for variant in fallbacks if variant != choice.variant]:
            if not isinstance(outcome := self._try(call, choice.variant, prepare, make_room), str):
                return choice, outcome
            choice = Choice(fallback, "default", outcome)
        return self._last_resort(call, choice, prepare)

    def _untuned(self, call: Call, prepare: Prepare[Ready]) -> Ready:
        for launches in untuned.launch_lists(self._catalog, call):
            try:
                return prepare(launches)
            except GroupTooLarge as error:
                refusal = error
        raise refusal

    def _last_resort(self, call: Call, choice: Choice, prepare: Prepare[Ready]) -> tuple[Choice, Ready]:
        try:
            return choice, prepare(self._catalog.launches(call, choice.variant))
        except GroupTooLarge as error:
            for variant in in_smaller_groups(self._catalog.device, call.problem):
                with contextlib.suppress(GroupTooLarge):
                    ready = prepare(self._catalog.launches(call, variant))
                    return Choice(variant, "default", str(error)), ready
            raise

    def _try(
        self, call: Call, variant: Variant, prepare: Prepare[Ready], make_room: Callable[[Ready], bool]
    ) -> Ready | str:
        """The prepared launches, or why the variant cannot serve the call."""
        launches = self._catalog.launches(call, variant)
        needed = workspace_bytes(launches)
        no_build = f"the variant `{variant}` does not build with this driver"
        no_room = f"there is no room for the {format_bytes(needed)} of workspace that `{variant}` needs"
        if needed and not call.problem.has_room(self._catalog.device, needed):
            return no_room
        if any(launch.program in self._unbuildable for launch in launches):
            return no_build
        try:
            ready = prepare(launches)
        except BuildError as error:
            self._unbuildable.add(error.program)
            self._warn(f"{no_build}; run tuitune again")
            return no_build
        except GroupTooLarge as error:
            return str(error)
        return ready if make_room(ready) else no_room
