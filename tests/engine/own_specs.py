"""Small specs for the tests of a user's own kernel."""

import copy
import json
from pathlib import Path

from tests.kernels.known_devices import H100
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.planning.plan import Selection

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

SOURCE = """__kernel void scale(int n, float factor, __global const float *x, __global float *y) {
  const int i = get_global_id(0);
  if (i < n) y[i] += factor * x[i];
}
"""
SPEC = """kernel = "scale"
sizes = [{ n = 1000 }]
local = ["GROUP"]
global = ["n"]

[parameters]
GROUP = [32, 16, 64]

[arguments]
n = { type = "int", value = "n" }
factor = { type = "float", value = 2.5 }
x = { type = "float", shape = ["n"] }
y = { type = "float", shape = ["n"], fill = "random", output = true }
"""


def _vector(name, access, **fill):
    return {"Name": name, "Type": "float", "MemoryType": "Vector", "AccessType": access, "Size": 1000, **fill}


# As KTT writes it, and as Kernel Tuner does.
KTT = {
    "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "GROUP", "Type": "uint", "Values": "[2**i for i in range(3, 7)]"},
            {"Name": "WORD", "Type": "string", "Values": "['float', 'unsigned int']"},
        ],
        "Conditions": [{"Parameters": ["GROUP"], "Expression": "8 < GROUP <= 32"}],
    },
    "Search": {"Name": "Random"},
    "Budget": [{"Type": "ConfigurationCount", "BudgetValue": 3}],
    "KernelSpecification": {
        "Language": "OpenCL",
        "KernelName": "scale",
        "KernelFile": "scale.cl",
        "CompilerOptions": ["-cl-mad-enable"],
        "GlobalSizeType": "OpenCL",
        "GlobalSize": {"X": "1024"},
        "LocalSize": {"X": "GROUP"},
        "Arguments": [
            {"Type": "int32", "MemoryType": "Scalar", "FillValue": 1000},
            {"Type": "float", "MemoryType": "Scalar", "FillValue": 2.0},
            _vector("x", "ReadOnly", FillType="Generator", DataSource="i % 7"),
            _vector("y", "ReadWrite", FillType="Constant", FillValue=1.0),
        ],
        "ReferenceArguments": [
            {
                "Name": "right",
                "TargetName": "y",
                "FillType": "Generator",
                "DataSource": "1 + 2 * (i % 7)",
                "ValidationMethod": "SideBySideComparison",
                "ValidationThreshold": 0.001,
            }
        ],
    },
}
KERNEL_TUNER = {
    "General": {"BenchmarkName": "scale"},
    "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "block_size_x", "Type": "int", "Values": "list(range(16, 65, 16))", "Default": 48},
            {"Name": "tile", "Type": "int", "Values": "[1]", "Default": 2},
        ],
        "Conditions": [],
    },
    "KernelSpecification": {
        "Language": "OpenCL",
        "BenchmarkName": "scale",
        "KernelName": "scale",
        "KernelFile": "scale.cl",
        "GlobalSize": {"X": "1"},
        "LocalSize": {"X": "block_size_x", "Y": "1", "Z": "1"},
        "ProblemSize": [1000],
        "GridDivX": ["block_size_x", "tile"],
        "SharedMemory": 0,
        "Stream": None,
        "Arguments": [
            {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 1000},
            {"Name": "factor", "Type": "float", "MemoryType": "Scalar", "FillValue": 2.0},
            _vector("x", "ReadOnly", FillType="Random", Size="ProblemSize[0] + max(block_size_x)"),
            _vector("y", "ReadWrite", FillType="Constant", FillValue=0.0, Output=1),
        ],
    },
}


def write(folder, *changes, spec=SPEC, source=SOURCE):
    """Each change is an old and a new text. A new one without an old goes to the top."""
    for old, new in changes:
        assert old in spec
        spec = spec.replace(old, new, 1) if old else f"{new}\n{spec}"
    (folder / "scale.cl").write_text(source)
    (folder / "scale.toml").write_text(spec)
    return folder / "scale.toml"


def write_t1(folder, document, change=lambda kernel: None):
    """`change` edits its KernelSpecification."""
    document = copy.deepcopy(document)
    change(document["KernelSpecification"])
    (folder / "scale.cl").write_text(SOURCE)
    (folder / "scale.json").write_text(json.dumps(document, indent=1))
    return folder / "scale.json"


def request_for(path, device=H100, sizes=(), **settings):
    return Selection(KernelScope(path, sizes), "own", **settings).request(device)
