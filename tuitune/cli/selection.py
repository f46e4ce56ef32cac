"""The flags that say what to tune, and how much."""

from argparse import ArgumentParser, Namespace

from tuitune.cli.flags import Once, add_device, add_precisions
from tuitune.display import values
from tuitune.engine.errors import UsageError
from tuitune.engine.libraries.blas.scope import BlasScope, Workload
from tuitune.engine.libraries.own import cases as own
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, LIBRARIES
from tuitune.engine.libraries.scope import Scope
from tuitune.engine.planning.plan import EFFORTS, Selection
from tuitune.engine.planning.shapes.columns import COLUMNS
from tuitune.engine.planning.shapes.tally import MOST_ROWS
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES

# The user's own kernel is chosen by its spec.
NAMED_LIBRARIES = [name for name in LIBRARIES if name != own.LIBRARY]
_BLAS_FLAGS = {
    "routines": "a routine's flag",
    "precisions": "a precision's flag",
    "form": "--form",
    "batch": "--batch",
    "shapes": "--shapes",
}


def add_selection(parser: ArgumentParser) -> None:
    add_device(parser, "repeatable; default: the best")
    text = "tune your own kernel, as this TOML or T1 file describes it"
    parser.add_argument("--kernel", metavar="SPEC", type=values.file, action=Once, help=text)
    group = parser.add_argument_group(f"routines (default: {' '.join(DEFAULT_ROUTINES)})")
    for routine in ROUTINES.values():
        text = f"shape {'x'.join(routine.dimensions.upper())}; forms {' '.join(routine.forms)}"
        group.add_argument(
            f"--{routine.name}", dest="routines", action="append_const", const=routine.name, help=text
        )
    parser.set_defaults(routines=[])
    add_precisions(parser, "precisions (default: those of the first four that the device has)")

    add = parser.add_argument_group("plan").add_argument
    add(
        "--size",
        metavar="SHAPE",
        type=values.size,
        action="append",
        default=[],
        help="N, MxN or MxNxK (repeatable)",
    )
    text = "tune GEMM on stacks of N products (repeatable)"
    add("--batch", metavar="N", type=values.batch, action="append", default=[], help=text)
    add("--form", metavar="F", type=str.upper, action="append", default=[], help="such as NN (repeatable)")
    text = (
        f"tune the calls in a table of {','.join(COLUMNS)} (up to {MOST_ROWS:,} rows), "
        "or in a log of MKL_VERBOSE, rocBLAS or TunableOp"
    )
    add("--shapes", metavar="FILE", type=values.file, action=Once, help=text)
    efforts = "; ".join(f"{name}: {effort.sizes} and {effort.variants}" for name, effort in EFFORTS.items())
    add("--effort", choices=EFFORTS, default="standard", help=f"sizes and variants for each ({efforts})")
    add("--fast", dest="effort", action="store_const", const="quick", help="the same as --effort quick")
    add("--variants", metavar="N", type=values.variants, help="variants for each case, the default included")
    add("--budget", metavar="TIME", type=values.budget, help="stop after this much work: 90s, 10m, 2h")
    add("--rebuild", action="store_true", help="tune again what is done; old winners serve until then")
    add("--store-kernels", "--store-kernel", action="store_true", help="keep the winners' binaries")
    add(
        "--library",
        choices=NAMED_LIBRARIES,
        default=DEFAULT_LIBRARY,
        help="whose kernels to tune: our own, or the installed CLBlast's",
    )
    add("--shard", metavar="I/N", type=values.shard, help="do part I (from 0) of N, in a file of its own")


def selection_of(arguments: Namespace) -> Selection:
    scope = _kernel_scope(arguments) if arguments.kernel else _blas_scope(arguments)
    scope.check()  # before anything is started
    return Selection(
        scope=scope,
        effort=arguments.effort,
        variants=arguments.variants,
        budget=arguments.budget,
        rebuild=arguments.rebuild,
        store_kernels=arguments.store_kernels,
        shard=arguments.shard,
        library=own.LIBRARY if arguments.kernel else arguments.library,
    )


def _kernel_scope(arguments: Namespace) -> Scope:
    unfit = [words for name, words in _BLAS_FLAGS.items() if vars(arguments).get(name)]
    if unfit := unfit + ["--library"] * (arguments.library != DEFAULT_LIBRARY):
        raise UsageError(f"{unfit[0]} does not go with --kernel, whose spec says what to run; leave it out")
    return KernelScope(arguments.kernel, tuple(arguments.size))


def _blas_scope(arguments: Namespace) -> Scope:
    return BlasScope(
        routines=tuple(arguments.routines),
        precisions=tuple(arguments.precisions),
        forms=tuple(arguments.form),
        sizes=tuple(arguments.size),
        batches=tuple(arguments.batch),
        workload=_workload(arguments) if arguments.shapes else None,
    )


def _workload(arguments: Namespace) -> Workload:
    from tuitune.engine.planning.shapes.reading import read_shapes  # the readers are slow to import

    return read_shapes(arguments.shapes, arguments.routines, arguments.precisions)
