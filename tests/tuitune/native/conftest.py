import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tuitune.engine.host import children

HERE = Path(__file__).parent
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all -g"


class Ran(NamedTuple):
    status: int
    stdout: str
    stderr: str
    facts: dict


class Runner:
    """Starts programs under the real `tuitune run`. Keywords are added to the environment."""

    def __init__(self, folder, cflags):
        self.folder, self.cflags, self.summary = folder, cflags, folder / "summary.json"

    def start(self, *words, flags=(), **variables):
        command = [sys.executable, "-m", "tuitune", "run", "--json", self.summary, *flags, "--", *words]
        # Drivers leak, and the shim keeps its caches until the end.
        settings = {"TUITUNE_CFLAGS": f"-Werror {self.cflags}", "ASAN_OPTIONS": "detect_leaks=0"}
        return subprocess.Popen(
            [*map(str, command)],
            env=children.environment() | settings | {name: str(value) for name, value in variables.items()},
            cwd=self.folder,
            text=True,
            process_group=0,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def finish(self, process, text=""):
        stdout, stderr = process.communicate(text)
        facts = json.loads(self.summary.read_text() or "{}") if self.summary.exists() else {}
        return Ran(process.returncode, stdout, stderr, facts)

    def __call__(self, *words, stdin="", **keywords):
        ran = self.finish(self.start(*words, **keywords), stdin)
        assert ran.status == 0, ran.stdout[-2000:] + ran.stderr
        return ran

    def compile(self, source, *flags, name=None):
        target = self.folder / (name or Path(source).stem)
        search = f"-L{self.folder}", f"-Wl,-rpath,{self.folder}"
        command = ["cc", "-O1", "-Wall", "-Werror", "-pthread", *self.cflags.split(), *search]
        subprocess.run([*command, "-o", target, HERE / source, *flags, "-lm"], check=True)
        return target


@pytest.fixture(autouse=True)
def needs_a_compiler():
    if not shutil.which(os.environ.get("CC", "cc")):
        pytest.skip("`tuitune run` needs a C compiler")


@pytest.fixture
def run(tmp_path):
    return Runner(tmp_path, "")


@pytest.fixture(params=["", pytest.param(SANITIZERS, marks=pytest.mark.slow)], ids=["plain", "sanitized"])
def run_c(tmp_path, request):
    """For the C programs here, which are built with the same sanitizers as the shim."""
    return Runner(tmp_path, request.param)
