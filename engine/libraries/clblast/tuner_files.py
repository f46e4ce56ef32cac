"""The results as the JSON files that CLBlast's own tuners write."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence

from tuitune.engine.libraries.blas.cases import problems_of
from tuitune.engine.libraries.clblast import overrides
from tuitune.engine.libraries.clblast.results import Result
from tuitune.engine.store.database import Database
from tuitune.kernels.clblast import PRECISION_CODES
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS

ABOUT_THE_TIMES = (
    "The times are of whole routine calls on the tuned shapes, scaled to the sizes in each file. "
    "CLBlast's own tuners time the kernel alone, at fixed sizes, so the two do not compare: "
    "do not send these files to its shared database."
)

# Its names for each kernel's family, and for what its tuner times.
_NAMES = {
    "Xgemm": ("xgemm_1", "Xgemm"),
    "XgemmDirect": ("xgemm_direct_1", "XgemmDirectTN"),
    "GemmRoutine": ("gemm_routine", "gemm_kernel_selection"),
    "Xgemv": ("xgemv", "Xgemv"),
    "XgemvFast": ("xgemv_fast", "XgemvFast"),
    "XgemvFastRot": ("xgemv_fast_rot", "XgemvFastRot"),
}
_VENDORS = {
    "NVIDIA Corporation": "NVIDIA",
    "Advanced Micro Devices, Inc.": "AMD",
    "Intel(R) Corporation": "Intel",
    "GenuineIntel": "Intel",
}

Details = Mapping[str, str | int | bool]


def tuner_files(database: Database, results: Sequence[Result], details: Details) -> dict[str, str]:
    """By name. `details` are those of the device's listing; none if it is not in this machine."""
    assert database.device
    texts = {}
    for result in results:
        family, kernel = _NAMES[result.kernel]
        case, code = result.winner.case, PRECISION_CODES[result.precision]
        largest = max(problems_of(case), key=lambda problem: problem.flops)
        sizes = largest.shape if largest.routine == "gemv" else largest.extents
        timings = [
            {
                "kernel": kernel,
                "time": max(0.001, round(1000 * seconds * largest.flops / (case.flops or 1), 3)),
                "parameters": dict(sorted((parameters | {"PRECISION": code}).items())),
            }
            for parameters, seconds in _timings(database, result)
        ]
        best = sorted((result.parameters | {"PRECISION": code}).items())
        scalar = "2.00+0.50i" if PRECISIONS[result.precision].is_complex else "2.00"
        document = {
            "kernel_family": family,
            "precision": str(code),
            "best_kernel": kernel,
            "best_time": f"{timings[0]['time']:.2f}",
            "best_parameters": " ".join(f"{name}={value}" for name, value in best),
            **{f"arg_{letter}": str(size) for letter, size in zip("mnk", sizes, strict=False)},
            **dict.fromkeys(("arg_alpha", "arg_beta"), scalar),
            **_device(database.device, details),
            "results": timings,
        }
        # Its clients read these by lines, each with two spaces of indent.
        texts[f"clblast_{family}_{code}.json"] = json.dumps(document, indent=2) + "\n"
    return texts | {
        "tuitune-times.txt": f"Written by tuitune for {database.device.name}.\n\n{ABOUT_THE_TIMES}\n"
    }


def _timings(database: Database, result: Result) -> Iterator[tuple[dict[str, int], float]]:
    """The winner, then those that were slower: its scripts take the fastest for the best."""
    winner, state = result.winner, database.cases[result.winner.case.key]
    assert database.device
    yield result.parameters, winner.seconds
    for trial in state.ranking() if state.case == winner.case else ():
        if trial.seconds and trial.seconds > winner.seconds and trial.variant != winner.variant:
            with contextlib.suppress(ValueError, KeyError):  # refused today, or stock
                own = overrides.override(result.kernel, trial.variant, winner.case, database.device)
                yield own[result.kernel], trial.seconds


def _device(device: Device, details: Details) -> dict[str, str]:
    vendor, board = str(details.get("vendor", device.platform)), str(details.get("board", ""))
    capability = device.nvidia_capability
    architecture = f"SM{capability // 10}.{capability % 10}" if capability else device.name if board else ""
    return {
        "clblast_device_type": device.type if device.type == "accelerator" else device.type.upper(),
        "clblast_device_vendor": "NVIDIA" if capability else _VENDORS.get(vendor, vendor),
        "clblast_device_architecture": architecture,
        "clblast_device_name": board or device.name.replace("pthread-", ""),
        "device": device.name,
        "device_core_clock": str(details.get("clock_mhz", 0)),
        "device_compute_units": str(device.compute_units),
    }
