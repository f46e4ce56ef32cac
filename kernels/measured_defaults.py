"""Winners that were measured on an architecture, shipped as its defaults."""

import json
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tuitune.kernels.history import upgraded
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant


class Measured(NamedTuple):
    variant: Variant
    gain: float | None  # over the best guess for its shape, if the two were timed in one run


def measured_path(device: Device) -> Path:
    return Path(__file__).with_name("measured") / f"nvidia-{device.nvidia_capability}.json"


def measured_winners(device: Device, problem: Problem) -> dict[Problem, Measured]:
    """Those of the problem's routine, precision and form."""
    if not device.nvidia_capability or os.environ.get("TUITUNE_MEASURED_DEFAULTS") == "0":
        return {}
    return _read(measured_path(device)).get(problem.series, {})


@cache
def _read(path: Path) -> dict[str, dict[Problem, Measured]]:
    groups: dict[str, dict[Problem, Measured]] = {}
    for case, (variant, gain) in json.loads(path.read_bytes())["winners"].items() if path.exists() else ():
        problem = Problem.parse(case)
        groups.setdefault(problem.series, {})[problem] = Measured(Variant.parse(upgraded(variant)), gain)
    return groups
