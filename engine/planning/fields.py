"""The fields of a scope on the plan's screen, with those that need a reader from this package."""

import os
from pathlib import Path

from tuitune.engine.libraries.blas.scope import BlasScope, Workload
from tuitune.engine.libraries.scope import Field, Scope


def fields_of(scope: Scope) -> list[Field]:
    return [*scope.fields, _shapes_file(scope)] if isinstance(scope, BlasScope) else list(scope.fields)


def _shapes_file(scope: BlasScope) -> Field:
    def read(text: str) -> Workload | None:
        from tuitune.engine.planning.shapes.reading import read_shapes  # the readers are slow to import

        path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
        return read_shapes(path, scope.routines, scope.precisions) if text else None

    return Field(
        "workload",
        "Shapes file",
        "A table or a log of your program's calls; the other fields filter it.",
        parse=read,
        show=lambda workload: str(workload.path),
        blank="none",
        endings=("",),
    )
