"""`tuitune explain`: the library's own look-up, shown."""

import json
import os
from argparse import ArgumentParser, Namespace

from tuitune.cli import own_kernel
from tuitune.cli.exits import Exit
from tuitune.cli.flags import add_device, add_json, add_precisions
from tuitune.display import formatting, values
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, ROUTINES


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument(
        "routine", metavar="ROUTINE", nargs="?", type=str.lower, help=f"{', '.join(ROUTINES)}; or as in dgemm"
    )
    own_kernel.add_kernel(parser, "your own kernel, in place of a routine")
    parser.add_argument("--size", metavar="SHAPE", type=values.size, help="N, MxN or MxNxK")
    parser.add_argument("--form", metavar="F", type=str.upper, help="default: the routine's first, as NN")
    parser.add_argument("--batch", metavar="N", type=values.batch, default=1, help="for a stack of N GEMMs")
    add_precisions(parser, "precision (default: --float, or --complex for a Hermitian routine)")
    add_device(parser, "default: $TUITUNE_DEVICE, else the best")


def run(arguments: Namespace) -> int:
    if kernel := own_kernel.named_kernel(arguments):
        if arguments.routine or arguments.form or arguments.precisions or arguments.batch > 1:
            raise UsageError("--kernel takes no routine, form, batch or precision; leave those out")
        folder, device = database_folder(arguments.db), _listing(arguments).device
        own_kernel.explain(kernel, folder, device, arguments.size, arguments.json)
        return Exit.DONE
    problem = _problem(arguments)
    listing = _listing(arguments)
    if not listing.device.supports(PRECISIONS[problem.precision]):
        raise TuituneError(f"{listing.device.name} has no double precision; ask about --float or --complex")
    lookup = Lookup(database_folder(arguments.db), listing.device)
    try:
        choice = lookup.choose(problem)
    except ValueError as error:
        raise TuituneError(f"{error}; choose another --device") from None
    winner = choice.winner
    facts = {
        "source": choice.source,
        "reason": choice.reason,
        "family": choice.variant.family,
        "parameters": choice.variant.parameters,
        "device": listing.device.name,
        **problem.facts,
        "path": str(lookup.path) if winner else None,
        "case": winner and winner.case.key,
        "gflops": winner and winner.case.gflops(winner.seconds),
        "gain": winner and winner.gain,
        "stale": choice.stale,
    }
    if arguments.json:
        print(json.dumps(facts, indent=2))
        return Exit.DONE
    print(f"{problem} on {listing.device.name}: {choice.source}")
    print(f"  why      {printable(choice.reason)}")
    print(f"  variant  {choice.variant}")
    if winner:
        rate, gain = (
            formatting.rate(winner.case.gflops(winner.seconds)),
            formatting.against_default(winner.gain),
        )
        print(f"  case     {winner.case.key}: {rate} GFLOP/s, {gain}")
        print(f"  file     {printable(str(lookup.path))}")
    return Exit.DONE


def _listing(arguments: Namespace) -> Listing:
    listing, *others = discover().choose(
        arguments.device or list(filter(None, [os.environ.get("TUITUNE_DEVICE")]))
    )
    if others:
        raise UsageError("explain is for one device; name it with one --device")
    return listing


def _problem(arguments: Namespace) -> Problem:
    if not (arguments.routine and arguments.size):
        raise UsageError(
            "name a routine and its --size, as in `tuitune explain gemm --size 1024`, or a --kernel"
        )
    name, precisions = arguments.routine, set(arguments.precisions)
    if name not in ALL_ROUTINES and name[:1] in PRECISIONS and name[1:] in ALL_ROUTINES:
        name, precisions = name[1:], precisions | {name[0]}
    if name not in ROUTINES:
        raise UsageError(f"there is no routine {name!r} to tune; choose from {', '.join(ROUTINES)}")
    if len(precisions) > 1:
        raise UsageError("a call has one precision; name only one")
    routine = ROUTINES[name]
    precision = PRECISIONS[precisions.pop() if precisions else routine.precisions[0]]
    if routine.real_name and not precision.is_complex:  # as the library has it
        routine = ROUTINES[routine.real_name]
    if precision.letter not in routine.precisions:
        raise UsageError(f"{name} does not exist in {precision.name}; only gemm does")
    if arguments.batch > 1 and not routine.takes_stacks:
        raise UsageError(f"--batch is not for {name}; only gemm takes stacks")
    form = arguments.form or routine.forms[0]
    if form not in routine.forms:
        raise UsageError(f"{name} has no form {form!r}; choose from {', '.join(routine.forms)}")
    return Problem(routine.name, precision.letter, form, routine.shape_from(arguments.size), arguments.batch)
