"""Every routine as data: its operands, the options of its forms, and its sizes. All is row-major."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import product

Shape = tuple[int, ...]


class Option(Enum):
    """What one letter of a form chooses."""

    SIDE = auto()
    TRIANGLE = auto()  # of the one operand that has only a triangle stored
    TRANS_A = auto()
    TRANS_B = auto()


LETTERS = {Option.SIDE: "LR", Option.TRIANGLE: "LU", Option.TRANS_A: "NT", Option.TRANS_B: "NT"}


class Structure(Enum):
    VECTOR = auto()
    GENERAL = auto()
    SYMMETRIC = auto()
    HERMITIAN = auto()
    TRIANGULAR = auto()


class Operation(Enum):
    PRODUCT = auto()  # c = alpha a b + beta c
    SOLVE = auto()  # a c = alpha b
    RANK_UPDATE = auto()  # c = alpha (a b' + b a') + beta c, with one product if b is a; ' may conjugate


@dataclass(frozen=True)
class Operand:
    name: str  # as the caller knows it
    structure: Structure = Structure.GENERAL

    @property
    def is_vector(self) -> bool:
        return self.structure is Structure.VECTOR

    @property
    def has_triangle(self) -> bool:
        """Whether only one triangle of it is stored."""
        return bool(self.symmetry) or self.structure is Structure.TRIANGULAR

    @property
    def symmetry(self) -> str:
        """As a view has it: "S" for symmetric, "H" for Hermitian, else empty."""
        return {Structure.SYMMETRIC: "S", Structure.HERMITIAN: "H"}.get(self.structure, "")


@dataclass(frozen=True, kw_only=True)
class Routine:
    name: str
    operation: Operation
    a: Operand
    b: Operand
    c: Operand
    options: tuple[Option, ...]  # one for each letter of a form
    dimensions: str  # one letter for each number of a shape
    # Which of those are the result's rows, its columns and the length of its sums, by how the form starts.
    extents: Mapping[str, str]
    flops_per_term: int  # of those sums; a triangle has half the terms
    precisions: str = "sdcz"  # the letters of those that it exists in
    takes_stacks: bool = False
    real_name: str = ""  # what a Hermitian routine comes down to for real operands

    @cached_property
    def forms(self) -> tuple[str, ...]:
        return tuple(map("".join, product(*(LETTERS[option] for option in self.options))))

    @property
    def level(self) -> int:
        return 2 if self.c.is_vector else 3

    @property
    def is_triangular(self) -> bool:
        """Such a routine has no beta, and its result may take the place of b."""
        return self.a.structure is Structure.TRIANGULAR

    @property
    def is_rank_update(self) -> bool:
        return self.operation is Operation.RANK_UPDATE

    @property
    def has_one_input(self) -> bool:
        return self.b == self.a

    @property
    def may_conjugate(self) -> bool:
        """Whether op(A) may be a conjugate. A symmetric result could not come of that."""
        return Option.TRANS_A in self.options and self.c.structure is not Structure.SYMMETRIC

    def letters(self, form: str) -> dict[Option, str]:
        """With the first choice for each option that the routine lacks."""
        firsts = {option: letters[0] for option, letters in LETTERS.items()}
        return firsts | dict(zip(self.options, form, strict=True))

    def extent_letters(self, form: str) -> str:
        (letters,) = (letters for start, letters in self.extents.items() if form.startswith(start))
        return letters

    def shape_from(self, size: Shape) -> Shape:
        """Read N, MxN or MxNxK as a shape of this routine."""
        if len(size) == len(self.dimensions):
            return size
        m, n, k = (*size, size[-1], size[-1])[:3]
        return tuple({"m": m, "n": n, "k": k}[letter] for letter in self.dimensions)


_A, _B, _C, _OUT = map(Operand, ("a", "b", "c", "out"))
_X, _Y = Operand("x", Structure.VECTOR), Operand("y", Structure.VECTOR)

_SYMMETRIC, _TRIANGULAR = Operand("a", Structure.SYMMETRIC), Operand("a", Structure.TRIANGULAR)

_GEMV = Routine(
    name="gemv",
    operation=Operation.PRODUCT,
    a=_A,
    b=_X,
    c=_Y,
    options=(Option.TRANS_A,),
    dimensions="mn",
    extents={"N": "m1n", "T": "n1m"},
    flops_per_term=2,
)
_SYMV = replace(
    _GEMV, name="symv", a=_SYMMETRIC, options=(Option.TRIANGLE,), dimensions="n", extents={"": "n1n"}
)
_TRMV = replace(
    _SYMV,
    name="trmv",
    a=_TRIANGULAR,
    c=Operand("out", Structure.VECTOR),
    options=(Option.TRIANGLE, Option.TRANS_A),
    flops_per_term=1,
)
_GEMM = Routine(
    name="gemm",
    operation=Operation.PRODUCT,
    a=_A,
    b=_B,
    c=_C,
    options=(Option.TRANS_A, Option.TRANS_B),
    dimensions="mnk",
    extents={"": "mnk"},
    flops_per_term=2,
    precisions="sdczhb",
    takes_stacks=True,
)
_TRMM = Routine(
    name="trmm",
    operation=Operation.PRODUCT,
    a=_TRIANGULAR,
    b=_B,
    c=_OUT,
    options=(Option.SIDE, Option.TRIANGLE, Option.TRANS_A),
    dimensions="mn",
    extents={"L": "mnm", "R": "mnn"},
    flops_per_term=1,
)
_SYMM = replace(
    _TRMM, name="symm", a=_SYMMETRIC, c=_C, options=(Option.SIDE, Option.TRIANGLE), flops_per_term=2
)
_SYRK = Routine(
    name="syrk",
    operation=Operation.RANK_UPDATE,
    a=_A,
    b=_A,
    c=Operand("c", Structure.SYMMETRIC),
    options=(Option.TRIANGLE, Option.TRANS_A),
    dimensions="nk",
    extents={"": "nnk"},
    flops_per_term=1,
)
_SYR2K = replace(_SYRK, name="syr2k", b=_B, flops_per_term=2)


def _solving(name: str, product: Routine) -> Routine:
    return replace(product, name=name, operation=Operation.SOLVE)


def _hermitian(name: str, symmetric: Routine) -> Routine:
    a, c = (
        replace(one, structure=Structure.HERMITIAN) if one.symmetry else one
        for one in (symmetric.a, symmetric.c)
    )
    return replace(symmetric, name=name, a=a, c=c, precisions="cz", real_name=symmetric.name)


def _by_name(*routines: Routine) -> dict[str, Routine]:
    return {routine.name: routine for routine in routines}


# What a selection takes where it names no routine.
DEFAULT_ROUTINES = _by_name(_GEMV, _SYMV, _GEMM, _TRMM, _solving("trsm", _TRMM), _SYRK, _SYR2K)
# Those that have a space of variants, and so are tuned.
ROUTINES = DEFAULT_ROUTINES | _by_name(
    _hermitian("hemv", _SYMV),
    _SYMM,
    _hermitian("hemm", _SYMM),
    _hermitian("herk", _SYRK),
    _hermitian("her2k", _SYR2K),
)
ALL_ROUTINES = ROUTINES | _by_name(_TRMV, _solving("trsv", _TRMV))
