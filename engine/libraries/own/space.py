"""The variants that satisfy a spec's rules, without a look at each of its millions of combinations.

Parameters get their values one at a time, for thousands of rows at once, and each rule strikes rows out
as soon as its own parameters have theirs.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.bulk import Unsuited, column_of, evaluate_rows, truth
from tuitune.engine.libraries.own.cases import format_size
from tuitune.engine.libraries.own.sized import Rule, Sized
from tuitune.engine.parameters import Value, parameters_of
from tuitune.engine.search.space import Points, Space

FAMILY = "kernel"
MOST_KEPT = 20_000  # variants, which every proposal looks through
_BLOCK_ROWS = 100_000
_MOST_SECONDS = 5.0  # of the processor's time


class _OutOfTime(Exception):
    pass


class _Found(NamedTuple):
    points: Points
    is_all: bool
    culprit: Rule | None  # the last to strike out every row that reached it


class RuledSpace(Space):
    def __init__(self, sized: Sized, pinned: Mapping[str, Value] | None = None) -> None:
        choices = {name: _in_order(values) for name, values in sized.spec.parameters.items()}
        choices |= {name: [value] for name, value in (pinned or {}).items()}
        super().__init__(FAMILY, choices, accepts=lambda columns: True)  # `valid` applies the rules
        self._sized = sized
        self._columns = {name: column_of(values) for name, values in self.choices.items()}
        self._places = {name: index for index, name in enumerate(self.choices)}
        self._rules = {rule: sized.parameters_in(rule) for rule in sized.rules}
        self._struck: Counter[Rule] = Counter()
        self._culprit: tuple[int, Rule] | None = None
        self._deadline = math.inf

    @cached_property
    def sample(self) -> Points:
        return self._found.points

    @property
    def count(self) -> int | None:
        """Of its variants, unless there are too many to list."""
        return len(self.sample) if self._found.is_all else None

    def default(self) -> dict[str, Value]:
        """The values that the spec names, and for the others those nearest to the first that it lists.

        Raises SpecError if there is no such variant.
        """
        spec = self._sized.spec
        firsts = {name: values[0] for name, values in spec.parameters.items()} | spec.default
        if not self._sized.why_invalid(firsts):
            return firsts
        self._ensure_not_empty("")
        space = RuledSpace(self._sized, spec.default) if spec.default else self
        space._ensure_not_empty("default")
        places = [
            np.array([spec.parameters[name].index(one) for one in values])[space.sample[:, index]]
            for index, (name, values) in enumerate(space.choices.items())
        ]
        best = np.lexsort((space.numbers(space.sample), np.sum(places, axis=0)))[0]
        return parameters_of(space.variant(space.sample[best]))

    def valid(self, points: Points) -> Points:
        for rule in self._rules:
            points = points[self._holds(rule, points)]
        return points

    def _ensure_not_empty(self, key: str) -> None:
        if len(self.sample):
            return
        rule = self._found.culprit
        assert rule
        where = f" at {format_size(self._sized.size)}" * bool(self._sized.size)
        if key:
            problem = f"it breaks {rule.words}{where}; name other values"
        elif self._found.is_all:
            problem = f"no variant is left{where} after {rule.words}; relax the rules, or list other values"
        else:
            problem = f"no variant was found{where} in {_MOST_SECONDS:g} s, and {rule.words} refused the most"
            problem += "; list fewer values, or split it into rules on fewer parameters"
        raise self._sized.spec.error(key or rule.key, problem)

    @cached_property
    def _found(self) -> _Found:
        rng, blocks, is_all = np.random.default_rng(0), [np.zeros((0, len(self.counts)), np.int16)], False
        self._deadline = time.thread_time() + _MOST_SECONDS
        try:
            for block in self._grow(np.zeros((1, len(self.counts)), np.int16), self._steps(), rng):
                blocks.append(block)
                if sum(map(len, blocks)) > MOST_KEPT:
                    break
            else:
                is_all = True
        except _OutOfTime:
            self._culprit = 0, max(self._rules, key=lambda rule: self._struck[rule])
        finally:
            self._deadline = math.inf
        points = np.concatenate(blocks)
        kept = points[rng.permutation(len(points))[:MOST_KEPT]]
        return _Found(kept, is_all, self._culprit[1] if self._culprit else None)

    def _steps(self) -> list[tuple[int, list[Rule]]]:
        """Each parameter's place, with the rules that it completes. The cheapest rule to complete is next."""
        order: list[str] = []

        def cost(names: Sequence[str]) -> int:
            return math.prod(len(self.choices[name]) for name in names if name not in order)

        while open_rules := [names for names in self._rules.values() if set(names) - set(order)]:
            order += [name for name in min(open_rules, key=cost) if name not in order]
        order += [name for name in self.choices if name not in order]
        last = {rule: max(map(order.index, names), default=0) for rule, names in self._rules.items()}
        return [(self._places[name], [r for r in last if last[r] == step]) for step, name in enumerate(order)]

    def _grow(
        self, rows: Points, steps: Sequence[tuple[int, list[Rule]]], rng: np.random.Generator, depth: int = 0
    ) -> Iterator[Points]:
        """Depth first, so that memory is bounded. Rows are shuffled, so the first blocks are a sample."""
        if depth == len(steps):
            yield rows
            return
        place, rules = steps[depth]
        count = int(self.counts[place])
        rows, stride = rows[rng.permutation(len(rows))], _BLOCK_ROWS // count
        for start in range(0, len(rows), stride):
            block = np.repeat(rows[start : start + stride], count, axis=0)
            block[:, place] = np.tile(np.arange(count), len(block) // count)
            for turn, rule in enumerate(rules):
                reached, block = len(block), block[self._holds(rule, block)]
                self._struck[rule] += reached - len(block)
                if not len(block):
                    rank = depth * len(self._rules) + turn
                    self._culprit = max(filter(None, [self._culprit, (rank, rule)]))
                    break
            if len(block):
                yield from self._grow(block, steps, rng, depth + 1)

    def _holds(self, rule: Rule, points: Points) -> NDArray[np.bool_]:
        self._mind_the_time()
        names = self._rules[rule]
        own = points[:, [self._places[name] for name in names]]
        columns = {name: self._columns[name][own[:, index]] for index, name in enumerate(names)}
        try:
            values, undefined = evaluate_rows(rule.expression, {**self._sized.constants, **columns})
            return np.broadcast_to(truth(values) & ~undefined, len(points))
        except Unsuited:
            distinct, which = np.unique(own, axis=0, return_inverse=True)
        verdicts = []
        for row in distinct.tolist():
            self._mind_the_time()
            given = {name: self.choices[name][index] for name, index in zip(names, row, strict=True)}
            verdicts.append(self._sized.holds(rule, given))
        return np.array(verdicts, bool)[which.ravel()]

    def _mind_the_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise _OutOfTime


def _in_order(values: Sequence[Any]) -> list[Value]:
    """The search takes neighbouring values to be alike."""
    return list(values) if any(isinstance(value, str) for value in values) else sorted(values)
