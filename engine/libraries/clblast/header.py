"""The results as a C header."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from tuitune.engine.libraries.clblast.results import Result
from tuitune.kernels.clblast import PRECISION_CODES
from tuitune.kernels.model.device import Device


def header(results: Mapping[Device, Sequence[Result]]) -> str:
    rows = (f"      {line}\n" for device, its in results.items() for one in its for line in _row(device, one))
    template = files(__package__).joinpath("header.h").read_text()
    return template.replace("      /* ROWS */\n", "".join(rows))


def _row(device: Device, result: Result) -> Iterator[str]:
    winner = result.winner
    gain = f"{winner.gain:.2f} times as fast as stock" if winner.gain else "stock failed"
    driver, build = map(_remark, winner.stamp)
    yield f"/* {gain}: libclblast with {build}, driver {driver} */"
    platform, model, size = device.identity
    yield f"/* {_remark(device.name)} */"
    yield f"{{{_literal(platform)}, {_literal(model)}, {size % 2**32}u,"
    yield f" {_literal(result.kernel)}, {PRECISION_CODES[result.precision]}, {len(result.parameters)},"
    yield f" {{{', '.join(map(_literal, result.parameters))}}},"
    yield f" {{{', '.join(map(str, result.parameters.values()))}}}}},"


def _literal(text: str) -> str:
    """A database is data from anywhere, so none of its text may become code. `?` starts trigraphs."""
    escaped = re.sub(
        rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % ord(found[0]), text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'


def _remark(text: str) -> str:
    return re.sub(r"[^\w .+-]", "_", text[:60], flags=re.ASCII)
