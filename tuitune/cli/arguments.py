"""The command line's grammar."""

import difflib
from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from typing import NoReturn

from tuitune import __version__
from tuitune.display import values
from tuitune.engine.errors import UsageError
from tuitune.engine.libraries.blas.scope import BlasScope, Workload
from tuitune.engine.libraries.registry import (
    DEFAULT_LIBRARY,
    LIBRARIES,
)
from tuitune.engine.planning.plan import EFFORTS, Selection
from tuitune.engine.planning.shapes.columns import COLUMNS
from tuitune.engine.planning.shapes.tally import MOST_ROWS
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.routines import ROUTINES

# Each command's module in this package, and what it does.
_COMMANDS = {
    "tune": ("tune", "tune without the app"),
    "inspect": ("app", "open the app's inspector"),
    "devices": ("devices", "list the OpenCL devices"),
    "status": ("status", "show how complete the databases are"),
    "pause": ("control", "pause the running engines"),
    "resume": ("control", "resume a paused or stopped run"),
    "stop": ("control", "stop the running engines; a run can be resumed"),
    "explain": ("explain", "show which variant a call gets, and why"),
    "check": ("check", "verify and re-time the winners; demote any that are wrong or slower"),
    "export": ("export", "write the winners to a small file, to share or to read"),
    "import": ("importing", "merge exports, databases or shards, and check them on this device"),
    "report": ("report", "write what a bug report needs to one file"),
}
_PRECISION_HELP = {
    "s": "single precision, real (float32)",
    "d": "double precision, real (float64)",
    "c": "single precision, complex (complex64)",
    "z": "double precision, complex (complex128)",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        advice = "" if ";" in message else f"; see `{self.prog} --help`"
        raise UsageError(message.removeprefix("argument ") + advice)


class _Once(Action):
    """For a flag whose first value would otherwise be dropped in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: object, *_: object) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{self.option_strings[0]} is given twice; give it once")
        setattr(namespace, self.dest, value)


def parse(argv: Sequence[str]) -> Namespace:
    words = list(argv)
    # `--db DIR` may come before the command as well as after it.
    skip = 2 if words[:1] == ["--db"] else 1 if words and words[0].startswith("--db=") else 0
    command = words.pop(skip) if len(words) > skip and not words[skip].startswith("-") else ""
    if command and command not in _COMMANDS:
        raise UsageError(f"there is no command {command!r}; {_advice(command, _COMMANDS, 'tuitune')}")
    parser = _parser(command)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        word, flags = (
            unknown[0].partition("=")[0],
            [flag for action in parser._actions for flag in action.option_strings],
        )
        if not command and word in _COMMANDS:
            raise UsageError(f"the command comes first; write `tuitune {word} ...`")
        kind = "flag" if word.startswith("-") else "argument"
        raise UsageError(f"unknown {kind} {word!r}; {_advice(word, flags, parser.prog)}")
    arguments.command, arguments.module = command, _COMMANDS[command][0] if command else "app"
    return arguments


def _workload(arguments: Namespace) -> Workload:
    from tuitune.engine.planning.shapes.reading import read_shapes  # the readers are slow to import

    return read_shapes(arguments.shapes, arguments.routines, arguments.precisions)


def selection_of(arguments: Namespace) -> Selection:
    scope = BlasScope(
        routines=tuple(arguments.routines),
        precisions=tuple(arguments.precisions),
        forms=tuple(arguments.form),
        sizes=tuple(arguments.size),
        workload=_workload(arguments) if arguments.shapes else None,
    )
    scope.check()  # before anything is started
    return Selection(
        scope=scope,
        effort=arguments.effort,
        variants=arguments.variants,
        budget=arguments.budget,
        rebuild=arguments.rebuild,
        store_kernels=arguments.store_kernels,
        shard=arguments.shard,
        library=arguments.library,
    )


def _advice(word: str, known: Iterable[str], program: str) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {close[0]}?" if close else f"see `{program} --help`"


def _parser(command: str) -> _Parser:
    listing = "".join(f"\n  {name:9} {text}" for name, (_, text) in _COMMANDS.items())
    parser = _Parser(
        prog=f"tuitune {command}".strip(),
        usage=None if command not in ("", "tune") else f"%(prog)s {'' if command else '[COMMAND] '}[options]",
        description=_COMMANDS[command][1]
        if command
        else f"Tunes OpenCL BLAS kernels. With no command, opens the app.\n\ncommands:{listing}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would stop working when a flag is added
    )
    parser.add_argument(
        "--db",
        metavar="DIR",
        type=values.folder,
        help="the databases' folder (default: $TUITUNE_DB, else your data folder)",
    )
    if command in ("tune", "devices", "status", "explain", "check"):
        parser.add_argument("--json", action="store_true", help="print JSON")
    if command in ("export", "report"):
        text = "replace FILE even if it is another kind of file; a database is never replaced"
        parser.add_argument("--force", action="store_true", help=text)
    match command:
        case "":
            parser.add_argument("--version", action="version", version=f"tuitune {__version__}")
            _add_selection(parser)
        case "tune":
            parser.add_argument("--detach", action="store_true", help="start the run, and return at once")
            _add_selection(parser)
        case "inspect":
            parser.add_argument(
                "file",
                metavar="FILE",
                nargs="?",
                help="a database, or an old .kdb file (default: those in the folder)",
            )
        case "status":
            parser.add_argument(
                "files",
                metavar="FILE",
                nargs="*",
                help="databases, or old .kdb files (default: those in the folder)",
            )
        case "pause" | "resume" | "stop":
            _add_device(parser, "only this device's run")
        case "check":
            _add_device(parser, "repeatable; default: each that has a database")
        case "export":
            text = "JSON for .json, CSV for .csv, else compact msgpack; all three can be imported"
            parser.add_argument("file", metavar="FILE", type=values.file, help=text)
            text = "whose winners; for clblast, FILE is a C header (.h), or a folder for its tuners' JSON"
            parser.add_argument("--library", choices=LIBRARIES, default=DEFAULT_LIBRARY, help=text)
            _add_device(parser, "repeatable; default: each that has a database")
        case "import":
            text = "exports, databases, shards, or folders of databases"
            parser.add_argument("files", metavar="FILE", type=values.file, nargs="+", help=text)
            _add_device(parser, "whose search another model's winners seed; default: the best")
        case "report":
            parser.add_argument("file", metavar="FILE", type=values.file, help="JSON for .json, else text")
        case "explain":
            parser.add_argument(
                "routine", metavar="ROUTINE", type=str.lower, help=f"{', '.join(ROUTINES)}; or as in dgemm"
            )
            parser.add_argument(
                "--size", metavar="SHAPE", type=values.size, required=True, help="N, MxN or MxNxK"
            )
            parser.add_argument(
                "--form", metavar="F", type=str.upper, help="default: the routine's first, as NN"
            )
            _add_precisions(parser, "precision (default: --float)")
            _add_device(parser, "default: $TUITUNE_DEVICE, else the best")
    return parser


def _add_device(parser: ArgumentParser, default: str) -> None:
    text = f"an id such as 0:1, part of a name, gpu, cpu or all ({default})"
    parser.add_argument("--device", metavar="D", action="append", default=[], help=text)


def _add_precisions(parser: ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for letter, precision in PRECISIONS.items():
        flag = "--" + precision.name.replace(" ", "-")
        group.add_argument(
            flag, dest="precisions", action="append_const", const=letter, help=_PRECISION_HELP[letter]
        )
    parser.set_defaults(precisions=[])


def _add_selection(parser: ArgumentParser) -> None:
    _add_device(parser, "repeatable; default: the best")
    group = parser.add_argument_group("routines (default: all)")
    for routine in ROUTINES.values():
        text = f"shape {'x'.join(routine.dimensions.upper())}; forms {' '.join(routine.forms)}"
        group.add_argument(
            f"--{routine.name}", dest="routines", action="append_const", const=routine.name, help=text
        )
    parser.set_defaults(routines=[])
    _add_precisions(parser, "precisions (default: all that the device has)")

    add = parser.add_argument_group("plan").add_argument
    add(
        "--size",
        metavar="SHAPE",
        type=values.size,
        action="append",
        default=[],
        help="N, MxN or MxNxK (repeatable)",
    )
    add("--form", metavar="F", type=str.upper, action="append", default=[], help="such as NN (repeatable)")
    text = (
        f"tune the calls in a table of {','.join(COLUMNS)} (up to {MOST_ROWS:,} rows), "
        "or in a log of MKL_VERBOSE, rocBLAS or TunableOp"
    )
    add("--shapes", metavar="FILE", type=values.file, action=_Once, help=text)
    efforts = "; ".join(f"{name}: {effort.sizes} and {effort.variants}" for name, effort in EFFORTS.items())
    add("--effort", choices=EFFORTS, default="standard", help=f"sizes and variants for each ({efforts})")
    add("--fast", dest="effort", action="store_const", const="quick", help="the same as --effort quick")
    add("--variants", metavar="N", type=values.variants, help="variants for each case, the default included")
    add("--budget", metavar="TIME", type=values.budget, help="stop after this much work: 90s, 10m, 2h")
    add("--rebuild", action="store_true", help="tune again what is done; old winners serve until then")
    add("--store-kernels", "--store-kernel", action="store_true", help="keep the winners' binaries")
    add(
        "--library",
        choices=LIBRARIES,
        default=DEFAULT_LIBRARY,
        help="whose kernels to tune: our own, or the installed CLBlast's",
    )
    add("--shard", metavar="I/N", type=values.shard, help="do part I (from 0) of N, in a file of its own")
