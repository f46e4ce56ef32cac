"""`tuitune.own`, as a program uses it."""

import os
import shutil

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from tests.engine.own_specs import SOURCE, write
from tuitune import blas, own
from tuitune.engine.opencl.describe import device_of
from tuitune.engine.store.folder import database_path

WRONG_AT_16 = SOURCE.replace("factor *", "(block_size_x == 16 ? 1 : factor) *")
X, Y = np.random.default_rng(0).random((2, 1000), np.float32)
ARGUMENTS = [np.int32(1000), np.float32(3), X, Y]


@pytest.fixture(autouse=True)
def arrays_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def queue(listing):
    return cl.CommandQueue(cl.Context([device_of(listing)]))


def test_a_program_tunes_its_kernel_and_then_runs_the_winner(queue, capsys, tmp_path):
    def tune():
        parameters, answer = (
            {"block_size_x": np.array([32, 16, 8])},
            [None, None, None, (Y + 3 * X).reshape(40, 25).T],
        )
        arguments = [*ARGUMENTS[:3], Y.reshape(40, 25).T]
        rules = ["block_size_x > 8"]
        source = "\ufeff" + WRONG_AT_16.replace("\n", "\r\n")  # as read from a file that Windows saved
        return own.tune("scale", source, 1000, arguments, parameters, restrictions=rules, answer=answer)

    before, results = Y.copy(), tune()
    assert results.best == {"block_size_x": 32} and results.seconds > 0 and np.array_equal(Y, before)
    assert [trial.outcome for trial in results.trials] == [
        "ok",
        "wrong",
    ] and "given values" in results.checked
    assert "2/2" in capsys.readouterr().err
    assert results.complete and tune() == results

    kernel = own.best_kernel(queue, "scale", 100)
    x, y = (cl.array.to_device(queue, one[:100]) for one in (X, Y))
    kernel(queue, np.int32(100), np.float32(2), x.data, y.data).wait()
    assert kernel.global_size == (128,) and np.allclose(y.get(), Y[:100] + 2 * X[:100])

    shutil.rmtree(tmp_path / "xdg_state_home")  # as on a machine that has only the database
    assert own.best_parameters("scale", device=queue.device) == results.best
    with pytest.raises(own.Error, match="not on this machine"):
        own.best_kernel(queue, "scale")


@pytest.mark.slow
def test_without_an_answer_the_default_decides_and_its_failure_is_raised_with_the_log(queue):
    source = WRONG_AT_16.replace("*y)", "*y, __local float *spare)")
    arguments = [*ARGUMENTS, own.LocalMemory("4 * block_size_x")]
    results = own.tune("scale", source, (1000,), arguments, {"block_size_x": [32, 16]}, device=queue.device)
    assert [trial.outcome for trial in results.trials] == ["ok", "wrong"]
    with pytest.raises(own.Error, match=r"(?s)the default .* fails: build: kernel_source:3.*\n.*oops"):
        own.tune("scale", SOURCE.replace("factor *", "oops *"), 1000, ARGUMENTS, {"block_size_x": [32]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel_name": "scales"}, "kernel_name: the source has no scales; did you mean scale?"),
        ({"kernel_source": "missing.cl"}, "kernel_source: "),
        (
            {"arguments": [1000, *ARGUMENTS[1:]]},
            "arguments[0]: it cannot be of type int; pass an array, a NumPy",
        ),
        ({"arguments": [*ARGUMENTS[:2], X.astype(float), Y]}, "arguments[2]: it is an array of float64"),
        ({"answer": [Y]}, "answer: it needs one item for each argument"),
        ({"answer": [None, None, None, Y[1:]]}, "answer[3]: "),
        ({"restrictions": lambda p: True}, "restrictions: a function is not supported"),
        ({"restrictions": ["block_size_x > 99"]}, "no variant is left at nx=1000 after `block_size_x > 99`"),
        ({"tune_params": {"GROUP": [8]}}, "block_size_names: no parameter is called block_size_x"),
        ({"grid_div_x": ["tile"]}, "tile has no value here"),
        ({"compare": "max"}, "compare: 'max' is not supported"),
        ({"variants": 0}, "variants is 0"),
        ({"budget": "1m"}, "budget is '1m'"),
        ({"kernel_source": [SOURCE]}, "kernel_source: it is no text"),
        ({"arguments": X}, "arguments: it is no list"),
        ({"arguments": [*ARGUMENTS[:3], np.complex64(1)]}, "arguments[3]: it is a scalar of float32"),
        ({"tune_params": [("block_size_x", [8])]}, "tune_params: it is no dict"),
        ({"block_size_names": "group"}, "block_size_names: group has no value"),
    ],
)
def test_a_mistake_is_named_as_the_call_has_it(change, message, db, listing, monkeypatch):
    monkeypatch.setattr(own, "_listing", lambda device: listing)
    call = {"kernel_name": "scale", "kernel_source": SOURCE, "problem_size": 1000, "arguments": ARGUMENTS}
    with pytest.raises(own.Error) as caught:
        own.tune(**call | {"tune_params": {"block_size_x": [32]}} | change)
    assert message in str(caught.value) and not db.exists()


def test_a_program_with_a_spec_gets_the_default_from_a_missing_or_damaged_database(
    queue, listing, tmp_path, db
):
    spec = write(tmp_path)
    assert own.best_kernel(queue, spec, {"n": 33})[1:] == ((64,), (32,), {"GROUP": 32})
    db.mkdir()
    database_path(db, listing.device).write_text("rubbish")
    with pytest.warns(blas.DatabaseWarning):
        assert own.best_parameters(spec, device=queue.device) == {"GROUP": 32}


def test_a_look_up_names_the_argument_that_is_amiss(queue, tmp_path):
    spec = write(tmp_path)
    assert own.best_kernel(queue, spec, np.array([33])).global_size == (64,)
    for size in (1e3, "1000", 0, 2**70):
        with pytest.raises(own.Error, match="give n, in whole numbers"):
            own.best_kernel(queue, spec, size)
    with pytest.raises(own.Error, match="device is 0; pass a"):
        own.best_parameters(spec, device=0)
    with pytest.raises(own.Error, match="queue cannot be of type Context"):
        own.best_kernel(queue.context, spec)


def test_the_arrays_of_calls_that_are_long_past_are_removed(tmp_path, listing, monkeypatch):
    monkeypatch.setattr(own, "_listing", lambda device: listing)

    def folders_after(name):
        with pytest.raises(own.Error, match="no variant is left"):
            own.tune("scale", SOURCE, 9, ARGUMENTS, {"block_size_x": [8]}, restrictions=["false"], name=name)
        return set((tmp_path / "cache" / "tuitune" / "arrays").iterdir())

    [old] = folders_after("old")
    [recent] = folders_after("recent") - {old}
    os.utime(old, (0, 0))
    assert folders_after("new") & {old, recent} == {recent}


def test_a_name_that_was_never_tuned_has_no_parameters(queue):
    with pytest.raises(own.Error, match="no kernel scale has been tuned here"):
        own.best_parameters("scale", device=queue.device)
