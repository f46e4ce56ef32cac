"""The installed CLBlast, as the engine tunes it."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.clblast import installed, mixes, overrides
from tuitune.engine.libraries.clblast.overrides import STOCK
from tuitune.engine.libraries.tunable import Tunable, family_space
from tuitune.engine.store.records import Case, MixedCall, Stamp
from tuitune.kernels.clblast import SERVES
from tuitune.kernels.model.family import Parameterised, Target
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES

if TYPE_CHECKING:
    from tuitune.engine.search.space import Space

_ADMISSION_SHAPE = 150, 139, 71


class CLBlast(Tunable):
    bench = "tuitune.engine.opencl.bench.clblast_bench:CLBlastBench"
    title = "CLBlast"
    groups = SERVES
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
    def usage(cls, routines: Sequence[str], folder: str | None) -> list[str]:
        return [
            f"tuitune export --library clblast{f' --db {shlex.quote(folder)}' if folder else ''} tuned.h",
            f"from tuitune import clblast; clblast.apply(device{f', {folder!r}' if folder else ''})",
        ]

    def knows(self, case: Case) -> bool:
        problems = [share.problem for share in case.mix]
        return (
            bool(problems)
            and case.divisor > 0
            and all(one.is_real and one.routine in SERVES.get(case.routine, ()) for one in problems)
            and all(one.precision == case.precision for one in problems)
        )

    def cases(self, asked: Sequence[Case]) -> list[Case]:
        if cases := list(mixes.kernel_cases(asked, self.device)):
            return cases
        raise TuituneError("CLBlast has no complex SYMV; select another routine or precision")

    def joined(self, planned: Case, asked: Case) -> Case:
        """Shapes add up. A workload says all that matters, so it neither joins nor is joined."""
        if not self.knows(planned) or planned.mix[0].calls or asked.mix[0].calls:
            return asked
        mix = mixes.own_shares(asked.routine, planned.mix + asked.mix, self.device)
        return mixes.case_of(asked.routine, mix, planned.divisor)

    def stamp(self, case: Case) -> Stamp:
        return Stamp(self.device.driver, installed.build_of(installed.library_path()))

    def why_unsupported(self, case: Case) -> str | None:
        return super().why_unsupported(case) or (
            None if self.first_variants(case)[1:] else "no variant fits the device's work-group size"
        )

    def first_variants(self, case: Case) -> list[str]:
        return [STOCK, *map(str, self._family(case).first_variants(self._target(case), case.problems[0]))]

    def spaces(self, case: Case) -> list["Space"]:
        return [family_space(self._family(case), self._target(case))]

    def accepts(self, case: Case, variant: str) -> bool:
        try:
            overrides.for_trial(case, variant, self.device)
        except ValueError:
            return False
        return True

    def shrunk(self, case: Case, factor: int) -> Case:
        smaller = mixes.case_of(case.routine, case.mix, case.divisor * factor)
        return smaller._replace(given=case.given)

    def parts(self, case: Case) -> list[Case]:
        """Of a workload, only the total counts."""
        if len(case.mix) == 1 or case.mix[0].calls:
            return []
        return [self._on(case, [problem]) for problem in case.problems]

    def admission_checks(self, case: Case) -> list[Case]:
        """Every routine that shares the kernel, in all its forms. The fast GEMV kernels have but one,
        and the switch runs only kernels that have passed."""
        if case.routine not in ("Xgemm", "XgemmDirect", "Xgemv"):
            return []
        checks = []
        for name in SERVES[case.routine]:
            shape = ROUTINES[name].shape_from(_ADMISSION_SHAPE)
            problems = [Problem(name, case.precision, form, shape) for form in ROUTINES[name].forms]
            if mixes.exists(name, case.precision):
                checks.append(self._on(case, problems))
        return checks

    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        return []  # they are inside the library

    def _on(self, case: Case, problems: Sequence[Problem]) -> Case:
        mix = [MixedCall(problem, named=True) for problem in problems]
        return mixes.case_of(case.routine, mix)._replace(given=case.given)

    def _family(self, case: Case) -> Parameterised:
        return overrides.family_of(case.routine, case, self.device)

    def _target(self, case: Case) -> Target:
        return Target(self.device, PRECISIONS[case.precision])
