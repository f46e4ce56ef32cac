"""The plan as it is being edited: its fields, and the request that they come to."""

from argparse import ArgumentTypeError
from dataclasses import replace
from typing import Any

from tuitune.display import values
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.registry import LIBRARIES, library
from tuitune.engine.libraries.scope import Field, Scope
from tuitune.engine.planning.fields import fields_of
from tuitune.engine.planning.plan import EFFORTS, Request, Selection, unfinished
from tuitune.engine.store.database import Database


def _show_budget(seconds: float) -> str:
    size, unit = next(pair for pair in ((3600, "h"), (60, "m"), (1, "s")) if seconds % pair[0] < 1)
    return f"{seconds / size:g}{unit}" if seconds >= size else f"{seconds:g}s"


_EFFORT = Field(
    "effort",
    "Effort",
    "How many shapes and variants to try. The totals are below.",
    tuple((name, name) for name in EFFORTS),
)
_VARIANTS = Field(
    "variants",
    "Variants",
    "How many each case may try, the default included.",
    parse=lambda text: values.variants(text) if text else None,
    blank="as the effort says",
)
_BUDGET = Field(
    "budget",
    "Time budget",
    "Stop after this much work, keeping the best so far: 90s, 10m, 2h",
    parse=lambda text: values.budget(text) if text else None,
    show=_show_budget,
    blank="none",
)
_LIBRARY = Field(
    "library",
    "Library",
    "Whose kernels to tune: ours, the installed CLBlast's, or your own.",
    tuple((name, library(name).title) for name in LIBRARIES),
)
_OPTIONS = Field(
    "options",
    "Options",
    "Stored kernels spare your programs the compiler.",
    (("store_kernels", "store kernels"), ("rebuild", "tune again what is done")),
)


def takes_one(field: Field) -> bool:
    return field in (_EFFORT, _LIBRARY)


class Draft:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.continuing = False  # the request is that of a run that was cut short
        self._preset, self._edited = selection, False
        self._scopes: dict[type[Scope], Scope] = {}  # as they were when another library was chosen

    def offer_to_continue(self, database: Database | None) -> None:
        """Unless the user has asked for something else, a run that was cut short goes on."""
        if self._edited or _work(self._preset) != Selection():
            return
        cut_short = database and database.started and not database.run_progress().complete
        request = unfinished(database) if database and cut_short else None
        self.continuing = bool(request)
        self.selection = _describing(request, self._preset) if request else self._preset

    def start_over(self) -> None:
        self.selection, self.continuing, self._edited = self._preset, False, True

    def continuation(self, database: Database) -> Request | None:
        if not self.continuing or not (request := unfinished(database)):
            return None
        return request._replace(budget=self.selection.budget, store_kernels=self.selection.store_kernels)

    @property
    def fields(self) -> list[Field]:
        own = fields_of(self.selection.scope)
        ticked, typed = [one for one in own if one.options], [one for one in own if not one.options]
        return [_LIBRARY, *ticked, *typed, _EFFORT, _VARIANTS, _BUDGET, _OPTIONS]

    def is_of_scope(self, field: Field) -> bool:
        return field not in (_LIBRARY, _EFFORT, _VARIANTS, _BUDGET, _OPTIONS)

    def is_on(self, field: Field, value: str) -> bool:
        if field is _OPTIONS:
            return bool(getattr(self.selection, value))
        chosen = self._value(field)
        return bool(value == chosen if takes_one(field) else value in (chosen or self._usual(field)))

    def toggle(self, field: Field, value: str) -> None:
        if field is _OPTIONS:
            self._change(**{value: not self.is_on(field, value)})
        elif field is _EFFORT:
            self._change(effort=value, variants=None)
        elif field is _LIBRARY:
            scope, whole = self.selection.scope, library(value).whole_scope
            self._scopes[type(scope)] = scope
            self._change(library=value, scope=self._scopes.get(type(whole), whole))
        else:
            kept = tuple(one for one, _ in field.options if self.is_on(field, one) != (one == value))
            if not kept:
                raise UsageError(f"Keep at least one of the {field.label.lower()}.")
            self.choose(field, kept)

    def choose(self, field: Field, chosen: tuple[str, ...]) -> None:
        self.put(field, () if set(chosen) == set(self._usual(field)) else chosen)

    def blank(self, field: Field) -> str:
        is_filter = self.is_of_scope(field) and not field.endings and self.selection.scope.file
        return "all in the file" if is_filter else field.blank

    def text(self, field: Field) -> str:
        return field.show(value) if (value := self._value(field)) else ""

    def parse(self, field: Field, text: str) -> Any:
        """The value for `put`. It may read files, and changes nothing. Raises UsageError."""
        assert field.parse
        try:
            value = field.parse(text.strip())
            if self.is_of_scope(field):
                replace(self.selection.scope, **{field.name: value}).check(field.name)
        except (ArgumentTypeError, TuituneError, ValueError) as error:
            raise UsageError(str(error).removeprefix("--")) from None
        return value

    def put(self, field: Field, value: Any) -> None:
        change = {field.name: value}
        self._change(
            **{"scope": replace(self.selection.scope, **change)} if self.is_of_scope(field) else change
        )

    def _usual(self, field: Field) -> tuple[str, ...]:
        """What no choice stands for. With a file, that is all that it holds."""
        everything = tuple(value for value, _ in field.options)
        return everything if self.selection.scope.file else field.usual or everything

    def _value(self, field: Field) -> Any:
        return getattr(self.selection.scope if self.is_of_scope(field) else self.selection, field.name)

    def _change(self, **changes: Any) -> None:
        changed = self.selection._replace(**changes)
        self.continuing &= _work(changed) == _work(self.selection)
        self.selection, self._edited = changed, True


def _work(selection: Selection) -> Selection:
    """Without the settings that leave the cases and their variants as they are."""
    return selection._replace(budget=None, store_kernels=False, shard=None)


def _describing(request: Request, preset: Selection) -> Selection:
    """The selection nearest to a request, for showing it and as a start for editing."""
    effort = next((name for name, e in EFFORTS.items() if e.variants == request.variants), None)
    return preset._replace(
        library=request.library,
        scope=library(request.library).scope_of(request.cases),
        effort=effort or preset.effort,
        variants=None if effort else request.variants or None,
        store_kernels=request.store_kernels or preset.store_kernels,
    )
