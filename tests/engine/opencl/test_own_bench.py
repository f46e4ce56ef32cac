"""A user's kernel on the device, in this process."""

import random

import numpy as np
import pytest

from tests.engine.own_specs import EXAMPLES, KERNEL_TUNER, KTT, SOURCE, request_for, write, write_t1
from tuitune.engine.libraries.own.tunable import OwnKernel
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.own_bench import OwnBench
from tuitune.engine.opencl.user_programs import in_users_lines

FAULTY = SOURCE.replace(
    "\n}",
    """
  if (i == 7 && FAULT == 1) y[i] *= 1.001f;
  if (i == 0 && FAULT == 2) y[n] = 0;
  if (i == 0 && FAULT == 3) y[-1] += 1;
  if (i == 0 && FAULT == 4) ((__global float *)x)[0] = 5;
  if (i == 0 && FAULT == 5) y[0] += 0 * x[n];
}""",
)


@pytest.fixture
def trial(pocl, tmp_path):
    """Checks a variant, by default the default, as a fresh runner does. Returns the cause of its failure."""

    def run(path, variant=None, sizes=()):
        [case] = request_for(path, pocl.device, sizes).cases
        bench, variant = OwnBench(pocl, tmp_path), variant or OwnKernel(pocl.device).first_variants(case)[0]
        try:
            bench.prepare(case)
            bench.load(case, variant)
            assert bench.time(case, variant) > 0  # so the check also shows that its arguments are restored
            bench.check(case, variant)
        except Failure as failure:
            run.log = failure.log
            return f"{failure.outcome}: {failure.cause}"
        return "ok"

    return run


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (0, "ok"),
        (1, "wrong: y[7] is "),
        (2, "wrong: it wrote past the end of y"),
        (3, "wrong: it wrote before the start of y"),
        (4, "wrong: it changed x, which is not marked as an output"),
        (5, "wrong: y[0] is nan"),
    ],
)
def test_a_variant_is_held_to_the_default_and_to_its_own_arrays(tmp_path, trial, fault, verdict):
    path = write(tmp_path, ("64]", "64]\nFAULT = [0, 1, 2, 3, 4, 5]"), source=FAULTY)
    assert trial(path, f"kernel FAULT={fault} GROUP=32").startswith(verdict)


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("return y + factor * x", "ok"),
        ("y += factor * x", "ok"),
        ("return {'y': y + factor * x}", "ok"),
        ("open('scale.cl').close(); return y + factor * x", "ok"),
        ("return [y, y[1:]]", "wrong: the reference right() gives no array for y"),
        ("return factor * x", "wrong: y[0] is"),
        ("return x[1:]", "wrong: the reference right() gives 999 elements for y, not 1,000"),
        ("return 1 / 0", "wrong: the reference right() raised ZeroDivisionError"),
    ],
)
def test_a_python_function_may_say_what_is_right(tmp_path, trial, body, verdict):
    (tmp_path / "right.py").write_text(f"def right(x, y, factor): {body}")
    assert trial(write(tmp_path, ("", 'reference = "right.py:right"'))).startswith(verdict)


@pytest.mark.parametrize(("factor", "verdict"), [(2.5, "ok"), (2.51, "wrong")])
def test_files_may_hold_the_arrays_of_each_size(tmp_path, trial, factor, verdict):
    x = np.arange(1000, dtype=">f4")
    np.save(tmp_path / "x-1000.npy", x)
    np.save(tmp_path / "y.npy", 1 + factor * x.astype(float))
    changes = (
        ('x = { type = "float", shape = ["n"] }', 'x = { file = "x-{n}.npy" }'),
        ('"random"', '1, expected = "y.npy"'),
    )
    assert trial(write(tmp_path, *changes)).startswith(verdict)


def test_a_default_that_writes_nothing_is_no_reference(tmp_path, trial):
    path = write(tmp_path, source=SOURCE.replace("i < n", "i < 0"))
    assert trial(path) == "wrong: it changes nothing in y, so no variant could be checked by it"


@pytest.mark.parametrize(
    ("header", "condition", "place"),
    [("", 1, "scale.cl:6"), ("\nvoid f() { oops; }", 1, "parts/a.h:2"), ("\n\n\n", 0, "scale.cl:6")],
)
def test_a_build_error_has_the_users_own_file_and_line(pocl, tmp_path, trial, header, condition, place):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.h").write_text(header)
    source = f'#if {condition}\n#include "a.h"\n#endif /* a.h */\n' + SOURCE.replace("factor * x[i]", "oops")
    verdict = trial(path := write(tmp_path, ("", 'include = ["parts"]'), source=source))
    assert verdict == f"build: {place}: use of undeclared identifier 'oops'" and place in trial.log

    [case] = request_for(path, pocl.device).cases
    [(_, whole)] = OwnKernel(pocl.device).sources(case, "kernel GROUP=32")
    nvidias_log = f"<kernel>:{whole.partition('oops')[0].count(chr(10)) + 1}:9: error"
    assert in_users_lines(nvidias_log, whole) == f"{place}:9: error"


@pytest.mark.parametrize("document", [KTT, KERNEL_TUNER], ids=["KTT", "Kernel Tuner"])
def test_both_dialects_of_t1_run(tmp_path, trial, document):
    assert trial(write_t1(tmp_path, document)) == "ok"


@pytest.mark.parametrize("count", [1, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("name", "size"), [("stencil", (77, 35)), ("reduction", (70001,)), ("convolution", (77, 35))]
)
def test_the_examples_are_right_at_odd_sizes(pocl, trial, name, size, count):
    path = EXAMPLES / f"{name}.toml"
    [space] = OwnKernel(pocl.device).spaces(request_for(path, pocl.device, [size]).cases[0])
    for point in random.Random(count).sample(list(space.sample), count):
        assert trial(path, space.variant(point), [size]) == "ok", space.variant(point)
