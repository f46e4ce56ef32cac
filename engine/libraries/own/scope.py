"""Which of the user's own kernels is asked for, and at what sizes."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from tuitune.engine import codec
from tuitune.engine.errors import UsageError
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.spec import Size, Spec, size_of
from tuitune.engine.libraries.scope import Field, Scope
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_shape, parse_size


@dataclass(frozen=True)
class KernelScope(Scope):
    path: Path | None = None
    sizes: tuple[tuple[int, ...], ...] = ()  # in place of the spec's, in the order of its names
    given: Spec | None = field(default=None, compare=False)  # by a program, in place of a file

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
    def spec(self) -> Spec:
        """As its files are now. Raises UsageError."""
        if self.path:
            return shelf.read(self.path)
        if not self.given:
            raise UsageError("no spec is named; give the file that describes your kernel")
        return self.given

    def chosen_sizes(self, spec: Spec) -> list[Size]:
        given = [size_of(spec.circumstances.label, spec.size_names, numbers) for numbers in self.sizes]
        return given or list(spec.circumstances.sizes)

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
