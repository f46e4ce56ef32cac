"""The installed CLBlast, as the engine tunes it."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.blas.cases import (
    MixedCall,
    details_of,
    problems_of,
)
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.blas.tunable import BlasTunable
from tuitune.engine.libraries.clblast import installed, mixes, overrides
from tuitune.engine.libraries.clblast.overrides import STOCK
from tuitune.engine.libraries.tunable import family_space
from tuitune.engine.store.records import Case, Stamp
from tuitune.kernels.clblast import SERVES
from tuitune.kernels.model.family import Parameterised, Target
from tuitune.kernels.model.precision import BLAS_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES

if TYPE_CHECKING:
    from tuitune.engine.search.space import Space

_ADMISSION_SHAPE = 150, 139, 71
_WHAT_IS_TUNED = (
    f"which is tuned for single calls of {', '.join(DEFAULT_ROUTINES)} in s, d, c and z, "
    "and has no complex SYMV"
)


class CLBlast(BlasTunable):
    bench = "tuitune.engine.opencl.bench.clblast_bench:CLBlastBench"
    title = "CLBlast"
    rows = SERVES
    first_cell = "Xgemm", "s"
    unfit_flags = (
        ("store_kernels", "CLBlast compiles its own kernels"),
        ("shard", "its kernels are tuned together"),
    )

    @classmethod
    def why_missing(cls) -> str | None:
        try:
            installed.library_path()
        except TuituneError as error:
            return str(error)
        return None

    @classmethod
    def usage(cls, rows: Sequence[str], folder: str | None) -> list[str]:
        return [
            f"tuitune export --library clblast{f' --db {shlex.quote(folder)}' if folder else ''} tuned.h",
            f"from tuitune import clblast; clblast.apply(device{f', {folder!r}' if folder else ''})",
        ]

    @classmethod
    def knows(cls, case: Case) -> bool:
        problems = [call.problem for call in details_of(case).mix]
        return (
            bool(problems)
            and details_of(case).divisor > 0
            and all(one.is_real and one.routine in SERVES.get(case.row, ()) for one in problems)
            and all(one.precision == case.column and one.batch == 1 for one in problems)
        )

    def cases(self, scope: BlasScope, sizes: int, shard: tuple[int, int] | None) -> list[Case]:
        untuned = [
            *(name for name in scope.routines if name not in DEFAULT_ROUTINES),
            *(PRECISIONS[letter].name for letter in scope.precisions if letter not in BLAS_PRECISIONS),
            *(["batch"] if max(scope.batches, default=1) > 1 else []),
        ]
        if untuned:
            raise UsageError(f"--{untuned[0]} is not for CLBlast, {_WHAT_IS_TUNED}; leave it out")
        if cases := list(mixes.kernel_cases(super().cases(scope, sizes, shard), self.device)):
            return cases
        raise TuituneError(f"no selected call is for CLBlast, {_WHAT_IS_TUNED}; select others")

    def notes(self, scope: BlasScope) -> list[str]:
        notes = scope.notes(self.device)
        if skipped := [calls for calls in scope.selected_calls() if not mixes.exists(calls.problem)]:
            total = sum(calls.times for calls in skipped)
            notes.append(
                f"skipped calls that CLBlast is not tuned for: {total:,}, such as {skipped[0].problem}"
            )
        return notes

    def joined(self, planned: Case, asked: Case) -> Case:
        """Shapes add up. A workload says all that matters, so it neither joins nor is joined."""
        if not self.knows(planned) or details_of(planned).mix[0].calls or details_of(asked).mix[0].calls:
            return asked
        mix = mixes.own_calls(asked.row, details_of(planned).mix + details_of(asked).mix, self.device)
        return mixes.mixed_case(asked.row, mix, details_of(planned).divisor)

    def is_other_work(self, planned: Case, asked: Case) -> bool:
        return details_of(asked).mix != details_of(planned).mix or super().is_other_work(planned, asked)

    def covers(self, planned: Case, asked: Case) -> bool:
        running, wanted = (
            {(call.problem, call.calls) for call in details_of(one).mix} for one in (planned, asked)
        )
        return wanted <= running

    def stamp(self, case: Case) -> Stamp:
        return Stamp(driver=self.device.driver, source=installed.build_of(installed.library_path()))

    def why_unsupported(self, case: Case) -> str | None:
        return super().why_unsupported(case) or (
            None if self.first_variants(case)[1:] else "no variant fits the device's work-group size"
        )

    def first_variants(self, case: Case) -> list[str]:
        return [STOCK, *map(str, self._family(case).first_variants(self._target(case), problems_of(case)[0]))]

    def spaces(self, case: Case) -> list["Space"]:
        return [family_space(self._family(case), self._target(case))]

    def validate(self, case: Case, variant: str) -> None:
        overrides.for_trial(case, variant, self.device)

    def shrunk(self, case: Case, factor: int) -> Case:
        smaller = mixes.mixed_case(case.row, details_of(case).mix, details_of(case).divisor * factor)
        return smaller._replace(given=case.given)

    def admission_races(self, case: Case) -> Mapping[str, Case]:
        """Of a workload, only the total counts."""
        if len(details_of(case).mix) == 1 or details_of(case).mix[0].calls:
            return {}
        return {str(problem): self._on(case, [problem]) for problem in problems_of(case)}

    def admission_checks(self, case: Case) -> Mapping[str, Case]:
        """Every routine that calls the kernel, in all its forms. The fast GEMV kernels have but one,
        and the switch runs only kernels that have passed."""
        if case.row not in ("Xgemm", "XgemmDirect", "Xgemv"):
            return {}
        checks = {}
        for name in SERVES[case.row]:
            shape = ROUTINES[name].shape_from(_ADMISSION_SHAPE)
            problems = [Problem(name, case.column, form, shape) for form in ROUTINES[name].forms]
            if mixes.exists(problems[0]):
                checks[name] = self._on(case, problems)
        return checks

    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        return []  # they are inside the library

    def _on(self, case: Case, problems: Sequence[Problem]) -> Case:
        mix = [MixedCall(problem, named=True) for problem in problems]
        return mixes.mixed_case(case.row, mix)._replace(given=case.given)

    def _family(self, case: Case) -> Parameterised:
        return overrides.family_for(case.row, case, self.device)

    def _target(self, case: Case) -> Target:
        return Target(self.device, PRECISIONS[case.column])
