import pytest

from tuitune.engine.opencl.executor import BuildError
from tuitune.engine.opencl.failures import as_failures
from tuitune.engine.tunable import Failure
from tuitune.kernels.launch import Program


@pytest.mark.parametrize(
    "line",
    [
        "error: /scratch/tempfile_QeEHcY.cl:395:18: redefinition of 'b'",
        "error: /scratch/tempfile_QeEHcY.cl:395:18 <Spelling=<command line>:18:18>: redefinition of 'b'",
        "<kernel>:395:18: error: redefinition of 'b'",
    ],
)
def test_a_build_errors_cause_has_no_place_in_it_so_that_repeats_look_alike(line):
    with pytest.raises(Failure) as raised, as_failures():
        raise BuildError(Program("k", (), ()), f"clBuildProgram failed\n{line}\nerror: another")
    assert raised.value.cause == "redefinition of 'b'"
    assert line in raised.value.log
