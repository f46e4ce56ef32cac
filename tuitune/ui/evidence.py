"""All that is known about one entry of the log."""

import re
from functools import cached_property
from typing import NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import Row, labelled, wrapped
from tuitune.display.logbook import Entry
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.parameters import readable
from tuitune.ui.log_lines import kind_text
from tuitune.ui.tracker import Tracker

_MOST_LOG_CHARACTERS = 30_000  # on screen; a reproducer gets them all
# Clang and its kin write `file:12:5`; AMD's old compiler `"file", line 12`.
_POSITION = re.compile(r":(\d{1,6}):\d+|, line (\d{1,6})")
_DIRECTIVE = re.compile(r'^#line (\d{1,6}) "(.*)"', re.MULTILINE)
_ERROR = re.compile(r"\berror\b")


class SourceLine(NamedTuple):
    number: int | None
    code: str
    is_marked: bool = False  # the compiler has found an error in it


class Evidence:
    def __init__(self, tracker: Tracker, entry: Entry) -> None:
        self.entry, self.device = entry, tracker.database.device
        self.state = tracker.database.cases.get(entry.case)
        self._tracker = tracker
        self._report: tuple[int, list[Text]] = 0, []

    @cached_property
    def log(self) -> str:
        try:
            return self._tracker.database.log_at(self.entry.offset)
        except TuituneError as error:
            return str(error)

    @cached_property
    def tunable(self) -> Tunable | None:
        """None unless the entry has a variant that can be run again."""
        standings, state = self._tracker.standings, self.state
        tunable = standings.tunable(state) if standings and state else None
        return tunable if tunable and state and tunable.accepts(state.case, self.entry.variant) else None

    @cached_property
    def programs(self) -> list[tuple[list[str], str]]:
        """Options and source. The program that the log names comes first."""
        if not (self.tunable and self.state):
            return []
        heading = self.log.partition("\n")[0]
        programs = self.tunable.sources(self.state.case, self.entry.variant)
        return sorted(programs, key=lambda program: not heading.endswith(" ".join(program[0])))

    @property
    def source_has_changed(self) -> bool:
        standings, state = self._tracker.standings, self.state
        return bool(standings and state and not standings.has_same_source(state, self.entry.variant))

    @cached_property
    def source(self) -> list[SourceLine]:
        """Of the first program, numbered as the compiler numbers it."""
        is_true = self.entry.kind == "build" and not self.source_has_changed
        errors = [line for line in self.log.splitlines() if _ERROR.search(line)] if is_true else []
        positions = [
            (line, int(found[1] or found[2])) for line in errors if (found := _POSITION.search(line))
        ]
        text = self.programs[0][1] if self.programs else ""
        # What stands before the first directive is ours, and in none of the user's files.
        file, number, lines = "", None if _DIRECTIVE.search(text) else 1, []
        for code in text.splitlines():
            if directive := _DIRECTIVE.match(code):
                number, file = int(directive[1]), directive[2]
                lines.append(SourceLine(None, code))
            else:
                lines.append(
                    SourceLine(number, code, any(at == number and file in line for line, at in positions))
                )
                number = number and number + 1
        return lines

    def report(self, width: int) -> list[Text]:
        if self._report[0] != width:
            log = Text(formatting.compiler_log(self.log[:_MOST_LOG_CHARACTERS].strip()))
            log.highlight_regex(_ERROR, "bold red")
            log.highlight_regex(r"\bwarning\b", "yellow")
            below = [Text(), *wrapped(log, width)] if log else []
            self._report = width, labelled(self._facts(), width) + below
        return self._report[1]

    def _facts(self) -> list[Row]:
        entry = self.entry
        when = (f"  {formatting.moment(entry.at)}", "dim")
        rows: list[Row] = [("Cause", Text.assemble(kind_text(entry.kind), ": ", (entry.cause, "bold")))]
        rows.append(("Case", Text.assemble(entry.case, when)) if entry.case else ("When", when[0].strip()))
        if entry.variant:
            rows.append(("Variant", readable(entry.variant)))
        if entry.variant and self.source_has_changed:
            rows.append(("Source", Text("has changed since, so its lines may not match", "yellow")))
        return rows
