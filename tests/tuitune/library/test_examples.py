"""The programs in docs/, each of which ends by printing its error against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

from tuitune.engine.planning.shapes.reading import read_shapes

DOCS = Path(__file__).parents[3] / "docs"


def test_conjugate_gradients_agree_with_numpy(capsys):
    runpy.run_path(DOCS / "conjugate_gradients.py")["main"](200)
    assert float(capsys.readouterr().out.split()[-1]) < 1e-4


def test_conjugate_gradients_wait_only_to_test_convergence(queue, monkeypatch):
    """Each step is enqueued behind a gate that only the test of convergence opens."""
    solve, get, gates = runpy.run_path(DOCS / "conjugate_gradients.py")["solve"], Array.get, []
    a, b = np.diag(np.repeat([1, 2, 3, 5], 5).astype(np.float32)), np.ones(20, np.float32)

    def open_gate():
        if gates:
            gates[-1].set_status(cl.command_execution_status.COMPLETE)

    def get_between_gates(array):
        open_gate()
        value = get(array)
        gates.append(cl.UserEvent(queue.context))
        cl.enqueue_barrier(queue, wait_for=gates[-1:])
        return value

    with monkeypatch.context() as patch:
        patch.setattr(Array, "get", get_between_gates)
        x = solve(to_device(queue, a), to_device(queue, b))
    open_gate()
    assert len(gates) == 2 + 4  # it takes a step for each distinct eigenvalue
    assert np.allclose(x.get(), 1 / a.diagonal())


def test_attention_agrees_with_numpy_and_makes_one_call_for_all_heads(
    capsys, monkeypatch, tmp_path, fresh_library
):
    monkeypatch.setenv("TUITUNE_RECORD", str(tmp_path / "shapes.csv"))
    runpy.run_path(DOCS / "attention.py")["main"](24, 3, 16)
    assert float(capsys.readouterr().out.split()[-1]) < 2e-3
    assert {str(one.problem): one.times for one in read_shapes(tmp_path / "shapes.csv").calls} == {
        "hgemm NN 48x48x48": 4,
        "hgemm NT 24x24x16 batch 6": 1,
        "hgemm NN 24x16x24 batch 6": 1,
    }
