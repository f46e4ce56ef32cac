"""What `export` and `report` may replace."""

import json
import shutil
from pathlib import Path

import pytest

from tests.engine.libraries.clblast.conftest import some_build  # noqa: F401
from tests.engine.libraries.clblast.pretend import all_won
from tests.engine.made_up import GPU, case, tuned, write
from tuitune.cli import export_clblast, main, report
from tuitune.engine.host.devices import Inventory

FIXTURES = Path(__file__).parents[2] / "engine" / "fixtures"
CLBLAST = ["export", "--library", "clblast"]
OUTPUTS = {
    "a.json": ["export"],
    "a.csv": ["export"],
    "a.c": ["export"],
    "a.h": CLBLAST,
    "b.txt": ["report"],
    "b.json": ["report"],
}
pytestmark = pytest.mark.usefixtures("some_build")


@pytest.fixture
def run(db, some_build, capsys, monkeypatch):  # noqa: F811
    """Runs a command on a database with winners of both libraries. Gives its status and its stderr."""
    write(db, *tuned(case()))
    all_won(db, GPU)
    for module in (report, export_clblast):
        monkeypatch.setattr(module, "discover", lambda: Inventory((), ()))
    return lambda *words: (main(list(map(str, words))), capsys.readouterr().err)


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("mine", ["int main;\n", '{"format": "mine"}', "case,routine,mine\n", "versions:\n"])
def test_a_users_file_is_replaced_only_by_force(run, tmp_path, name, mine):
    (path := tmp_path / name).write_text(mine)
    (link := path.with_stem("link")).symlink_to(path)
    for target in (path, link):
        status, said = run(*OUTPUTS[name], target)
        assert status == 1 and "--force" in said and path.read_text() == mine
    assert run(*OUTPUTS[name], path, "--force") == (0, "") and path.read_bytes() != mine.encode()


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_empty_file_and_then_its_own_kind_are_replaced_and_keep_their_mode(run, tmp_path, name):
    (path := tmp_path / name).touch(0o600)
    assert run(*OUTPUTS[name], path) == run(*OUTPUTS[name], path) == (0, "")
    assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600


def test_an_export_and_a_report_are_not_of_one_kind(run, tmp_path):
    for first, second in [("export", "report"), ("report", "export")]:
        assert run(first, tmp_path / f"{first}.json")[0] == 0
        assert run(second, tmp_path / f"{first}.json")[0] == 1


def test_the_first_releases_exports_are_of_their_kind(run, tmp_path):
    released = [path for path in FIXTURES.glob("format-1-released.*") if path.suffix != ".tunedb"]
    assert [run("export", shutil.copy(path, tmp_path)) for path in released] == [(0, "")] * 3


@pytest.mark.parametrize("name", OUTPUTS)
def test_not_even_force_replaces_a_database(run, tmp_path, name):
    path = shutil.copy(FIXTURES / "format-1.tunedb", tmp_path / name)
    status, said = run(*OUTPUTS[name], path, "--force")
    assert status == 1 and "is a database" in said
    assert path.read_bytes() == (FIXTURES / "format-1.tunedb").read_bytes()


def test_a_header_without_its_library_gets_the_hint(run, tmp_path):
    (tmp_path / "mine.h").write_text("int mine;\n")
    for name in ("mine.h", "new.HPP"):
        status, said = run("export", tmp_path / name)
        assert status == 2 and "add --library clblast" in said
    assert (tmp_path / "mine.h").read_text() == "int mine;\n" and not (tmp_path / "new.HPP").exists()
    for flags in (["--force"], []):  # by the second time it is an export
        status, said = run("export", tmp_path / "mine.h", *flags)
        assert status == 0 and "add --library clblast" in said


def test_a_folder_with_a_file_of_clblasts_own_tuner_is_left_whole(run, tmp_path):
    folder = tmp_path / "out"
    assert run(*CLBLAST, folder) == run(*CLBLAST, folder) == (0, "")
    theirs = folder / "clblast_xgemv_fast_rot_32.json"
    results = json.dumps(json.loads(theirs.read_text())["results"][0])
    for path in folder.iterdir():
        path.unlink()
    theirs.write_text(f'{{\n  "kernel_family": "xgemv_fast_rot",\n  "results": [\n    {results}\n  ]\n}}\n')
    status, said = run(*CLBLAST, folder)
    assert status == 1 and theirs.name in said and list(folder.iterdir()) == [theirs]
    assert run(*CLBLAST, folder, "--force") == (0, "") and "best_time" in theirs.read_text()
