"""`tuitune` and `tuitune inspect`: opens the app."""

import gc
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuitune import __version__
from tuitune.cli.exits import Exit
from tuitune.cli.selection import add_selection, selection_of
from tuitune.display.drawing import terminal_has_unicode
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.folder import database_folder, ensure_writable
from tuitune.ui.model import Model


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"tuitune {__version__}")
    add_selection(parser)


def run(arguments: Namespace) -> int:
    model = model_for(arguments)
    # Textual reads keys from stdin and draws on stderr.
    if not (os.isatty(0) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        instead = "status" if model.inspecting else "tune"
        raise TuituneError(f"the app needs a terminal; use `ssh -t`, or `tuitune {instead}` without one")
    gc.disable()  # until the app has read its databases: nearly all that is made until then lasts
    sys.setswitchinterval(0.001)  # the thread that writes a frame should not wait while the next is drawn
    from tuitune.ui.app import TuituneApp

    app = TuituneApp(model, unicode=terminal_has_unicode())
    try:
        outcome = app.run()
    finally:
        model.close()
    if isinstance(outcome, TuituneError):
        raise outcome
    if outcome and os.isatty(2):
        print(printable(outcome), file=sys.stderr)
    return Exit.ERROR if app.return_code else Exit.DONE


def model_for(arguments: Namespace) -> Model:
    """Refuses what is wrong with the arguments before the terminal is taken."""
    folder = database_folder(arguments.db)
    if arguments.command == "inspect":
        file = Path(arguments.file).absolute() if arguments.file else None
        return Model(folder, Selection(), inspecting=True, file=file)
    selection = selection_of(arguments)
    _check_writable(folder)
    return Model(folder, selection, arguments.device)


def _check_writable(folder: Path) -> None:
    """Without making the folder: merely opening the app changes nothing."""
    try:
        ensure_writable(next(place for place in (folder, *folder.parents) if os.path.lexists(place)))
    except TuituneError:
        ensure_writable(folder)  # fails likewise, and names the folder that was asked for
