"""A table of a spec's file. Whatever is asked of it has the right type, or the error names the key."""

import ast
import difflib
import keyword
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from tuitune.engine.libraries.own.expressions import ExpressionError, names_in, parse
from tuitune.engine.libraries.own.spec import SpecError, key_as_written

T = TypeVar("T")

MOST_ITEMS = 1024  # in a list or a table
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_WANTED = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
_WANTED |= {list: "a list in [ ]", dict: "a table in { }"}


class Table:
    def __init__(self, items: Mapping[str, Any], file: str, keys: dict[str, str], place: str = "") -> None:
        """`keys` says what the file calls ours, if it is in another format."""
        self.items, self.file, self.keys, self._place = items, file, keys, place

    def __contains__(self, key: str) -> bool:
        return key in self.items

    def place(self, key: str) -> str:
        return ".".join(filter(None, [self._place, key[:70]]))

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(self.file, key_as_written(self.place(key), self.keys), problem)

    def allow(self, known: Collection[str]) -> None:
        for key in self.items:
            if key not in known:
                raise self.error(key, f"this key is not supported here; {choice(key, known)}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Without a default, the key must be there."""
        if key in self.items:
            return self.typed(key, self.items[key], kind)
        if default is None:
            raise self.error(key, f"it is missing; add it, as {_WANTED[kind]}")
        return default

    def typed(self, key: str, value: Any, kind: type[T]) -> T:
        if type(value) is int and abs(value) >= 2**63:
            raise self.error(key, "the number is beyond 2**63; use a smaller one")
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
            raise self.error(key, f"it cannot be {_shown(value)}; write {_WANTED[kind]}")
        if isinstance(value, list | dict) and len(value) > MOST_ITEMS:
            raise self.error(key, f"it has over {MOST_ITEMS:,} items; use fewer")
        if isinstance(value, str) and not "".join(value.split()).isprintable():
            raise self.error(key, "it has a control character; remove that")
        return value

    def one_of(self, key: str, options: Collection[str], default: str | None = None) -> str:
        if (word := self.get(key, str, default)) not in options:
            raise self.error(key, f"{word!r:.40} is not supported; {choice(word, options)}")
        return word

    def table(self, key: str, required: bool = False) -> "Table":
        return Table(self.get(key, dict, None if required else {}), self.file, self.keys, self.place(key))

    def each(self, key: str) -> list[tuple[str, Any]]:
        """The items of a list, each with its key. A single item needs no list."""
        if not isinstance(self.items.get(key, []), list):
            return [(key, self.items[key])]
        return [(f"{key}[{index}]", item) for index, item in enumerate(self.get(key, list, []))]

    def tables(self, key: str) -> list["Table"]:
        return [
            Table(self.typed(its, item, dict), self.file, self.keys, self.place(its))
            for its, item in self.each(key)
        ]

    def texts(self, key: str) -> list[str]:
        return [self.typed(its, item, str) for its, item in self.each(key)]

    def identifier(self, key: str, name: str, for_expressions: bool = False) -> str:
        if not _IDENTIFIER.fullmatch(name) or (for_expressions and keyword.iskeyword(name)):
            raise self.error(key, f"{name!r:.40} cannot be a name; use up to 64 letters, digits and _")
        return name

    def text_of(self, key: str, value: Any) -> str:
        """A number is an expression too."""
        if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) <= 2**64):
            return repr(value)
        if not isinstance(value, str):
            raise self.error(key, f"it cannot be {_shown(value)}; write a number, or an expression in quotes")
        return " ".join(self.typed(key, value, str).split())

    def text(self, key: str) -> str:
        if key not in self.items:
            raise self.error(key, "it is missing; add a number, or an expression in quotes")
        return self.text_of(key, self.items[key])

    def expression(self, key: str, names: Collection[str], otherwise: str = "") -> str:
        """It may use those names. `otherwise` is a further remedy for one that is unknown."""
        return self.checked(key, self.text(key), names, otherwise)

    def expressions(self, key: str, names: Collection[str], otherwise: str = "") -> tuple[str, ...]:
        texts = {
            its: self.checked(its, self.text_of(its, item), names, otherwise) for its, item in self.each(key)
        }
        for its, text in texts.items():
            if isinstance(parse(text), ast.Tuple | ast.List):  # which as a constraint would always be true
                raise self.error(its, 'it is several expressions in one; list them, as in ["a", "b"]')
        return tuple(texts.values())

    def checked(self, key: str, text: str, names: Collection[str], otherwise: str = "") -> str:
        try:
            unknown = sorted(names_in(text) - set(names))
        except ExpressionError as error:
            raise self.error(key, str(error)) from None
        if unknown:
            advice = choice(unknown[0], names) if names else "use numbers"
            advice += f", or {otherwise}" * bool(otherwise and not advice.endswith("?"))
            raise self.error(key, f"{unknown[0]:.40} has no value here; {advice}")
        return text


def choice(word: str, known: Iterable[str]) -> str:
    by_lower = {one.lower(): one for one in known}
    close = difflib.get_close_matches(word[:70].lower(), by_lower, n=1, cutoff=0.75)
    return (
        f"did you mean {by_lower[close[0]]}?" if close else f"choose from {', '.join(by_lower.values()):.300}"
    )


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return _WANTED[list if isinstance(value, list) else dict].partition(" in")[0]
    return "so large a number" if isinstance(value, int) and abs(value) > 2**64 else f"{value!r:.40}"
