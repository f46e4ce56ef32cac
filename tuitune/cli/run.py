"""`tuitune run`."""

import errno
import json
import os
import re
import shlex
import sys
import warnings
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import Once, add_force
from tuitune.cli.saving import FileKind, Saver, is_stream
from tuitune.display import formatting, values
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.shapes.columns import row_start
from tuitune.engine.store.folder import database_folder
from tuitune.library.recording import EMPTY, HEADER, Recording
from tuitune.native import compiling, environment
from tuitune.native.supervising import CannotRun, end_as, supervise
from tuitune.native.tally import Tally, empty_tally, new_tally, note_trouble, read_tally
from tuitune.native.wire import Reason

_RECORDING = FileKind("a recording", HEADER)
_SUMMARY = FileKind("a summary of `tuitune run`", re.compile(rb'\{"served": '))
_REASONS = {
    Reason.SLOWER: "faster on the host",
    Reason.EMPTY: "with nothing to multiply",
    Reason.INVALID: "invalid",
    Reason.OVERLAP: "with an output that overlaps an input",
    Reason.FORKED: "in a forked child",
    Reason.BUSY: "while another thread had the device",
    Reason.UNSUITED: "on a thread with a small stack or directed rounding",
    Reason.NO_MEMORY: "for want of memory",
    Reason.UNAVAILABLE: "with no device or kernel",
}
_MOST_NAMED = 4  # routines


def add_flags(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- PROGRAM [ARGS...]"
    text = "add the program's calls to a shapes file, for `tune --shapes`"
    parser.add_argument("--record", metavar="FILE", type=values.file, action=Once, help=text)
    text = "write the counts of calls served and passed on"
    parser.add_argument("--json", metavar="FILE", type=values.file, action=Once, help=text)
    parser.add_argument("--always", action="store_true", help="serve host calls of any size, on any device")
    text = "the device for host calls: an id such as 0:1, part of a name, gpu or cpu (default: the best)"
    parser.add_argument("--device", metavar="D", action=Once, help=text)
    text = "print the settings as shell commands, in place of running a program"
    parser.add_argument("--env", action="store_true", help=text)
    add_force(parser)
    parser.add_argument("program", nargs=REMAINDER, metavar="PROGRAM", help="the program, with its arguments")


def run(arguments: Namespace) -> int:
    command = arguments.program[arguments.program[:1] == ["--"] :]
    if arguments.env and (command or arguments.record or arguments.json):
        raise UsageError("--env only prints settings; leave out the program, --record and --json")
    if not arguments.env and not command:
        raise UsageError("there is no program to run; write `tuitune run -- PROGRAM [ARGS...]`")
    if arguments.device is not None:
        discover().choose([arguments.device])
    folder, present = database_folder(arguments.db), environment.as_started()
    try:
        settings = environment.settings(compiling.shim(), folder, arguments.device, arguments.always, present)
        obstacle = ""
    except TuituneError as error:
        if arguments.env or arguments.record:
            raise
        settings, obstacle = {}, str(error)  # the program still runs
    if arguments.env:
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
        sys.stdout.buffer.writelines(map(os.fsencode, lines))  # a path need not be text
        sys.stdout.flush()
        return Exit.DONE

    saver = Saver(folder, arguments.force)
    _reserve_files(arguments.record, arguments.json, saver)
    summary = arguments.json and _held_open(arguments.json)
    try:
        status, tally = _run_counted(command, present, settings, bool(arguments.record))
    except CannotRun as error:
        warn(f"cannot run {command[0]}: {error.strerror}")
        return 127 if error.errno == errno.ENOENT else 126  # as a shell does
    except OSError as error:
        raise TuituneError(f"cannot start the program: {error.strerror}") from None
    tally = tally._replace(trouble=obstacle or tally.trouble)
    notes = [_summary(tally)]
    if arguments.record:
        notes += _record(tally, arguments.record)
    if summary:
        try:
            saver.save({summary: json.dumps(_facts(tally, status)).encode() + b"\n"}, _SUMMARY)
        except TuituneError as error:
            notes.append(str(error))
    warn(" ".join("; ".join(notes).splitlines()))
    return end_as(status)


def _reserve_files(record: Path | None, summary: Path | None, saver: Saver) -> None:
    """A file that will not do is refused now, and not after the program's hours."""
    if record and summary and record.resolve() == summary.resolve():
        raise UsageError("--record and --json name the same file; name two")
    if record and is_stream(record):
        raise UsageError(f"--record: {record} is not a plain file; name one")
    if record and not _RECORDING.is_at(record):
        saver.save({record: EMPTY}, _RECORDING)
    if summary and not is_stream(summary):
        saver.save({summary: b""}, _SUMMARY)


def _held_open(path: Path) -> Path:
    """Our own standard streams are given up while the program runs, and a stream may be one of those."""
    try:
        return Path(f"/proc/self/fd/{os.open(path, os.O_WRONLY)}") if is_stream(path) else path
    except OSError as error:
        raise TuituneError(f"cannot write {path}: {error.strerror}") from None


def _run_counted(
    command: list[str], present: dict[str, str], settings: dict[str, str], records: bool
) -> tuple[int, Tally]:
    try:
        file = new_tally(records)
    except TuituneError as error:
        if records:
            raise
        return supervise(command, present), empty_tally(str(error))
    if outer := present.get("TUITUNE_TALLY"):
        note_trouble(outer, "an inner `tuitune run` has counted its program's calls itself")
    with file:
        return supervise(command, present | settings | {"TUITUNE_TALLY": file.name}), read_tally(file)


def _summary(tally: Tally) -> str:
    served, passed_on = sum(tally.served.values()), sum(tally.passed_on.values())
    if not served + passed_on:
        cause = "the program made no level-2 or level-3 call that we know to a shared BLAS, CLBlast or clBLAS"
        if tally.device:
            cause = "the program ended during its first call"
        return f"nothing was served: {tally.trouble or cause}"
    routines = [f"{name} {count:,}" for name, count in tally.served.items()]
    routines[_MOST_NAMED:] = ["..."] * (len(routines) > _MOST_NAMED)
    text = "nothing was served"
    if served:
        text = f"served {formatting.count(served, 'call')} on {tally.device} ({', '.join(routines)})"
    if passed_on:
        reasons = ", ".join(f"{count:,} {_REASONS[reason]}" for reason, count in tally.passed_on.items())
        text += f"; passed on {formatting.count(passed_on, 'call')} ({reasons})"
    return "; ".join(filter(None, (text, tally.trouble)))


def _record(tally: Tally, path: Path) -> list[str]:
    tunable = {problem: calls for problem, calls in tally.problems.most_common() if problem.is_real}
    with warnings.catch_warnings(record=True) as troubles:
        warnings.simplefilter("always")
        recording = Recording(str(path))
        for problem, calls in tunable.items():
            recording.count(row_start(problem).encode(), calls, problem.batch)
        recording.close()
    if troubles:
        return [str(troubles[0].message).removeprefix("tuitune: ").partition(";")[0]]
    left_out = [f"{formatting.count(tally.unrecorded, 'call')} of further shapes found no room"]
    return [
        f"recorded {formatting.count(len(tunable), 'shape')} in {path}",
        *left_out * bool(tally.unrecorded),
    ]


def _facts(tally: Tally, status: int) -> dict[str, object]:
    return {
        "served": sum(tally.served.values()),
        "passed_on": sum(tally.passed_on.values()),
        "routines": tally.served,
        "reasons": {reason.name.lower(): count for reason, count in tally.passed_on.items()},
        "device": tally.device or None,
        "trouble": tally.trouble or None,
        "status": status,
    }
