"""One call, as the cells of a row or the arguments in a log."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple, TypeVar

from tuitune.engine.planning.shapes import words
from tuitune.engine.planning.shapes.columns import OPTION_ROLES, Role
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import MAX_SIZE, Problem
from tuitune.kernels.model.routines import LETTERS, ROUTINES, Option, Routine, Shape

Value = TypeVar("Value")

_BATCHED = re.compile("_?(strided_?)?batch(ed)?(_?strided)?")  # in a function's name


class Skip(Enum):
    """Why a call of a log is left out."""

    ROUTINE = "of other routines"
    PRECISION = "in other precisions"
    BATCHED = "batched in other ways"
    EMPTY = "with a size of 0"
    AMBIGUOUS = "of an unnamed routine"
    UNREADABLE = "unreadable"


class Unsupported(ValueError):
    """The call is real, but not one that can be tuned."""

    def __init__(self, message: str, why: Skip, example: str = "") -> None:
        super().__init__(message)
        self.why, self.example = why, example[:40]


class Cell(NamedTuple):
    role: Role
    column: str
    text: str

    def __str__(self) -> str:
        return f"{self.column} is {self.text[:40]!r}"


def routine_named(function: str) -> tuple[Routine, str] | None:
    """With the letter of the precision, if the name has one, as `sgemm_batched` does."""
    name = _BATCHED.sub("", function.lower())
    if name in ROUTINES:
        return ROUTINES[name], ""
    return (ROUTINES[name[1:]], name[0]) if name[:1] in PRECISIONS and name[1:] in ROUTINES else None


class Entry:
    """Its methods raise ValueError with the cause and the remedy. Cells of one role must agree."""

    def __init__(self, cells: Iterable[Cell], delimiter: str = ",") -> None:
        self._delimiter = delimiter
        self._cells: dict[Role, list[Cell]] = {}
        for cell in cells:
            if not words.is_blank(cell.text):
                self._cells.setdefault(cell.role, []).append(cell)

    def __getitem__(self, role: Role) -> list[Cell]:
        return self._cells.get(role, [])

    def problem(self) -> Problem:
        """In the entry's own layout."""
        routine, prefix = self._routine()
        batch, precision = self._batch(routine), self._precision(routine, prefix)
        return Problem(routine.name, precision, self._form(routine), self._shape(routine), batch)

    def layout(self) -> str | None:
        layouts = {}
        for cell in self[Role.LAYOUT]:
            if not (layout := words.LAYOUT_WORDS.get(words.word(cell.text))):
                raise ValueError(f"{cell}; write row or column")
            layouts[layout] = str(cell)
        return _agreed(layouts)

    def number(self, cell: Cell, most: int, least: int = 1) -> int:
        try:
            value = words.number(cell.text, self._delimiter)
        except ValueError as error:
            raise ValueError(f"{cell}, {error}") from None
        if value is not None and least <= value <= most and value == int(value):
            return int(value)
        message = f"{cell}; use a whole number from 1 to {most:,}"
        raise Unsupported(message, Skip.EMPTY) if value == 0 else ValueError(message)

    def _routine(self) -> tuple[Routine, str]:
        if not self[Role.ROUTINE]:
            raise ValueError(f"the routine is missing; choose from {', '.join(ROUTINES)}")
        name = (text := self[Role.ROUTINE][0].text).lower()
        if found := routine_named(name):
            return found
        message = f"there is no routine {text[:40]!r} to tune; choose from {', '.join(ROUTINES)}"
        is_other_precision = re.fullmatch(r"gemm_(b?f|[sue])\d\w*", name)
        raise Unsupported(message, Skip.PRECISION if is_other_precision else Skip.ROUTINE, name)

    def _batch(self, routine: Routine) -> int:
        counts, claims = {}, [cell for cell in self[Role.ROUTINE] if _BATCHED.search(cell.text.lower())]
        for cell in self[Role.BATCH]:
            word = words.word(cell.text)
            if word == "1" or word not in words.TRUTHS:
                counts[self.number(cell, MAX_SIZE)] = str(cell)
            elif words.TRUTHS[word]:
                claims.append(cell)
        if claims and not counts:
            raise Unsupported(
                f"{claims[0]}; give the count of products in a column called batch", Skip.BATCHED
            )
        if (batch := _agreed(counts) or 1) > 1 and not routine.takes_stacks:
            raise Unsupported(
                f"{counts[batch]}, and {routine.name} takes no stacks; remove the row, "
                "or the column if each row is one call",
                Skip.BATCHED,
            )
        return batch

    def _precision(self, routine: Routine, prefix: str) -> str:
        letters = {prefix: prefix + routine.name} if prefix else {}
        for cell in self[Role.PRECISION] + self[Role.SUMS]:
            if not (letter := words.PRECISION_WORDS.get(words.word(cell.text))):
                where = "" if cell.column == Role.PRECISION else f", as the column {cell.column} has it"
                message = (
                    f"there is no precision {cell.text[:40]!r}{where}; choose from {', '.join(PRECISIONS)}"
                )
                raise Unsupported(message, Skip.PRECISION, cell.text)
            sums = [PRECISIONS[one].accumulator.letter for one in letters]
            if not (cell.role is Role.SUMS and letter in sums):
                letters.setdefault(letter, f"the {cell.column} {cell.text[:40]!r}")
        if len(letters) > 1:
            raise Unsupported(
                "{} contradicts {}; keep one".format(*letters.values()), Skip.PRECISION, "mixed"
            )
        name, choices = routine.name, ", ".join(routine.precisions)
        if not letters:
            raise ValueError(
                f"{name} has no precision; give one of {choices}, or write it as in {choices[0]}{name}"
            )
        if (letter := next(iter(letters))) not in routine.precisions:
            message = f"{name} does not exist in {PRECISIONS[letter].name}; choose from {choices}"
            raise Unsupported(message, Skip.PRECISION, letter + name)
        return letter

    def _form(self, routine: Routine) -> str:
        said: dict[Option, dict[str, str]] = {option: {} for option in routine.options}
        has_two = Option.TRANS_B in said and not self[Role.TRANSB]
        for cell in self[Role.FORM] + self[Role.TRANS] * has_two:
            # A conjugate transpose walks memory as a transpose does.
            form = re.sub(r"[ ,/_-]", "", cell.text.upper()).replace("C", "T")
            if form and form not in routine.forms:
                choices = ", ".join(routine.forms)
                raise ValueError(f"{routine.name} has no form {cell.text[:40]!r}; choose from {choices}")
            for option, letter in zip(routine.options, form, strict=False):
                said[option][letter] = str(cell)
        for option, letters in said.items():
            others = self[Role.TRANS] if option is Option.TRANS_A and not has_two else []
            for cell in self[OPTION_ROLES[option]] + others:
                if not (letter := _letter(option, cell.text)):
                    raise ValueError(f"{cell}; write {' or '.join(LETTERS[option])}")
                letters[letter] = str(cell)
            if not letters:
                self._refuse_unclear(option)
        return "".join(_agreed(letters) or LETTERS[option][0] for option, letters in said.items())

    def _refuse_unclear(self, option: Option) -> None:
        """Before an option is left at its first choice."""
        for cell in self[Role.UNCLEAR]:
            spellings = list(cell.text) if len(cell.text) == 2 else [cell.text]
            if any(_letter(option, text) == LETTERS[option][1] for text in spellings):
                raise ValueError(
                    f"{cell}, which may change the call; name the column form, {OPTION_ROLES[option]} "
                    "or whatever else it is, or note if it is only a label"
                )

    def _shape(self, routine: Routine) -> Shape:
        needed = ", ".join(routine.dimensions)
        cells = {letter: cell for letter in "mnk" for cell in self[Role(letter)]}
        for letter in routine.dimensions:
            if letter not in cells:
                raise ValueError(f"{letter} is missing; {routine.name} needs {needed}")
        sizes = {letter: self.number(cells[letter], MAX_SIZE) for letter in routine.dimensions}
        for letter, cell in cells.items():
            # A size that the routine lacks may repeat one that it has. Any other means a misunderstanding.
            harmless = (0, 1, sizes["n"]) if letter == "m" else (0, 1, *sizes.values())
            if letter not in sizes and self.number(cell, MAX_SIZE, 0) not in harmless:
                raise ValueError(
                    f"{letter} is {cell.text}, but {routine.name} has only {needed}; leave {letter} empty"
                )
        return tuple(sizes.values())


def _letter(option: Option, text: str) -> str:
    word = words.word(text)
    if word in words.TRUTHS and LETTERS[option] == "NT":
        return "NT"[words.TRUTHS[word]]
    return words.OPTION_WORDS[option].get(word, "")


def _agreed(sources: dict[Value, str]) -> Value | None:
    """The one value among those that cells give, each with the words for its cell."""
    if len(sources) > 1:
        raise ValueError("{}, but {}; keep one".format(*sources.values()))
    return next(iter(sources), None)
