"""CLBlast's cases and spaces, on a bench whose times and faults a test makes up."""

import json
import os

from tests.engine.made_up import write
from tuitune.engine.libraries.blas.cases import problems_of
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.clblast.overrides import STOCK, for_trial
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.records import Planned, Trial, Winner


class PretendCLBlast(CLBlast):
    bench = f"{__name__}:PretendBench"


class PretendBench(Bench):
    """The plot has, for a variant, its time at each size or at "*", and the routine with each fault.

    The stock library takes 1, and a variant that is not named 2.
    """

    def __init__(self, listing, scratch):
        self._device, self._plot = listing.device, json.loads(os.environ["PRETEND"])

    def build(self, case, variant):
        """There is nothing to compile."""

    load = build

    def prepare(self, case):
        """There are no operands."""

    def check(self, case, variant):
        for outcome in ("wrong", "launch"):
            if self._plot.get(variant, {}).get(outcome) in {problem.routine for problem in problems_of(case)}:
                raise Failure(outcome, "it fails at 5x9")
        return self.time(case, variant)

    def time(self, case, variant):
        for_trial(case, variant, self._device)  # it must be a variant that the real bench takes
        own = self._plot.get(variant, {})
        usual = own.get("*", 1 if variant == STOCK else 2)
        return sum(own.get(str(problem.shape[0]), usual) for problem in problems_of(case)) / 100


def won(case, variant, tunable):
    """The records of a settled case, whose winner is twice as fast as stock."""
    stamp = tunable.stamp(case)
    return [
        Planned(case, 2, stamp),
        Trial(1.0, case.key, STOCK, "ok", 0.002),
        Trial(2.0, case.key, variant, "ok", 0.001),
        Winner(3.0, case, variant, 0.001, 0.002, stamp, 2),
    ]


def all_won(db, device, precision="s"):
    tunable, records, variants = CLBlast(device), [], []
    for one in Selection(BlasScope(precisions=(precision,)), library="clblast").request(device).cases:
        variants.append(tunable.first_variants(one)[1])
        records += won(one._replace(given=tuple(variants[:2]) if one.after else ()), variants[-1], tunable)
    return write(db, *records, device=device)
