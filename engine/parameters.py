"""A variant's text and its parameters, where a value may be a word as well as a number."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from tuitune.engine.errors import printable

Value = int | float | str

_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,18})|-?[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2,3})?")


def value_of(word: str) -> Value:
    """A number only if it is written as Python writes it, so that every value has one spelling."""
    if not (number := _NUMBER.fullmatch(word)):
        return word
    return int(word) if number[1] else float(word) if repr(float(word)) == word else word


def variant_of(family: str, parameters: Mapping[str, Value]) -> str:
    settings = (
        f"{name}={quote(value, safe='()*,+') if isinstance(value, str) else value}"
        for name, value in sorted(parameters.items())
    )
    return " ".join([family, *settings])


def parameters_of(variant: str) -> dict[str, Value]:
    """Of any text. Whether they make sense is for the variant's Tunable to say."""
    settings = (word.partition("=") for word in variant.split(" ")[1:])
    return {name: value_of(printable(unquote(word))) for name, _, word in settings}


def readable(variant: str) -> str:
    """For people: its words as the user wrote them."""
    return printable(unquote(variant))
