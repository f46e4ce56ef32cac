import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tuitune.engine.host import children

ROOT = Path(__file__).parent.parent


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*.py") if path.resolve().is_relative_to(ROOT / folder)]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("kernels", ("tuitune.kernels",)),
        ("engine", ("tuitune.kernels", "tuitune.engine", "tuitune.__version__")),
    ],
)
def test_imports_point_one_way(folder, allowed):
    names = {name for path in sources(folder) for name in imports(path)}
    assert names
    assert [
        name for name in names if name.startswith(("tuitune.", "textual")) and not name.startswith(allowed)
    ] == []


def test_only_one_folder_imports_pyopencl():
    paths = [path for folder in ("tuitune", "engine", "kernels") for path in sources(folder)]
    importers = {path.parent for path in paths if any(name.startswith("pyopencl") for name in imports(path))}
    assert importers == {ROOT / "engine" / "opencl"}


def test_the_screens_the_commands_and_the_engine_never_load_pyopencl():
    paths = [path.relative_to(ROOT) for folder in ("tuitune/ui", "tuitune/cli") for path in sources(folder)]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    modules += ["tuitune.engine.service.main", "tuitune.engine.libraries.builtin"]
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", program], env=children.environment(), text=True
    ).split()
    assert "textual" in loaded and "pyopencl" not in loaded


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent.relative_to(ROOT) for top in ("tuitune", "engine", "kernels") for path in sources(top)
    }
    assert set(listed) == {"tuitune." * (f.parts[0] != "tuitune") + ".".join(f.parts) for f in folders}
