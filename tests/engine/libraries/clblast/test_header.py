"""The header's C, like `tuitune.clblast`, knows a device by the same rules as the database does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.engine.libraries.clblast.pretend import all_won
from tests.engine.made_up import case, tuned
from tests.kernels.device_names import MODELS
from tuitune import clblast
from tuitune.cli import main
from tuitune.engine.libraries.clblast.header import header
from tuitune.engine.libraries.clblast.results import Result

OLD, NEW, _ = MODELS[0]


def test_each_device_gets_the_rows_of_its_model_under_any_driver_and_no_others(tmp_path):
    if not (shutil.which("cc") and Path("/usr/include/clblast_c.h").exists()):
        pytest.skip("it takes a C compiler and libclblast-dev")
    winner, program = tuned(case())[-1], tmp_path / "program"
    results = {first: [Result("Xgemv", "s", {"WGS1": n}, winner)] for n, (first, *_) in enumerate(MODELS)}
    (tmp_path / "tuned.h").write_text(header(results))
    source = Path(__file__).with_name("pretend_driver.c")
    subprocess.run(["cc", f"-I{tmp_path}", source, "-o", program], check=True)
    for index, names in enumerate(MODELS):
        for one in names:
            facts = one.platform, one.name, one.type, str(one.compute_units), str(one.vector_bytes)
            assert subprocess.check_output([program, *facts], text=True) == f"{index}\n", one


def test_of_two_databases_for_one_model_the_header_takes_the_latest(db, some_build, tmp_path, capsys):
    db.mkdir()
    old, _ = (shutil.copy(all_won(tmp_path / one.name, one).path, db) for one in (OLD, NEW))
    os.utime(old, (0, 0))
    assert main(["export", "--library", "clblast", str(tmp_path / "tuned.h")]) == 0
    assert f": 6 kernels for {NEW.name}. " in capsys.readouterr().out


def test_pyclblast_gets_the_same_and_the_log_names_a_near_match(db, some_build, monkeypatch, capsys):
    path = all_won(db, OLD).path
    monkeypatch.setitem(sys.modules, "pyclblast", SimpleNamespace(override_parameters=lambda *_: None))
    monkeypatch.setattr(clblast, "describe", lambda device: device)
    monkeypatch.setenv("TUITUNE_LOG", "1")
    assert len(clblast.apply(NEW)) == 6
    assert clblast.apply(NEW._replace(compute_units=8)) == []
    assert f"{path} is not used, since its device has 2 compute units" in capsys.readouterr().err
