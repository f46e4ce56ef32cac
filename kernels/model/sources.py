"""The OpenCL C files, and what is read off them."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*")', re.DOTALL)
_STRUCT = re.compile(r"typedef struct \{([^}]*)\} ?(\w+);")


@cache
def read_source(name: str) -> str:
    return (_ROOT / name).read_text(encoding="utf-8")


def read_all_sources() -> None:
    """For a process that lives long, so that an upgrade cannot give its old Python new kernels."""
    for path in _ROOT.rglob("*.cl"):
        read_source(path.relative_to(_ROOT).as_posix())


@cache
def code_of(name: str) -> str:
    """A file without its comments and layout. Each directive keeps a line of its own."""
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", read_source(name).replace("\\\n", " "))
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "".join(f"\n{line}\n" if line.startswith("#") else f"{line} " for line in lines if line)


@cache
def argument_names(kernel: str, files: tuple[str, ...]) -> tuple[str, ...]:
    """The longs in the struct that a kernel takes first, in order, named as in `a.offset`."""
    code = "".join(map(code_of, files))
    structs = {name: body for body, name in _STRUCT.findall(code)}

    def longs(struct: str, prefix: str) -> Iterator[str]:
        for declaration in filter(str.strip, structs[struct].split(";")):
            kind, *names = declaration.replace(",", " ").split()
            if kind != "long" and kind not in structs:
                raise ValueError(f"{struct} has a field of type {kind}, and a launch passes only longs")
            for name in names:
                yield from [prefix + name] if kind == "long" else longs(kind, f"{prefix}{name}.")

    if not (signature := re.search(rf"\bvoid {kernel}\( ?const (\w+) ", code)):
        raise ValueError(f"{', '.join(files)} have no kernel {kernel} that takes a struct first")
    return tuple(longs(signature[1], ""))
