"""What the flags for further routines, 16-bit precisions and stacks select."""

import pytest

from tests.engine.made_up import GPU, KERNELS
from tuitune.cli.arguments import parse
from tuitune.cli.selection import selection_of
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.blas.cases import problem_of


def selection(words):
    return selection_of(parse(["tune", *words.split()]))


def keys(words):
    return [case.key for case in selection(words).request(GPU).cases]


def test_a_plain_tune_keeps_to_single_calls_of_seven_routines_in_four_precisions():
    problems = [problem_of(case) for case in selection("--effort thorough").request(GPU).cases]
    assert {one.routine for one in problems} == {"gemv", "symv", "gemm", "trmm", "trsm", "syrk", "syr2k"}
    assert {(one.precision, one.batch) for one in problems} == {(letter, 1) for letter in "sdcz"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--hemv --form U --size 9", ["chemv U 9", "zhemv U 9"]),
        ("--symm --her2k --complex --form RU --form LT --size 9x5", ["csymm RU 9x5", "cher2k LT 9x5"]),
        ("--half --bfloat16 --form NT --size 9", ["hgemm NT 9x9x9", "bgemm NT 9x9x9"]),
        ("--batch 4 --batch 1 --half --form NN --size 9", ["hgemm NN 9x9x9 batch 4", "hgemm NN 9x9x9"]),
        ("--batch 64 --float --form NN --fast", ["sgemm NN 512x512x512 batch 64"]),
    ],
)
def test_a_flag_selects_what_exists_of_it(words, expected):
    assert keys(words) == expected
    assert not selection(words).notes(GPU)


def test_what_is_named_and_goes_with_nothing_else_is_said_to_be_left_out():
    assert selection("--gemm --hemm --float").notes(GPU) == [
        "hemm is left out, since it has none of the selected precisions"
    ]
    assert selection("--trsm --float --half").notes(GPU) == [
        "half is left out, since none of the selected routines has it"
    ]


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        ("--hemm --double", UsageError, "hemm has none of the selected precisions; choose from complex"),
        ("--trsm --half", UsageError, "trsm has none of the selected precisions"),
        ("--syrk --batch 2", UsageError, "only gemm takes stacks"),
        ("--batch 0", UsageError, "'0' is not a batch"),
        ("--batch 99999999 --size 64", TuituneError, "too large .* smaller --size or --batch"),
    ],
)
def test_flags_that_select_nothing_are_refused(words, error, message):
    with pytest.raises(error, match=message):
        keys(words)


def test_a_cell_of_the_grid_keeps_the_batches_only_where_they_apply():
    scope = selection("--batch 4 --size 9").scope
    assert KERNELS.scope_of_cell(scope, "gemm", "h").batches == (4,)
    assert KERNELS.scope_of_cell(scope, "herk", "c").batches == ()
