"""The user's own kernel, as the engine tunes it. The app loads this at its start, hence late imports."""

import math
import os
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from tuitune.engine import codec
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.cases import details_of, key_of, name_of, remoteness, row_of
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.libraries.own.spec import Spec, SpecError
from tuitune.engine.libraries.scope import Scope
from tuitune.engine.libraries.tunable import Allowance, Description, Tunable
from tuitune.engine.parameters import parameters_of, variant_of
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case, Planned, Stamp
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_shape
from tuitune.kernels.model.variant import family_of

if TYPE_CHECKING:
    from tuitune.engine.libraries.own.sized import Sized
    from tuitune.engine.libraries.own.space import RuledSpace
    from tuitune.engine.search.space import Space

_EFFORT_FACTOR = 5  # an effort's count of variants is meant for hundreds of cases, and here there are few


class OwnKernel(Tunable):
    bench = "tuitune.engine.opencl.bench.own_bench:OwnBench"
    title = "your kernel"
    rows: ClassVar = {}
    columns: ClassVar = {"": ""}
    first_cell = "", ""
    whole_scope = KernelScope()
    unfit_flags = (("store_kernels", "your program builds it"),)
    is_private = needs_default = True

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._sized: dict[Case, Sized] = {}
        self._spaces: dict[Case, RuledSpace] = {}

    @classmethod
    def has_row(cls, row: str) -> bool:
        return row != name_of(row)

    @classmethod
    def usage(cls, rows: Sequence[str], folder: str | None) -> list[str]:
        name = name_of(rows[0])
        return [
            f"from tuitune import own; own.best_parameters({name!r}{f', db={folder!r}' if folder else ''})",
            f"tuitune export --kernel {name}{f' --db {shlex.quote(folder)}' if folder else ''} tuned.h",
        ]

    def cases(self, scope: KernelScope, sizes: int, shard: tuple[int, int] | None) -> list[Case]:
        from tuitune.engine.libraries.own.planning import case_of

        spec, (index, count) = scope.spec, shard or (0, 1)
        cases = (case_of(spec, size, self.device) for size in scope.chosen_sizes(spec))
        return list({case.key: case for case in cases}.values())[index::count]

    def allowance(self, scope: KernelScope, variants: int) -> Allowance:
        from tuitune.engine.libraries.own.planning import space_of

        spec = scope.spec
        wishes = spec.circumstances
        count = max(len(space_of(spec, size, self.device).sample) for size in scope.chosen_sizes(spec))
        wanted = wishes.variants or math.ceil(wishes.share * count) or _EFFORT_FACTOR * variants
        return Allowance(max(1, min(wanted, count)), wishes.seconds or None)

    def patience(self, case: Case, variants: int) -> int:
        """A space that fits into the count of variants is exhausted."""
        count = self._space(case).count
        return 0 if count and count <= variants else max(20, variants // 2)

    def receive(self, enclosure: bytes) -> None:
        spec = codec.from_plain(Spec, codec.unpack(enclosure))
        token = shelf.token_of(spec)
        if not _is_as_now(spec):  # what lies at its path on this host, the user has not named
            _ensure_same_arrays(spec)
            spec = spec._replace(circumstances=spec.circumstances._replace(path=b""))
        shelf.keep(spec, token)

    def renewed(self, case: Case) -> Case:
        from tuitune.engine.libraries.own.planning import case_of

        spec, size = shelf.at_hand(self.sized(case).spec), details_of(case).size
        if row_of(spec.name) != case.row or spec.size_names != tuple(size):
            raise spec.error(
                "", f"it no longer describes {case.key}; start anew with `tuitune tune --kernel`"
            )
        return case_of(spec, size, self.device)

    @classmethod
    def scope_of(cls, cases: Sequence[Case]) -> Scope:
        if not cases or not (spec := shelf.kept(cases[0].origin)):
            return cls.whole_scope
        sizes = [details_of(case).size for case in cases if case.row == cases[0].row]
        is_usual = sizes == list(spec.circumstances.sizes) or not spec.size_names
        numbers = () if is_usual else tuple(tuple(size.values()) for size in sizes)
        return KernelScope(spec.path, numbers, None if spec.path else spec)

    @classmethod
    def scope_of_cell(cls, scope: Scope, row: str, column: str) -> Scope:
        return scope if isinstance(scope, KernelScope) else cls.whole_scope

    @classmethod
    def knows(cls, case: Case) -> bool:
        details = details_of(case)
        return (
            bool(details.default)
            and cls.has_row(case.row)
            and case.key == key_of(name_of(case.row), details.size)
        )

    @classmethod
    def why_not_imported(cls, case: Case) -> str | None:
        if cls.knows(case) and shelf.kept(case.origin):
            return None
        return "of a spec that is unknown here, which import leaves out; name it, unchanged, with --kernel"

    @classmethod
    def validated(cls, case: Case) -> Case:
        if not (cls.knows(case) and shelf.kept(case.origin)):
            raise ValueError("its spec has not been named here")
        return case

    @classmethod
    def describe(cls, case: Case) -> Description:
        numbers = (details := details_of(case)).shape
        return Description(
            title=case.key,
            series=case.row,
            size=format_shape(numbers),
            short_size=format_shape(numbers[:1] if len(set(numbers)) == 1 else numbers),
            facts={"kernel": name_of(case.row), "size": details.size, "unit": case.unit},
            checked=details.checked,
        )

    def distance(self, case: Case, other: Case) -> float:
        return (
            remoteness(details_of(case).size, details_of(other).size) if case.row == other.row else math.inf
        )

    def shrunk(self, case: Case, factor: int) -> Case:
        return case

    def is_other_work(self, planned: Case, asked: Case) -> bool:
        return shelf.digest_in(planned.origin) != shelf.digest_in(asked.origin)

    def covers(self, planned: Case, asked: Case) -> bool:
        return not self.is_other_work(planned, asked)

    def why_too_large(self, case: Case) -> str | None:
        try:
            return self.sized(case).why_too_large()
        except TuituneError as error:
            return str(error)

    def first_variants(self, case: Case) -> list[str]:
        return [details_of(case).default]

    def spaces(self, case: Case) -> list["Space"]:
        return [self._space(case)]

    def validate(self, case: Case, variant: str) -> None:
        try:
            cause = why_invalid(self.sized(case), variant)
        except TuituneError as error:
            cause = str(error)
        if cause:
            raise ValueError(cause)

    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        sized = self.sized(case)
        try:
            return [(sized.options, sized.source(parameters_of(variant)))]
        except SpecError:  # a macro has no value for this variant, as its log says
            return []

    def stamp(self, case: Case) -> Stamp:
        return Stamp(driver=self.device.driver, source=shelf.digest_in(case.origin))

    def has_same_source(self, case: Case, variant: str, stamp: Stamp) -> bool:
        """A spec that is not at hand counts as unchanged."""
        if stamp.source != shelf.digest_in(case.origin):
            return False
        try:
            return not (spec := shelf.kept(case.origin)) or shelf.at_hand(spec).digest == spec.digest
        except SpecError:
            return False

    def current_families(self, state: CaseState) -> list[str]:
        """By the case alone. Whether its files have changed is found out when it is renewed."""
        return state.families if state.stamp in (None, self.stamp(state.case)) else []

    def plan(self, case: Case, state: CaseState | None, variants: int, afresh: bool = False) -> Planned:
        return super().plan(case, state, variants, afresh)._replace(kept=())

    def sized(self, case: Case) -> "Sized":
        """Raises TuituneError unless the user has named its spec here."""
        if case not in self._sized:
            self._sized[case] = _sized_of(case, self.device)
        return self._sized[case]

    def _space(self, case: Case) -> "RuledSpace":
        from tuitune.engine.libraries.own.planning import space_of

        if case not in self._spaces:
            self._spaces[case] = space_of(self.sized(case).spec, details_of(case).size, self.device)
        return self._spaces[case]


def _is_as_now(spec: Spec) -> bool:
    try:
        return shelf.as_now(spec).digest == spec.digest
    except SpecError:
        return False


def _ensure_same_arrays(spec: Spec) -> None:
    """Other data would pass for the user's. A file that is missing is reported with its key, later."""
    from tuitune.engine.libraries.own.array_files import files_of, sampled
    from tuitune.engine.libraries.own.sized import COPY_ARRAYS

    files = files_of(spec, spec.circumstances.sizes)
    if all(map(os.path.isfile, files)) and sampled(files) != spec.data:
        listed = ", ".join(map(str, files))
        raise spec.error("arguments", f"this host has other data in {listed:.300}; {COPY_ARRAYS}")


def _sized_of(case: Case, device: Device) -> "Sized":
    from tuitune.engine.libraries.own.sized import Sized

    spec, size = shelf.kept(case.origin), details_of(case).size
    if not spec or spec.size_names != tuple(size):
        raise TuituneError(f"the spec of {case.key:.200} is unknown here; name it, unchanged, with --kernel")
    return Sized(spec, size, device)


def why_invalid(sized: "Sized", variant: str) -> str | None:
    from tuitune.engine.libraries.own.space import FAMILY

    parameters = parameters_of(variant)
    if family_of(variant) != FAMILY or variant_of(FAMILY, parameters) != variant:
        return "it is no variant of the kernel"
    return sized.why_invalid(parameters)
