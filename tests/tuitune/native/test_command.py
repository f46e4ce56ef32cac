"""What `tuitune run` does around a program."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tuitune.engine.host import children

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


@pytest.mark.parametrize("program, status", [("./missing", 127), ("/dev/null", 126)])
def test_a_program_that_cannot_start_ends_as_in_a_shell(run, program, status):
    ran = run.finish(run.start(program))
    assert ran.status == status and ran.stderr.startswith(f"tuitune: cannot run {program}: ")
    assert ran.stderr.count("\n") == 1


def test_without_a_compiler_the_program_runs_and_the_line_says_what_to_install(run):
    ran = run("echo", "ran", CC="no-such-compiler", TUITUNE_CFLAGS="-DNEVER_BUILT")
    assert ran.stdout == "ran\n" and "apt install gcc" in ran.stderr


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
