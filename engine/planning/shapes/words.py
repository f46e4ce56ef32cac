"""How people and libraries spell precisions, options, layouts and numbers."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from tuitune.kernels.model.routines import Option


def _by_word(words: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, spellings in words.items() for word in spellings.split()}


PRECISION_WORDS = _by_word(
    {
        "s": "s float single real float32 fp32 f32 f32r r32f",
        "d": "d double float64 fp64 f64 f64r r64f",
        "c": "c complex singlecomplex floatcomplex complexfloat complex64 f32c c32f",
        "z": "z doublecomplex complexdouble complex128 f64c c64f",
        "h": "h half float16 fp16 f16 f16r r16f",
        "b": "b bfloat16 bf16 bf16r r16bf",
    }
)
TRUTHS = {"true": True, "t": True, "yes": True, "y": True, "1": True}
TRUTHS |= {"false": False, "f": False, "no": False, "n": False, "0": False}
# The numbers are CBLAS's. A conjugate transpose walks memory as a transpose does.
_TRANSPOSES = _by_word(
    {
        "N": "n none normal notrans notranspose nontrans nontranspose nontransposed nottransposed 111",
        "T": "t trans transpose transposed c h conjtrans conjtranspose conjugatetranspose 112 113",
    }
)
OPTION_WORDS = {
    Option.SIDE: _by_word({"L": "l left 141", "R": "r right 142"}),
    Option.TRIANGLE: _by_word({"L": "l lo lower 122", "U": "u up upper 121"}),
    Option.TRANS_A: _TRANSPOSES,
    Option.TRANS_B: _TRANSPOSES,
}
# `C` is missing, since it is row-major to NumPy and column-major to MKL.
LAYOUT_WORDS = _by_word(
    {
        "row": "r row rows rowmajor rm corder 101",
        "column": "col cols column columns colmajor columnmajor cm f forder fortran fortranorder 102",
    }
)

_BLANKS = ("", "-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "nan", "none", "null")
_QUALIFIERS = (
    r"^(cblas|cublas|hipblas|rocblas|clblast|clblas|cuda|torch|numpy|np|c10|std)"
    r"(operation|op|fillmode|fill|side|datatype)?|precision"
)
_GROUPED = r"(?P<digits>[1-9]\d{0,2}(?P<mark>[ '\u2019_.,])\d{3}((?P=mark)\d{3})*)((?!(?P=mark))[.,]0+)?"


def clean(cell: str) -> str:
    """Without the padding and the invisible characters that come with pasted text."""
    if cell.isascii() and cell.isprintable():
        return cell.strip()
    return re.sub("[\u200b-\u200f\ufeff\x1a]", "", unicodedata.normalize("NFKC", cell)).strip()


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


@lru_cache(2**10)
def word(text: str) -> str:
    """As the tables here have it: `CUBLAS_OP_T` is `t`, `Double Complex` is `doublecomplex`, `1.0` is `1`."""
    return re.sub(_QUALIFIERS, "", re.sub(r"[.,]0+$|[\W_]", "", text.lower()))


def number(text: str, delimiter: str = ",") -> Decimal | None:
    """Raises ValueError where it would take a guess."""
    if text.isdecimal() and len(text) <= 30:
        return Decimal(text)
    # Where commas part the cells, the decimal mark is a point, so a comma can only group digits.
    doubtful = "[.]" if delimiter == "," else "[.,]"
    if re.fullmatch(rf"[1-9]\d{{0,2}}{doubtful}\d{{3}}", text):
        raise ValueError("where the mark may be for decimals or for thousands; write plain digits")
    if grouped := re.fullmatch(_GROUPED, text):
        text = grouped["digits"].replace(grouped["mark"], "")
    if re.fullmatch(r"[+-]?\d{1,30}([.,]\d{0,30})?([eE][+-]?\d{1,2})?", text):
        return Decimal(text.replace(",", "."))
    return None
