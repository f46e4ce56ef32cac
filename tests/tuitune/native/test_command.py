"""What `tuitune run` does around a program."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tuitune.engine.host import children
from tuitune.native import compiling

PRODUCTS = """
import numpy as np
a = np.ones((6, 5), "f")
for _ in range(3):
    a @ np.ones((5, 4), "f")
np.ones((7, 3)).T @ np.ones(7)
"""
COUNTING_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
print(flush=True)
while (number := signal.sigwait({signal.SIGINT, signal.SIGTERM})) != signal.SIGTERM:
    print(number.name, flush=True)
sys.exit(5)
"""


def test_streams_arguments_and_the_status_are_the_programs(run):
    script = 'cat; echo "$1|$2"; echo own >&2; yes | head -1; exit 7'
    ran = run.finish(run.start("sh", "-c", script, "sh", "--json", "a b"), "typed\n")
    assert (ran.status, ran.stdout) == (7, "typed\n--json|a b\ny\n")
    own, summary = ran.stderr.splitlines()
    assert own == "own" and summary.startswith("tuitune: nothing was served: the program made no ")
    assert (ran.facts["served"], ran.facts["passed_on"], ran.facts["status"]) == (0, 0, 7)


def test_a_signal_reaches_the_program_once_whoever_gets_it(run):
    process = run.start(sys.executable, "-c", COUNTING_SIGNALS)
    process.stdout.readline()
    for send in (os.killpg, os.kill):
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "SIGINT\n"
        while "ShdPnd:\t0000000000000002" in Path(f"/proc/{process.pid}/status").read_text():
            time.sleep(0.01)  # or two would merge into one
    process.terminate()
    assert run.finish(process)[:2] == (5, "")


def test_run_stops_and_wakes_with_the_program_whoever_gets_the_signals(run):
    process = run.start("sh", "-c", "echo $$; kill -TSTP $$; read line; exit 6")
    wrapper, program = process.pid, int(process.stdout.readline())

    def wait_for(change):
        assert os.waitid(os.P_PID, wrapper, change | os.WEXITED).si_code != os.CLD_EXITED

    def is_listening():
        """Until a woken wrapper has had the processor, a stop takes it at once, ahead of the program."""
        blocked = Path(f"/proc/{wrapper}/status").read_text().partition("SigBlk:")[2].split()[0]
        # sigwaitinfo unblocks its signals while it sleeps.
        is_waiting = psutil.Process(wrapper).status() == psutil.STATUS_SLEEPING
        return is_waiting or int(blocked, 16) >> (signal.SIGTSTP - 1) & 1

    for waking, stopping in ((wrapper, wrapper), (program, program), (-wrapper, -wrapper), (-wrapper, None)):
        wait_for(os.WSTOPPED)
        assert psutil.Process(program).status() == psutil.STATUS_STOPPED
        os.kill(waking, signal.SIGCONT)
        wait_for(os.WCONTINUED)
        while psutil.Process(program).status() == psutil.STATUS_STOPPED or not is_listening():
            time.sleep(0.01)
        if stopping:
            os.kill(stopping, signal.SIGTSTP)
    assert run.finish(process, "\n").status == 6


@pytest.mark.parametrize("program, status", [("./missing", 127), ("/dev/null", 126)])
def test_a_program_that_cannot_start_ends_as_in_a_shell(run, program, status):
    ran = run.finish(run.start(program))
    assert ran.status == status and ran.stderr.startswith(f"tuitune: cannot run {program}: ")
    assert ran.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "compiler, message",
    [
        ("no-such-compiler", "apt install gcc"),
        ("'cc", "CC has a quote"),
        ("sh -c 'echo for another machine > shim.so'", "does not load"),
    ],
)
def test_without_a_working_compiler_the_program_runs_and_the_line_says_why(run, compiler, message):
    ran = run("echo", "ran", CC=compiler, TUITUNE_CFLAGS="-DNEVER_BUILT")
    assert ran.stdout == "ran\n" and message in ran.stderr and ran.stderr.count("\n") == 1


def test_a_shim_in_a_read_only_cache_needs_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("TUITUNE_CFLAGS", "-Werror")
    (cache := tmp_path / "tuitune").mkdir()
    kept = Path(shutil.copy(compiling.shim(), cache))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(os, "access", lambda path, mode: path != cache)  # modes would not bind root
    assert compiling.shim() == kept


def test_with_no_room_to_count_calls_the_program_still_runs(run):
    script = 'ulimit -f 1; exec "$0" -m tuitune run echo ran'
    ran = run("sh", "-c", script, sys.executable)
    assert ran.stdout == "ran\n" and "nothing was served: cannot count calls in" in ran.stderr


def test_an_inner_run_takes_over_and_the_outer_one_says_so(run):
    script = 'echo "$LD_PRELOAD $ASAN_OPTIONS"; "$0" -c "$1"'
    inner = sys.executable, "-m", "tuitune", "run", "sh", "-c", script, sys.executable, PRODUCTS
    ran = run(*inner, LD_PRELOAD="libm.so.6")
    assert (
        ran.stdout.count("shim-") == ran.stdout.count("verify_asan") == ran.stdout.count(":libm.so.6 ") == 1
    )
    inners, outers = ran.stderr.splitlines()
    assert "passed on 4 calls" in inners and "an inner `tuitune run`" in outers


def test_calls_that_are_passed_on_are_recorded_and_a_second_run_adds_to_them(run, tmp_path):
    script = f"\"$0\" -c '{PRODUCTS}' && \"$0\" -c '{PRODUCTS}'"
    run("sh", "-c", script, sys.executable, flags=["--record", "calls.csv"])
    ran = run(sys.executable, "-c", PRODUCTS, flags=["--record", "calls.csv"])
    assert ran.facts["reasons"] == {"slower": 4} and "recorded 2 shapes in " in ran.stderr
    assert (tmp_path / "calls.csv").read_text().splitlines()[1:] == ["gemm,s,6,4,5,NN,9", "gemv,d,7,3,,T,3"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "there is no program to run"),
        ("--env -- true", "--env only prints settings"),
        ("--record {own} -- touch {ran}", "is not a recording"),
        ("--json {own} -- touch {ran}", "is not a summary"),
        ("--record {ran} --json {ran} -- true", "name the same file"),
    ],
)
def test_a_bad_command_line_is_refused_before_the_program_runs(tuitune, tmp_path, words, message):
    own, ran = tmp_path / "own", tmp_path / "ran"
    own.write_text("precious")
    done = tuitune("run", *words.format(own=own, ran=ran).split(), env={"TUITUNE_CFLAGS": "-Werror"})
    assert done.returncode and message in done.stderr
    assert own.read_text() == "precious" and not ran.exists()


def test_the_summary_may_follow_the_programs_own_output(tuitune):
    done = tuitune("run", "--json", "/dev/stdout", "echo", "own", env={"TUITUNE_CFLAGS": "-Werror"})
    assert done.stdout.startswith('own\n{"served": 0, "passed_on": 0, ')


def test_a_job_script_gets_the_settings_without_the_wrapper(tmp_path):
    script = 'eval "$("$0" -m tuitune run --always --env --db "$1")" && "$0" -c "$2"'
    folder = tmp_path / "it's here"
    variables = children.environment() | {"TUITUNE_LOG": "1", "TUITUNE_CFLAGS": "-Werror"}
    command = ["sh", "-c", script, sys.executable, folder, PRODUCTS]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert f"tuitune: sgemm NN 6x4x5: default: {folder} has no database" in done.stderr
