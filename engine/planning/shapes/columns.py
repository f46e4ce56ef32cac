"""What a table's columns say about a call: by their names, or else by what they hold."""

import re
from collections.abc import Collection
from enum import StrEnum, auto

from tuitune.engine.planning.shapes.words import LAYOUT_WORDS, OPTION_WORDS, PRECISION_WORDS, TRUTHS, word
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES, Option

COLUMNS = ("routine", "precision", "m", "n", "k", "form", "calls")


class Role(StrEnum):
    ROUTINE = auto()
    PRECISION = auto()
    SUMS = auto()  # the precision of the sums, which may be wider
    M = auto()
    N = auto()
    K = auto()
    FORM = auto()
    CALLS = auto()
    SIDE = auto()
    UPLO = auto()
    TRANSA = auto()
    TRANSB = auto()
    TRANS = auto()  # of the routine's only transpose, or a whole form
    LAYOUT = auto()
    BATCH = auto()
    LDA = auto()
    LDB = auto()
    LDC = auto()
    COUNT = auto()  # the calls, by another name
    UNCLEAR = auto()  # it holds an option's letters, and its name does not say which


OPTION_ROLES = {
    Option.SIDE: Role.SIDE,
    Option.TRIANGLE: Role.UPLO,
    Option.TRANS_A: Role.TRANSA,
    Option.TRANS_B: Role.TRANSB,
}
# A column may be named after one choice, and hold true or false.
CHOICES = {
    "lower": (Role.UPLO, "lower", "upper"),
    "upper": (Role.UPLO, "upper", "lower"),
    "left": (Role.SIDE, "left", "right"),
    "right": (Role.SIDE, "right", "left"),
    **dict.fromkeys(("rowmajor", "corder", "ccontiguous"), (Role.LAYOUT, "row", "column")),
    **dict.fromkeys(
        ("colmajor", "columnmajor", "fortran", "fortranorder", "forder", "fcontiguous"),
        (Role.LAYOUT, "column", "row"),
    ),
}

_TRANS = "(trans|transp|transposed?|transposition|adj|adjoint)"
_ORDER = "(layout|order|major|storage)"
_NAMES = {
    Role.SUMS: "(compute|acc|accum|accumulator|accumulation)(d?type|datatype|precision)",
    Role.PRECISION: "prec|.*(dtype|datatype|precision)|([abcd]|input|output|element)type|type[abcd]",
    Role.SIDE: "side(mode|a)?",
    Role.UPLO: "uplo[ac]?|triangle|fillmode",
    Role.TRANSA: f"({_TRANS}|op)(a|lhs|x)|(a|lhs)({_TRANS}|op)|ta",
    Role.TRANSB: f"({_TRANS}|op)(b|rhs|y)|(b|rhs)({_TRANS}|op)|tb",
    Role.TRANS: f"{_TRANS}(s|ab)?",
    Role.LAYOUT: f"layout|(memory|mem|matrix|data|storage){_ORDER}",
    Role.BATCH: "(n|num|numberof)?batch(es|ed|count|cnt|size|num|dim)?|b|bs|groups|group(count|size)",
    Role.COUNT: "callcount|(n|num|numberof)calls|count",
    **{role: role.value for role in (Role.LDA, Role.LDB, Role.LDC)},
}
_PASSED_OVER = "notes?|comments?|description|label|name|tag|lang(uage)?|units?|(unit)?diag(onal)?"
_NUMBER_FORMAT = r"(b?f|fp|[tx]f|b?float|u?int|complex)(4|8|16|32|64|128)\w{0,8}|half|double|float"


def row_start(problem: Problem) -> str:
    """The problem's row, up to its count of calls."""
    sizes = dict(zip(ROUTINES[problem.routine].dimensions, map(str, problem.shape), strict=True))
    return ",".join(
        [problem.routine, problem.precision, *(sizes.get(letter, "") for letter in "mnk"), problem.form, ""]
    )


def plain_name(name: str) -> str:
    """`Trans_A (N/T)` is `transa`, and `is_lower` is `lower`."""
    return re.sub(r" [(\[].*|[\W_]", "", name.lower()).removeprefix("is")


def role_by_name(name: str) -> Role | None:
    if name in COLUMNS:
        return Role(name)
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, plain_name(name))), None)


def role_of(name: str, texts: Collection[str]) -> Role | None:
    """None for a column that is only a label. Raises ValueError for one that matters and cannot be read."""
    if name in COLUMNS or not texts:
        return role_by_name(name)
    role, plain, words = role_by_name(name), plain_name(name), set(map(word, texts))
    if plain in CHOICES and words <= TRUTHS.keys():
        return CHOICES[plain][0]
    if role in (Role.LAYOUT, None) and all(re.fullmatch("[ntc]{2}", one) for one in words):
        return Role.FORM if role else Role.UNCLEAR
    if role is Role.BATCH:
        return role if any(one[:1].isdigit() or TRUTHS.get(one) for one in words) else None
    if role is Role.PRECISION and all(re.fullmatch(r"[01]?[.,]\d+", text) for text in texts):
        return None  # of a classifier, say
    if role or re.fullmatch(_PASSED_OVER, plain):
        return role
    if re.fullmatch(f"[abcd]{_ORDER}|{_ORDER}[abcd]", plain):
        raise ValueError(
            f"the column {name} gives one operand a layout of its own; use layout, transa and transb instead"
        )
    return _role_by_content(plain, words)


def _role_by_content(name: str, words: set[str]) -> Role | None:
    are_formats = [bool(re.fullmatch(_NUMBER_FORMAT, one)) for one in words]
    if all(are_formats) or (name.endswith("type") and (any(are_formats) or words <= PRECISION_WORDS.keys())):
        return Role.PRECISION
    if all(one.endswith("major") and one in LAYOUT_WORDS for one in words):
        return Role.LAYOUT
    if re.fullmatch(f"{_ORDER}|ordering|format", name) and words <= {"c", *LAYOUT_WORDS}:
        return Role.LAYOUT
    letters = {one for spellings in OPTION_WORDS.values() for one in spellings if not one.isdigit()}
    if words <= letters or (
        words <= TRUTHS.keys() and re.search("transpos|^trans.{0,2}$|trans$|^[ab]t$", name)
    ):
        return Role.UNCLEAR
    return None
