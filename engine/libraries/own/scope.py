"""Which of the user's own kernels is asked for, and at what sizes."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tuitune.engine import codec
from tuitune.engine.errors import UsageError
from tuitune.engine.libraries.scope import Field, Scope
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_shape, parse_size

if TYPE_CHECKING:
    from tuitune.engine.libraries.own.spec import Size, Spec


@dataclass(frozen=True)
class KernelScope(Scope):
    path: Path | None = None
    sizes: tuple[tuple[int, ...], ...] = ()  # in place of the spec's, in the order of its names

    fields = (
        Field(
            "path",
            "Spec",
            "A TOML or T1 file that describes your kernel.",
            parse=lambda text: Path(os.path.expanduser(text)) if text else None,  # noqa: PTH111
            blank="name a file",
            endings=(".toml", ".json"),
        ),
        Field(
            "sizes",
            "Sizes",
            "The spec's sizes in their order, as in: 1024 2048x512",
            parse=lambda text: tuple(map(parse_size, text.replace(",", " ").split())),
            show=lambda sizes: " ".join(map(format_shape, sizes)),
            blank="those of the spec",
        ),
    )

    @property
    def file(self) -> Path | None:
        return self.path

    @property
    def spec(self) -> "Spec":
        """As its files are now. Raises UsageError."""
        from tuitune.engine.libraries.own import shelf

        first = self._first_reading
        now = shelf.as_now(first)
        return (
            first
            if (now.digest, now.circumstances.sizes) == (first.digest, first.circumstances.sizes)
            else now
        )

    @cached_property
    def _first_reading(self) -> "Spec":
        from tuitune.engine.libraries.own.reading import read_spec  # the app starts sooner without it

        if not self.path:
            raise UsageError("no spec is named; give the file that describes your kernel, as --kernel SPEC")
        return read_spec(self.path)

    def chosen_sizes(self, spec: "Spec") -> list["Size"]:
        return [size_of(spec, numbers) for numbers in self.sizes] or list(spec.circumstances.sizes)

    def check(self, field: str | None = None) -> None:
        if field is None or self.path:
            spec = self.spec
            if field != "path":
                self.chosen_sizes(spec)

    def notes(self, device: Device) -> list[str]:
        return list(self.spec.circumstances.notes) if self.path else []

    def facts(self, device: Device) -> list[tuple[str, str]]:
        from tuitune.engine.libraries.own.planning import space_of

        spec = self.spec
        space = space_of(spec, self.chosen_sizes(spec)[0], device)
        default = " ".join(f"{name}={value}" for name, value in space.default().items())
        valid = f"{space.count:,}" if space.count else f"over {len(space.sample):,}"
        combinations = math.prod(map(len, spec.parameters.values()))
        return [
            ("Kernel", spec.kernel),
            ("Space", f"{valid} of {combinations:,} combinations are valid"),
            ("Default", default),
            ("Checked", spec.checked),
        ]

    @property
    def enclosure(self) -> bytes:
        return codec.pack(codec.to_plain(self.spec))


def size_of(spec: "Spec", numbers: tuple[int, ...]) -> "Size":
    """One number stands for all."""
    names = spec.size_names
    if not names:
        raise spec.error("sizes", "there are none, so no other size can be chosen; leave the size out")
    if len(numbers) not in (1, len(names)):
        raise spec.error("sizes", f"{format_shape(numbers)} does not fit them; write {'x'.join(names)}")
    return dict(zip(names, numbers * len(names), strict=False))
