"""A kernel's results for other programs: all trials as T4 JSON, or the chosen parameters as a C header."""

import json
import re
from datetime import UTC, datetime

from tuitune.engine.libraries.own.lookup import KernelChoice
from tuitune.engine.parameters import parameters_of
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Outcome, Trial

HEADER_START = "/* Parameters from `tuitune export --kernel`"
T4_START = '{\n "schema_version": "1.0.0",\n "tuitune": '

_INVALIDITY: dict[Outcome, str] = {
    "ok": "correct",
    "build": "compile",
    "launch": "runtime",
    "crash": "runtime",
    "wrong": "correctness",
    "timeout": "timeout",
}


def t4(state: CaseState, device_name: str) -> str:
    about = {"case": state.case.key, "device": device_name}
    about_winner = {"winner": parameters_of(state.winner.variant) if state.winner else None}
    results = [_result(state, trial) for trial in state.trials.values()]
    document = {"schema_version": "1.0.0", "tuitune": about | about_winner, "results": results}
    return json.dumps(document, indent=1) + "\n"


def _result(state: CaseState, trial: Trial) -> dict[str, object]:
    outcome = state.banned.get(trial.variant, trial.outcome)
    seconds = trial.seconds if outcome == "ok" else None
    measurements = [
        {"name": "time", "value": 1e3 * (seconds or 0), "unit": "ms"},
        {"name": "rate", "value": state.case.gflops(seconds), "unit": state.case.unit},
    ]
    return {
        "timestamp": datetime.fromtimestamp(min(max(trial.at, 0), 2**37), UTC).isoformat(),
        "configuration": parameters_of(trial.variant),
        "times": {"runtimes": [1e3 * seconds] if seconds else []},
        "invalidity": _INVALIDITY[outcome],
        "correctness": int(outcome == "ok"),
        "measurements": measurements if seconds else [],
        "objectives": ["time"],
    }


def header(choice: KernelChoice) -> str:
    """For the kernel's source and for the host's alike. All values in it are the spec's own."""
    sized = choice.ensure_sized()
    macros, (global_size, local_size) = sized.macros(choice.parameters), sized.grid(choice.parameters)
    prefix = sized.spec.kernel.upper()
    quoted = {name: f'"{value}"' if " " in str(value) else value for name, value in macros.items()}
    options = [*sized.spec.options, *(f"-D{name}={value}" for name, value in quoted.items())]
    about = re.sub(r"[^\w ()=,.;+-]", "_", f"{choice.key} on {sized.device.name}", flags=re.ASCII)
    lines = [
        f"{HEADER_START}, for {about}. */",
        *(f"#define {name} {value}" for name, value in macros.items()),
        "",
        "/* For clBuildProgram, in place of this header, and for clEnqueueNDRangeKernel at this size. */",
        f"#define {prefix}_OPTIONS {json.dumps(' '.join(options), ensure_ascii=False)}",
        f"#define {prefix}_DIMENSIONS {len(local_size)}",
        f"#define {prefix}_GLOBAL_SIZE {{{', '.join(map(str, global_size))}}}",
        f"#define {prefix}_LOCAL_SIZE {{{', '.join(map(str, local_size))}}}",
    ]
    return "\n".join(lines) + "\n"
