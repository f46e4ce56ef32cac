import itertools
import os
import subprocess
from types import SimpleNamespace

from tuitune.engine.host.sensors import processes, processor
from tuitune.engine.host.sensors.reading import Process, Reading
from tuitune.engine.host.sensors.witness import cause_in

UNSEEN = 2**22 + 1  # beyond Linux's ids


def test_in_a_container_as_many_unseen_processes_are_ours_as_we_have_on_devices(monkeypatch):
    monkeypatch.setattr(
        processes, "_module_of", lambda pid: "tuitune.engine.workers.main" * (pid == os.getpid())
    )
    found = processes.Namer().identified([Process(UNSEEN, memory=5), Process(UNSEEN + 1, memory=7)])
    assert [(one.is_tuitune, one.memory) for one in found] == [(False, 5), (True, 7)]


def test_a_worker_that_has_just_ended_is_not_taken_for_another_program(monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as worker:
        monkeypatch.setattr(processes, "_module_of", lambda pid: "tuitune.engine" * (pid == worker.pid))
        namer, listed = processes.Namer(), Process(worker.pid, memory=5)
        assert [one.name for one in namer.identified([listed])] == ["tuitune"]
    (ended,) = namer.identified([listed._replace(memory=3)])
    assert (ended.is_tuitune, ended.memory) == (True, 3)
    assert namer.identified([]) == ()
    assert namer.identified([listed]) == (listed,)  # its id may be another's by now


def test_our_own_workers_are_no_cause_but_another_run_is():
    ours, theirs = (
        Process(9, "tuitune", session=session, is_tuitune=True) for session in (os.getsid(0), UNSEEN)
    )
    assert cause_in([Reading(load=100, processes=(ours,))]) == ""
    assert cause_in([Reading(processes=(theirs,)), Reading(load=0)]) == "shared with tuitune (process 9)"


def test_our_own_threads_do_not_make_the_host_busy(monkeypatch):
    monkeypatch.setattr(processor, "own_cores", lambda: {0, 1, 2, 3})
    monkeypatch.setattr(processor.psutil, "cpu_percent", lambda *_, **__: [100, 100, 100, 100, 0])
    clocks = SimpleNamespace(
        monotonic=itertools.count().__next__, process_time=itertools.count(0, 3).__next__
    )
    monkeypatch.setattr(processor, "time", clocks)
    assert processor.share_taken_by_others() == 0.25
