import re

import pytest

from tests.kernels.known_devices import CYPRESS
from tuitune.kernels.model import sources
from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Mode
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.steps.verify import project

LAUNCH = project(Target(CYPRESS, PRECISIONS["s"]), Matrix(Slot.A, rows=3, columns=5, ld=8, offset=2))


def with_struct(fields, tmp_path):
    source = tmp_path / "kernel.cl"
    source.write_text(f"typedef struct {{ {fields} }} P;\n__kernel void project(const P p, OPERANDS) {{}}")
    return LAUNCH._replace(program=LAUNCH.program._replace(files=(str(source),)))


def test_arguments_are_packed_in_the_order_of_the_kernels_struct(tmp_path):
    assert LAUNCH.integers == (3, 5, 0, 2, 8, 1)
    assert with_struct("long across, n, m; // long x;\nlong down, offset, mode;", tmp_path).integers == (
        1,
        5,
        3,
        8,
        2,
        0,
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("long m, n, mode, offset, down;", "differ in across"),
        ("long m, n, mode, offset, down, across, batch;", "differ in batch"),
        ("long m, n, offset, down, across; int mode;", "a field of type int"),
    ],
)
def test_a_struct_that_has_drifted_from_its_launch_is_refused(tmp_path, fields, cause):
    with pytest.raises(ValueError, match=cause):
        print(with_struct(fields, tmp_path).integers)


def test_the_mode_bits_are_those_of_the_source():
    defined = dict(re.findall(r"#define (\w+) (\d+)\n", sources.code_of("model/arithmetic.cl")))
    assert {bit.name: int(defined[bit.name]) for bit in Mode} == {bit.name: bit.value for bit in Mode}
