"""The user's text files: reading them, putting includes in place, and finding a kernel's signature."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

MOST_BYTES = 2**22  # of a source with its includes
_MOST_INCLUDES = 500
_MOST_DEPTH = 40
_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|//.*"
_STRING = r'"(?:\\.|[^"\\\n])*"?'
_INCLUDE = r'include[ \t]*["<](?P<file>[^">\n]+)[">]'
_BRANCH = r"(?P<branch>else|endif|elif)\b(?:[^\n/\\]|/\*[^\n*]*\*/|/(?!\*))*$"
_DIRECTIVE = re.compile(rf"^[ \t]*#[ \t]*(?:{_INCLUDE}|{_BRANCH})|{_COMMENT}|{_STRING}", re.MULTILINE)
_LINE = re.compile(r'#line (\d{1,9}) "(.*)"')
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """Raises ValueError with the cause and the remedy."""
    try:
        if not path.is_file():
            raise ValueError(
                f"{path!s:.300} is {'not a plain file' if path.exists() else 'missing'}; check the path"
            )
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise ValueError(
            f"cannot read {path!s:.300}: {error.strerror}; check the path and its permissions"
        ) from None
    if len(data) > most_bytes:
        raise ValueError(f"{path} is over the limit of {most_bytes >> 10:,} KiB; name a smaller file")
    return as_on_unix(data.decode(json.detect_encoding(data), errors="replace"))


def as_on_unix(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\N{BYTE ORDER MARK}"))


class Flattener:
    """Makes one text of a source and its includes, so that a run is not touched by later edits, and no
    driver's cache can miss one. Directives keep the user's own files and lines in the compiler's log."""

    def __init__(self, home: Path, folders: Sequence[Path]) -> None:
        self._home, self._folders = home, folders
        self.files: list[Path] = []
        self._characters = 0

    def flatten(self, path: Path, text: str | None = None, within: tuple[Path, ...] = ()) -> str:
        """Raises ValueError with the cause and the remedy."""
        if text is None:
            text = read_text(path)
            self.files.append(path)
        self._characters += len(text)
        if self._characters > MOST_BYTES or len(self.files) > _MOST_INCLUDES or len(within) > _MOST_DEPTH:
            limits = f"{MOST_BYTES >> 20} MiB, {_MOST_INCLUDES} files or {_MOST_DEPTH} levels"
            raise ValueError(f"with its includes it is over {limits}; include less")
        name = re.sub(r'["\\\n]', "_", os.path.relpath(path, self._home))
        body = f'#line 1 "{name}"\n' + "".join(self._pieces(path, name, text, (*within, path.resolve())))
        if not _ONCE.search(text):
            return body
        guard = "TUITUNE_ONCE_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        return f"#ifndef {guard}\n#define {guard}\n{_ONCE.sub('', body)}\n#endif"

    def _pieces(self, path: Path, name: str, text: str, within: tuple[Path, ...]) -> Iterator[str]:
        done, line = 0, 1
        for match in _DIRECTIVE.finditer(text):
            folders = (path.parent, *self._folders) if match["file"] else ()
            # One that is not found may be in a branch that is off. The compiler will know.
            if found := next(filter(os.path.isfile, (folder / match["file"] for folder in folders)), None):
                inner = "" if found.resolve() in within else self.flatten(found, within=within)
            elif match["branch"] and done:  # the compiler has not seen the #line of a branch that is off
                inner = match[0]
            else:
                continue
            line += text.count("\n", done, match.start())
            yield f'{text[done : match.start()]}{inner}\n#line {line} "{name}"\n'
            done = match.end()
        yield text[done:]


def place_of(line: int, source: str) -> str:
    """The user's file and line, for a compiler that counts the lines of the whole text."""
    for distance, text in enumerate(reversed(source.split("\n")[: max(0, line - 1)])):
        if directive := _LINE.fullmatch(text):
            return f"{directive[2]}:{int(directive[1]) + distance}"
    return f"<macros>:{line}"


def with_includes(path: Path, text: str | None = None) -> str:
    """For a first look. Whatever is amiss is reported when the spec is read, and then has its key."""
    try:
        return Flattener(path.parent, []).flatten(path, text)
    except ValueError:
        return ""


def without_comments(source: str) -> str:
    return re.sub(rf"{_COMMENT}|{_STRING}", " ", source)


def fixed_macros(code: str) -> set[str]:
    """Those that it defines outside any #if, whatever was defined before it."""
    fixed, depth = set(), 0
    for directive, name in re.findall(r"^[ \t]*#[ \t]*(if|endif|define)\w*[ \t]*(\w*)", code, re.MULTILINE):
        depth += (directive == "if") - (directive == "endif")
        if directive == "define" and not depth:
            fixed.add(name)
    return fixed - set(re.findall(r"#[ \t]*undef[ \t]+(\w+)", code))


def kernel_names(code: str) -> list[str]:
    return re.findall(r"kernel\b[^;{]{0,200}?\bvoid\s+(\w+)\s*\(", code)


def signature(code: str, kernel: str) -> list[str] | None:
    """The declaration of each argument. None where macros or branches leave any doubt."""
    found = re.findall(rf"\bvoid\s+{kernel}\s*\(([^{{;]{{0,4000}}?)\)\s*\{{", code)
    if len(found) != 1 or re.search(r"[#()\[]", found[0]):
        return None
    declarations = [" ".join(one.replace("*", " * ").split()) for one in found[0].split(",")]
    macros = set(re.findall(r"#\s*define\s+(\w+)", code))
    is_plain = all(" " in one and not macros.intersection(one.split()) for one in declarations)
    return declarations if is_plain else None
