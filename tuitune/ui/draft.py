"""The plan as it is being edited: its fields, and the request that they come to."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any, NamedTuple

from tuitune.display import values
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.tunable import LIBRARIES, library
from tuitune.engine.planning.plan import EFFORTS, Request, Selection, unfinished
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import format_shape
from tuitune.kernels.model.routines import ROUTINES


class Field(NamedTuple):
    """Has either options or a parser."""

    name: str  # in Selection
    label: str
    hint: str
    options: tuple[tuple[str, str], ...] = ()  # values and their labels
    parse: Callable[[str], Any] | None = None
    blank: str = ""  # what it means to leave it empty

    @property
    def takes_one(self) -> bool:
        return self.name in ("effort", "library")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


FIELDS = (
    Field("routines", "Routines", "The BLAS routines to tune.", tuple((name, name) for name in ROUTINES)),
    Field(
        "precisions",
        "Precisions",
        "Each precision gets winners of its own.",
        tuple((letter, precision.name) for letter, precision in PRECISIONS.items()),
    ),
    Field(
        "effort",
        "Effort",
        "Sizes/variants: " + ", ".join(f"{name} {e.sizes}/{e.variants}" for name, e in EFFORTS.items()),
        tuple((name, name) for name in EFFORTS),
    ),
    Field(
        "sizes",
        "Sizes",
        "N, MxN or MxNxK, as in: 1024 512x256x64",
        parse=lambda text: tuple(map(values.size, _words(text))),
        blank="chosen to suit the device",
    ),
    Field(
        "forms",
        "Forms",
        "Sides, triangles and transposes, as in: NN NT LLN",
        parse=lambda text: tuple(_words(text.upper())),
        blank="all",
    ),
    Field(
        "variants",
        "Variants",
        "How many each case may try, the default included.",
        parse=lambda text: values.variants(text) if text else None,
        blank="as the effort says",
    ),
    Field(
        "budget",
        "Time budget",
        "Stop after this much work, keeping the best so far: 90s, 10m, 2h",
        parse=lambda text: values.budget(text) if text else None,
        blank="none",
    ),
    Field(
        "library",
        "Library",
        "tuitune's kernels serve Python programs; CLBlast's serve C and C++ too.",
        tuple((name, library(name).title) for name in LIBRARIES),
    ),
    Field(
        "options",
        "Options",
        "Stored kernels spare your programs the compiler.",
        (("store_kernels", "store kernels"), ("rebuild", "tune again what is done")),
    ),
)
_EVERYTHING = {"routines": tuple(ROUTINES), "precisions": tuple(PRECISIONS)}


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

    def is_on(self, field: Field, value: str) -> bool:
        if field.name == "options":
            return bool(getattr(self.selection, value))
        chosen = getattr(self.selection, field.name)
        return bool(value == chosen if field.takes_one else not chosen or value in chosen)

    def toggle(self, field: Field, value: str) -> None:
        if field.name == "options":
            self._change(**{value: not self.is_on(field, value)})
        elif field.name == "effort":
            self._change(effort=value, variants=None)
        elif field.name == "library":
            self._change(library=value)
        else:
            kept = tuple(one for one, _ in field.options if self.is_on(field, one) != (one == value))
            if not kept:
                raise UsageError(f"Keep at least one of the {field.label.lower()}.")
            self.choose(field, kept)

    def choose(self, field: Field, chosen: tuple[str, ...]) -> None:
        self._change(**{field.name: () if chosen == _EVERYTHING[field.name] else chosen})

    def blank(self, field: Field) -> str:
        from_file = self.selection.workload and field.name in ("sizes", "forms")
        return "all in the file" if from_file else field.blank

    def text(self, field: Field) -> str:
        value = getattr(self.selection, field.name)
        if not value:
            return ""
        if field.name == "budget":
            size, unit = next(pair for pair in ((3600, "h"), (60, "m"), (1, "s")) if value % pair[0] < 1)
            return f"{value / size:g}{unit}" if value >= size else f"{value:g}s"
        if field.name == "sizes":
            return " ".join(map(format_shape, value))
        return " ".join(value) if field.name == "forms" else str(value)

    def enter(self, field: Field, text: str) -> None:
        """Raises TuituneError, and changes nothing, if the text makes no sense."""
        assert field.parse
        try:
            change = {field.name: field.parse(text.strip())}
            if field.name == "forms":
                self.selection._replace(**change).groups()
        except (ArgumentTypeError, TuituneError) as error:
            raise UsageError(str(error).removeprefix("--")) from None
        self._change(**change)

    def _change(self, **changes: Any) -> None:
        changed = self.selection._replace(**changes)
        self.continuing &= _work(changed) == _work(self.selection)
        self.selection, self._edited = changed, True


def _work(selection: Selection) -> Selection:
    """Without the settings that leave the cases and their variants as they are."""
    return selection._replace(budget=None, store_kernels=False, shard=None)


def _describing(request: Request, preset: Selection) -> Selection:
    """The selection nearest to a request, for showing it and as a start for editing."""
    asked = (case for case in request.cases if not case.after)
    cases = [Case.of(problem, case.named) for case in asked for problem in case.problems if problem.is_real]
    routines = tuple(name for name in ROUTINES if any(case.routine == name for case in cases))
    forms = tuple(dict.fromkeys(case.form for case in cases))
    all_forms = {form for name in routines for form in ROUTINES[name].forms}
    shapes = (case.shape for case in cases if case.named)
    effort = next((name for name, e in EFFORTS.items() if e.variants == request.variants), None)
    return preset._replace(
        library=request.library if request.library in LIBRARIES else preset.library,
        routines=routines,
        precisions=tuple(dict.fromkeys(case.precision for case in cases)),
        forms=() if set(forms) == all_forms else forms,
        sizes=tuple(dict.fromkeys(shape[:1] if len(set(shape)) == 1 else shape for shape in shapes)),
        effort=effort or preset.effort,
        variants=None if effort else request.variants or None,
        store_kernels=request.store_kernels or preset.store_kernels,
    )
