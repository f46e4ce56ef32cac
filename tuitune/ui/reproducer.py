"""A script that shows a failure again, away from the tuner."""

import re
from pathlib import Path

from tuitune.display.logbook import Entry
from tuitune.engine import codec
from tuitune.ui.evidence import Evidence

_HEAD = '''"""Reproduces a failure that tuitune logged. It exits with status 1 if the failure is still there.

Building needs only pyopencl. Running the variant, for a failure at launch or later, needs tuitune.
"""

import sys

import pyopencl as cl

'''
_TAIL = """
devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
device = next((one for one in devices if one.name.strip() == DEVICE), devices[0])
print("On", device.name, "with driver", device.driver_version)
context = cl.Context([device])
for options, lines in PROGRAMS:
    try:
        cl.Program(context, "\\n".join(lines)).build(options, cache_dir=False)
    except cl.Error as error:
        sys.exit(str(error))
# Instructions for sm_90a are still comments at this point, so such a build has a second half.
is_built = PROGRAMS and "//sm_90a" not in str(PROGRAMS)
if is_built:
    print("It builds.")

if KIND != "build" or not is_built:
    from tuitune.reproduce import run_variant

    try:
        print("It runs, and its result is right:", run_variant(device, CASE, VARIANT), "s a call.")
    except RuntimeError as failure:
        sys.exit(str(failure))
"""


def file_name(entry: Entry) -> str:
    return re.sub(r"\W+", "_", f"reproduce {entry.case[:40]} {entry.offset}", flags=re.ASCII) + ".py"


def save(evidence: Evidence, path: Path) -> None:
    """Never over another file."""
    text = script(evidence)
    with path.open("x", encoding="ascii") as file:
        file.write(text)


def script(evidence: Evidence) -> str:
    """A database is data from anywhere, so all that comes from it is written as a literal."""
    assert evidence.state and evidence.device and evidence.tunable
    entry = evidence.entry
    facts = {
        "DEVICE": evidence.device.name,
        "DRIVER": evidence.device.driver,
        "CASE": codec.to_plain(evidence.state.case),
        "VARIANT": entry.variant,
        "KIND": entry.kind,
        "CAUSE": entry.cause,
    }
    programs = "".join(f"({options!a}, {_lines(source)}),\n" for options, source in evidence.programs)
    constants = "".join(f"{name} = {value!a}\n" for name, value in facts.items())
    return f"{_HEAD}{constants}LOG = {_lines(evidence.log)}\nPROGRAMS = [\n{programs}]\n{_TAIL}"


def _lines(text: str) -> str:
    return "[\n" + "".join(f"    {line!a},\n" for line in text.split("\n")) + "]"
