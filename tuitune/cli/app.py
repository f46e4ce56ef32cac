"""`tuitune` and `tuitune inspect`: opens the app."""

import contextlib
import gc
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tuitune import __version__
from tuitune.cli import orders
from tuitune.cli.exits import Exit
from tuitune.cli.hosts import hosts_of, other_hosts
from tuitune.cli.selection import selection_of
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.store.folder import ensure_writable

if TYPE_CHECKING:  # the screens are imported once the collector is off, which is sooner
    from tuitune.ui.model import Model, Wishes


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"tuitune {__version__}")
    orders.add_run_flags(parser)


def run(arguments: Namespace) -> int:
    if arguments.command != "inspect" and arguments.dry_run:
        return orders.dry_run(arguments)
    gc.disable()  # until the app has read its databases: nearly all that is made until then lasts
    with model_for(arguments) as model:
        # Textual reads keys from stdin and draws on stderr.
        if not (os.isatty(0) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
            instead = "status" if model.wishes.inspecting else "tune"
            raise TuituneError(f"the app needs a terminal; use `ssh -t`, or `tuitune {instead}` without one")
        sys.setswitchinterval(0.001)  # the thread that writes a frame should not wait while the next is drawn
        from tuitune.display.drawing import terminal_has_unicode
        from tuitune.ui.app import TuituneApp

        app = TuituneApp(model, unicode=terminal_has_unicode())
        outcome = app.run()
    if isinstance(outcome, TuituneError):
        raise outcome
    if outcome and os.isatty(2):
        print(printable(outcome), file=sys.stderr)
    return Exit.ERROR if app.return_code else Exit.DONE


@contextlib.contextmanager
def model_for(arguments: Namespace) -> Iterator["Model"]:
    """Refuses what is wrong with the arguments before the terminal is taken."""
    from tuitune.ui.model import Model

    wishes = _wishes(arguments)
    with contextlib.ExitStack() as stack:
        hosts = stack.enter_context(hosts_of(arguments))
        for host in hosts:
            if host.is_local and not wishes.inspecting:
                _check_writable(host.folder)
        others = [] if wishes.file else stack.enter_context(other_hosts(arguments))
        yield stack.enter_context(contextlib.closing(Model(wishes, hosts, others)))


def _wishes(arguments: Namespace) -> "Wishes":
    from tuitune.ui.model import Wishes

    if arguments.command != "inspect":
        return Wishes(
            selection_of(arguments), arguments.device, queue=arguments.queue, on_end=arguments.on_end
        )
    if arguments.file and arguments.host:
        raise UsageError("a FILE is read on this machine; name a folder of the host with --db instead")
    return Wishes(inspecting=True, file=Path(arguments.file).absolute() if arguments.file else None)


def _check_writable(folder: Path) -> None:
    """Without making the folder: merely opening the app changes nothing."""
    try:
        ensure_writable(next(place for place in (folder, *folder.parents) if os.path.lexists(place)))
    except TuituneError:
        ensure_writable(folder)  # fails likewise, and names the folder that was asked for
