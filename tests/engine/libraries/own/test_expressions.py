import math
import random

import numpy as np
import pytest

from tuitune.engine.libraries.own.bulk import Unsuited, evaluate_rows
from tuitune.engine.libraries.own.expressions import ExpressionError, Undefined, evaluate, holds, names_in


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a * b + 7 // 2 - -7 % 3", 25),
        ("1 < b < a <= 6 != 7", True),
        ("a / b", 1.5),
        ("0 or a and b", 4),
        ("1 << a >> 2 | 1", 17),
        ("[1, 2] + list(range(32, 97, 32))", [1, 2, 32, 64, 96]),
        ("[2**i for i in range(a) if i % 2]", [2, 8, 32]),
        ("word in ('half', 'float') and word != 'half'", True),
        ("math.ceil(a / b) if a else 1 / 0", 2),
        ("ceil_div(a, b), round_up(a, b), max(a, b), min([a, b])", [2, 8, 6, 4]),
    ],
)
def test_an_expression_means_what_it_does_in_python(text, value):
    assert evaluate(text, {"a": 6, "b": 4, "word": "float"}) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("open('file')", "no function open"),
        ("a.real", "Attribute is not supported"),
        ("(lambda: 1)()", "Call is not supported"),
        ("f'{a}'", "JoinedStr is not supported"),
        ("a > 1 && a < 3", "write and, or, not"),
        ("9 ** 9 ** 9", "beyond 2**64"),
        ("1 << 10**12", "beyond 2**64"),
        ("[0] * 10**9", "needs numbers"),
        ("list(range(10**12))", "steps"),
        ("[1 for i in range(999) for j in range(999)]", "steps"),
        ("(-1) ** 0.5", "not real"),
        ("-" * 100 + "1", "nested"),
        ("1+" * 5000 + "1", "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_beyond_the_subset_or_the_limits_is_refused(text, words):
    with pytest.raises(ExpressionError) as caught:
        evaluate(text, {"a": 1})
    assert words in str(caught.value)


def test_a_division_by_zero_only_rules_a_variant_out():
    assert not holds("8 % a == 0", {"a": 0}) and holds("a == 0 or 8 % a == 0", {"a": 0})


def test_a_loops_own_variable_is_not_asked_for():
    assert names_in("max([a * i for i in range(b)])") == {"a", "b"}


OPERATORS = "+ - * / // % ** << >> & | ^ < <= == != and or"
FORMS = "({} if {} else {}); ({} < {} <= {}); (not {}); ({} in [{}, {}]); min({}, {}); max([{}, {}, {}]); "
FORMS += "sum([{}, {}]); abs({}); sqrt({}); float({}); int({}); ceil_div({}, {}); round_up({}, {})"


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "0", "1", "3", "2.5", "4294967296"])
    forms = [f"({{}} {one} {{}})" for one in OPERATORS.split()] + FORMS.split("; ")
    return rng.choice(forms).format(*(random_expression(rng, rng.randrange(depth)) for _ in range(3)))


def test_many_rows_at_once_give_what_each_gives_alone():
    rng, compared = random.Random(0), 0
    a, b = (axis.ravel() for axis in np.meshgrid([-3, 0, 1, 8], [0, 2, 5]))
    for text in (random_expression(rng, 4) for _ in range(1500)):
        try:
            values, undefined = np.broadcast_arrays(*evaluate_rows(text, {"a": a, "b": b}), a)[:2]
        except Unsuited:
            continue
        compared += 1
        for row in range(len(a)):
            try:
                alone = evaluate(text, {"a": int(a[row]), "b": int(b[row])})
            except Undefined:
                assert undefined[row], text
            else:
                assert not undefined[row] and math.isclose(values[row], alone, rel_tol=1e-14), text
    assert compared > 700
