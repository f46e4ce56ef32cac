"""The commands on a real terminal, and without one."""

import json
import re
import subprocess
import sys

import pytest

from tests.tuitune.ui.samples import every_standing
from tests.tuitune.ui.terminal import Terminal

TINY = ("--gemv", "--float", "--form", "N", "--size", "64", "--variants", "2")


@pytest.mark.usefixtures("cold_compiler")
def test_two_presses_of_enter_start_a_run_that_outlives_a_hangup(tuitune):
    with Terminal(*TINY) as terminal:
        terminal.sees("Largest buffer")
        terminal.press("\r\r")
        terminal.sees("p pause")
        terminal.press("p")
        terminal.sees("paused")
        terminal.hang_up()
        terminal.process.wait(60)
    assert json.loads(tuitune("status", "--json").stdout)["databases"][0]["state"] == "paused"

    with Terminal() as terminal:
        terminal.sees("p resume")
        terminal.resize(200, 50)
        terminal.sees("Health of")
        terminal.press("p")
        terminal.sees("from tuitune import blas")
        terminal.press("q")
        assert terminal.status() == 0
        assert b"\x1b[?1049l" in terminal.received  # the shell's screen is back


@pytest.mark.parametrize(
    ("variables", "forbidden"),
    [
        ({"LC_ALL": "C", "TERM": "xterm"}, rb"[\x80-\xff]|[\[;][34]8;[25];"),
        ({"NO_COLOR": "1"}, rb"\x1b\[(\d+;)*([349][0-8]|10[0-7])(;\d+)*m"),
    ],
)
def test_a_modest_terminal_is_sent_nothing_that_it_lacks(db, variables, forbidden):
    with Terminal("inspect", every_standing(db).save(), **variables) as terminal:
        terminal.sees("failed 1/1")
        terminal.press(b"\xe9")  # a Latin-1 key, which is no UTF-8
        while "unknown type" not in terminal.text:
            terminal.press("4")
            for _ in range(10):
                assert terminal.read(0.05), terminal.text
        terminal.press("q")
        assert terminal.status() == 0
        assert not re.search(forbidden, terminal.received)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("--device", "no-such"), 2, "no device matches 'no-such'; choose one of"),
        (("--db", "/dev/null/db"), 1, "cannot write to the folder /dev/null/db"),
        (("inspect", __file__), 1, "is not a tuitune database"),
    ],
)
def test_a_bad_argument_leaves_one_line_and_changes_nothing(db, words, status, message):
    with Terminal(*words) as terminal:
        assert terminal.status() == status
        last_line = terminal.text.strip().splitlines()[-1]
        assert "tuitune: " in last_line and message in last_line and "Traceback" not in terminal.text
    assert not db.exists()


def test_without_a_terminal_the_app_names_the_command_to_use(tuitune):
    result = tuitune()
    assert result.returncode == 1
    assert re.fullmatch(r"tuitune: the app needs a terminal; .*`tuitune tune`.*\n", result.stderr)


def test_the_app_never_loads_pyopencl():
    code = (
        "import sys, tuitune.cli.app, tuitune.engine.libraries.builtin; sys.exit('pyopencl' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_tune_draws_bars_on_a_terminal_and_plain_lines_in_a_pipe(tuitune):
    with Terminal("tune", *TINY) as terminal:
        assert terminal.status() == 0
        assert re.search(r"gemv +·+ +0%", terminal.text) and re.search(r"all +━+ 100%", terminal.text)
        assert "from tuitune import blas" in terminal.text
    piped = tuitune("tune", *TINY[:-1], "3").stdout
    assert "sgemv N 64x64: ok" in piped and "Tuned: 1 of 1 case in 3 trials" in piped
    assert piped.isascii() and "\x1b" not in piped
