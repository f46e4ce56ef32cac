import pyopencl as cl
import pytest

from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.failures import as_failures, status_failure
from tuitune.engine.opencl.executor import BuildError
from tuitune.kernels.model.launch import Program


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


def test_an_error_with_an_unknown_code_or_none_is_still_a_failed_launch():
    assert status_failure(-9999, full_size=True).cause.startswith("-9999: the driver's own error")
    with pytest.raises(Failure, match="in its own words"), as_failures():
        raise cl.RuntimeError("in its own words")
