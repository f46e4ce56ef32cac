import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tuitune.engine.host import children
from tuitune.engine.store import records

ROOT = Path(__file__).parent.parent


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*.py") if path.resolve().is_relative_to(ROOT / folder)]


PATHS = [path for folder in ("kernels", "engine", "tuitune") for path in sources(folder)]
# From the bottom up. A package may import those on earlier lines, and no other.
LAYERS = """
    kernels.model
    kernels.steps
    kernels.level1 kernels.level2 kernels.level3
    kernels
    engine
    engine.search engine.checking engine.store engine.host
    engine.libraries
    engine.planning engine.workers engine.sharing engine.opencl engine.benchmark
    engine.tuning engine.opencl.bench
    engine.service
    engine.remote
    display
    library ui
    native
    cli blas clblast own reproduce
    bench __main__
"""
HEIGHTS = {
    f"tuitune.{name}": height for height, line in enumerate(LAYERS.splitlines()) for name in line.split()
}
HEIGHTS["tuitune"] = -1


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("tuitune",) * (parts[0] != "tuitune") + parts).removesuffix(".__init__")


MODULES = {module_of(path): path for path in PATHS}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def innermost(name, among):
    return max((one for one in among if f"{name}.".startswith(f"{one}.")), key=len, default=None)


GRAPH = {name: {innermost(one, MODULES) for one in imports(path)} - {None} for name, path in MODULES.items()}


def test_imports_point_down_the_layers():
    layers = {module: innermost(module, HEIGHTS) for module in MODULES}
    assert [module for module, layer in layers.items() if layer == "tuitune"] == ["tuitune"]
    assert not [
        f"{module} imports {other}"
        for module, others in GRAPH.items()
        for other in others
        if layers[other] != layers[module] and HEIGHTS[layers[other]] >= HEIGHTS[layers[module]]
    ]


def test_no_imports_form_a_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_the_engine_and_the_screens_know_a_library_only_through_its_tunable():
    generic = "search store host planning.plan planning.workload workers tuning service"
    packages = [*generic.split(), "sharing.imports", "sharing.merging"]
    prefixes = (*(f"tuitune.engine.{name}" for name in packages), "tuitune.ui", "tuitune.display")
    particular = re.compile(
        r"libraries\.(blas|builtin|clblast|lookup|own)|kernels\.(catalog|clblast|level|model\.(call|routines))"
    )
    assert not [
        f"{module} imports {other}"
        for module, others in GRAPH.items()
        for other in others
        if module.startswith(prefixes) and particular.search(other)
    ]


def test_the_hosts_definitions_owe_nothing_to_the_kernels_planning():
    for name in ("definitions", "reference", "projection"):
        assert not GRAPH[f"tuitune.engine.checking.{name}"] & {
            "tuitune.kernels.model.call",
            "tuitune.kernels.model.routines",
        }


def test_records_and_launches_are_built_by_keyword():
    kinds = {kind.__name__ for kind in records.KINDS.values()} | {"Case", "Stamp", "Launch", "Buffers"}
    assert not [
        f"{path}:{node.lineno}"
        for path in PATHS
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in kinds and node.args
    ]


def test_every_package_says_what_it_is_for():
    assert all(ast.get_docstring(ast.parse(path.read_text())) for path in PATHS if path.name == "__init__.py")


def test_only_one_package_imports_pyopencl():
    importers = {path.parent for path in PATHS if any(name.startswith("pyopencl") for name in imports(path))}
    assert importers == {ROOT / "engine" / "opencl", ROOT / "engine" / "opencl" / "bench"}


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
