"""The plan as it is being edited: its fields, and the request that they come to."""

from argparse import ArgumentTypeError
from dataclasses import replace
from typing import Any

from tuitune.display import values
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.registry import (
    LIBRARIES,
    library,
)
from tuitune.engine.libraries.scope import Field
from tuitune.engine.planning.plan import EFFORTS, Request, Selection, unfinished
from tuitune.engine.store.database import Database
from tuitune.kernels.model.device import Device


def _show_budget(seconds: float) -> str:
    size, unit = next(pair for pair in ((3600, "h"), (60, "m"), (1, "s")) if seconds % pair[0] < 1)
    return f"{seconds / size:g}{unit}" if seconds >= size else f"{seconds:g}s"


_EFFORT = Field(
    "effort",
    "Effort",
    "Sizes/variants: " + ", ".join(f"{name} {e.sizes}/{e.variants}" for name, e in EFFORTS.items()),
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
    "tuitune's kernels serve Python programs; CLBlast's serve C and C++ too.",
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

    def offer_to_continue(self, database: Database) -> None:
        """Unless the user has asked for something else, a run that was cut short goes on."""
        if self._edited or _work(self._preset) != Selection():
            return
        cut_short = database.started and not database.run_progress().complete
        request = unfinished(database) if cut_short else None
        self.continuing = bool(request)
        self.selection = _describing(request, self._preset) if request else self._preset

    def start_over(self) -> None:
        self.selection, self.continuing, self._edited = self._preset, False, True

    def request(self, device: Device, database: Database) -> Request:
        """Raises TuituneError if the device cannot do it."""
        if self.continuing and (request := unfinished(database)):
            return request._replace(budget=self.selection.budget, store_kernels=self.selection.store_kernels)
        return self.selection.request(device)

    @property
    def fields(self) -> list[Field]:
        own = self.selection.scope.fields
        ticked, typed = [one for one in own if one.options], [one for one in own if not one.options]
        return [*ticked, _EFFORT, *typed, _VARIANTS, _BUDGET, _LIBRARY, _OPTIONS]

    def is_of_scope(self, field: Field) -> bool:
        return field in self.selection.scope.fields

    def is_on(self, field: Field, value: str) -> bool:
        if field is _OPTIONS:
            return bool(getattr(self.selection, value))
        chosen = self._value(field)
        return bool(value == chosen if takes_one(field) else not chosen or value in chosen)

    def toggle(self, field: Field, value: str) -> None:
        if field is _OPTIONS:
            self._change(**{value: not self.is_on(field, value)})
        elif field is _EFFORT:
            self._change(effort=value, variants=None)
        elif field is _LIBRARY:
            scope, whole = self.selection.scope, library(value).whole_scope
            self._change(library=value, scope=scope if type(scope) is type(whole) else whole)
        else:
            kept = tuple(one for one, _ in field.options if self.is_on(field, one) != (one == value))
            if not kept:
                raise UsageError(f"Keep at least one of the {field.label.lower()}.")
            self.choose(field, kept)

    def choose(self, field: Field, chosen: tuple[str, ...]) -> None:
        some: Any = () if len(chosen) == len(field.options) else chosen
        self._change(scope=replace(self.selection.scope, **{field.name: some}))

    def blank(self, field: Field) -> str:
        return "all in the file" if self.selection.scope.file and self.is_of_scope(field) else field.blank

    def text(self, field: Field) -> str:
        return field.show(value) if (value := self._value(field)) else ""

    def enter(self, field: Field, text: str) -> None:
        """Raises TuituneError, and changes nothing, if the text makes no sense."""
        assert field.parse
        try:
            change = {field.name: field.parse(text.strip())}
            if self.is_of_scope(field):
                change = {"scope": replace(self.selection.scope, **change)}
                change["scope"].check(field.name)
        except (ArgumentTypeError, TuituneError, ValueError) as error:
            raise UsageError(str(error).removeprefix("--")) from None
        self._change(**change)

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
