"""`tuitune bench`."""

import contextlib
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.cli.selection import add_selection, selection_of
from tuitune.display import formatting
from tuitune.display.benchmark import NO_PEER, Board
from tuitune.display.columns import line_of, widths_of
from tuitune.display.drawing import labelled, show
from tuitune.engine.benchmark.messages import Result
from tuitune.engine.benchmark.problems import UNTUNED_ROUTINES, VectorProblem, untuned_problems
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host.devices import Listing
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.benchmark import Benchmark
from tuitune.engine.service.host import PATIENCE, Host
from tuitune.engine.service.questions import Survey
from tuitune.kernels.model.problem import Problem


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It times the cases that `tune` would tune with the same flags. Without --size, --form, --shapes\n"
        "and --effort, it times each routine and precision once, at its largest size."
    )
    add_json(parser)
    add_host(parser)
    add_selection(parser)
    group = parser.add_argument_group("routines that need no tuning")
    for routine in UNTUNED_ROUTINES:
        group.add_argument(
            f"--{routine}", dest="untuned", action="append_const", const=routine, help="shape N"
        )
    parser.set_defaults(effort=None, untuned=[])


def run(arguments: Namespace) -> int:
    selection, has_failed = tunable_part(arguments), False

    def questions(host: Host) -> list[Benchmark]:
        listings = host.ask_once(Survey()).inventory.choose(arguments.device)
        return [question_for(listing, selection, arguments) for listing in listings]

    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, questions)
        for host, question in ((host, one) for host, found in errands.finished() for one in found):
            board = Board()
            try:
                (_print_json if arguments.json else _print_table)(host, question, board)
            except TuituneError as error:  # one device hides no other
                warn(host.naming(error))
                has_failed = True
            has_failed |= any(result.error for result in board.results)
    return Exit.ERROR if has_failed or errands.has_failed else Exit.DONE


def tunable_part(arguments: Namespace) -> Selection | None:
    """None if the flags name only routines that need no tuning."""
    if arguments.kernel:
        raise UsageError(f"{NO_PEER}; `tuitune check --kernel` times its winners")
    is_wanted = arguments.routines or arguments.shapes or not arguments.untuned
    return selection_of(arguments) if is_wanted else None


def question_for(listing: Listing, selection: Selection | None, arguments: Namespace) -> Benchmark:
    device, problems = listing.device, list[Problem]()
    is_brief = not (arguments.effort or arguments.size or arguments.form or arguments.shapes)
    if selection:
        effort = arguments.effort or ("quick" if is_brief else Selection().effort)
        problems += Benchmark.of(listing, selection._replace(effort=effort).request(device).cases).problems
    untuned = untuned_problems(
        device, arguments.untuned, arguments.precisions, arguments.form, arguments.size
    )
    problems += (one for one in untuned if isinstance(one, Problem))
    vectors = tuple(one for one in untuned if isinstance(one, VectorProblem))
    if not (problems or vectors):
        raise UsageError(f"the selection has no BLAS call that {device.name} can make; try --gemm --float")
    return Benchmark(
        listing, tuple(_one_of_each(problems) if is_brief else problems), vectors, arguments.budget
    )


def _one_of_each(problems: Iterable[Problem]) -> Iterable[Problem]:
    firsts: dict[object, Problem] = {}
    for problem in problems:
        firsts.setdefault((problem.routine, problem.precision, problem.batch), problem)
    return firsts.values()


def _results(host: Host, question: Benchmark, board: Board) -> Iterator[Result]:
    console = Console(stderr=True)
    with contextlib.closing(host.ask(question, PATIENCE)) as answers:
        while True:
            with _meanwhile(board.doing, console):
                news = next(filter(any, answers), None)
            if not news:
                return
            warnings = board.take(news)
            if news.result:
                yield news.result
            for warning in warnings:
                warn(host.naming(warning))


def _meanwhile(doing: str, console: Console) -> contextlib.AbstractContextManager[object]:
    """A line that goes again, on a terminal: a build may take a minute."""
    if not console.is_terminal or console.is_dumb_terminal:
        return contextlib.nullcontext()
    return Live(Text(doing, "dim"), console=console, auto_refresh=False, transient=True)


def _print_json(host: Host, question: Benchmark, board: Board) -> None:
    where = {"host": None if host.is_local else host.name, "device": question.listing.device.name}
    for result in _results(host, question, board):
        print(json.dumps(_facts(result) | where | {"libraries": board.peers}))


def _facts(result: Result) -> dict[str, object]:
    crossover = result.crossover
    figures = "case", "gflops", "peers", "with_copies", "peak", "peak_share"
    return {
        **{name: getattr(result, name) for name in figures},
        "wins_from": (crossover and crossover.size) or None,
        "tried_up_to": crossover and crossover.largest,
        **{name: getattr(result, name) or None for name in ("bound", "source", "note", "error")},
    }


def _print_table(host: Host, question: Benchmark, board: Board) -> None:
    keys, console, widths = question.keys, Console(), list[int]()
    print(host.naming(f"{question.listing.device.name}: timing {formatting.count(len(keys), 'case')}."))
    for result in _results(host, question, board):
        if not widths:
            widths = widths_of([board.headings, [max(keys, key=len), *board.cells(result)[1:]]])
            show([line_of(board.headings, widths, "dim")], console)
        show([line_of(board.cells(result), widths)], console)
    rows = board.summary()
    if (left := len(keys) - len(board.results)) > 0:
        rows.insert(0, ("Left", f"{formatting.count(left, 'case')}, since the time budget is spent"))
    show([Text(), *labelled(rows, console.width)], console)
