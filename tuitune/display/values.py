"""The values that flags take."""

import os
import re
from argparse import ArgumentTypeError
from pathlib import Path

from tuitune.kernels.model.problem import parse_batch, parse_size

_MOST_VARIANTS = 1_000_000
_UNITS = {"s": 1, "m": 60, "h": 3600}


def size(text: str) -> tuple[int, ...]:
    try:
        return parse_size(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def batch(text: str) -> int:
    try:
        return parse_batch(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def variants(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,7}", text.strip()) or not 0 < int(text) <= _MOST_VARIANTS:
        raise ArgumentTypeError(
            f"{text!r} is no count of variants; use a whole number from 1 to {_MOST_VARIANTS}"
        )
    return int(text)


def budget(text: str) -> float:
    """Seconds, from 90, 90s, 10m, 2h or 1h30m."""
    compact, term = text.lower().replace(" ", ""), r"([0-9]{1,9}(?:\.[0-9]+)?)([smh]|$)"
    terms = re.findall(term, compact) if re.fullmatch(f"(?:{term})+", compact) else []
    seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in terms)
    if not seconds or (len(terms) > 1 and not terms[-1][1]):
        raise ArgumentTypeError(f"{text!r} is not a length of time; write it as 90s, 10m or 2h")
    return seconds


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not a shard; write I/N with I from 0 to N-1, as in 0/4")
    return int(match[1]), int(match[2])


def folder(text: str) -> str:
    if not text:
        raise ArgumentTypeError("the name is empty; name a folder")
    return text


def file(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the name is empty; name a file")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
