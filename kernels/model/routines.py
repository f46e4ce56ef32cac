"""Every routine as data: its operands, the options of its forms, and its sizes. All is row-major."""

from collections.abc import Mapping
from dataclasses import dataclass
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
    TRIANGULAR = auto()


class Operation(Enum):
    PRODUCT = auto()  # c = alpha a b + beta c
    SOLVE = auto()  # a c = alpha b
    RANK_UPDATE = auto()  # c = alpha (a b' + b a') + beta c, with one product if b is a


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
        return self.structure in (Structure.SYMMETRIC, Structure.TRIANGULAR)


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
        """A rank update with a conjugate is another routine, since its result is Hermitian."""
        return Option.TRANS_A in self.options and not self.is_rank_update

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

ROUTINES = {
    routine.name: routine
    for routine in (
        Routine(
            name="gemv",
            operation=Operation.PRODUCT,
            a=_A,
            b=_X,
            c=_Y,
            options=(Option.TRANS_A,),
            dimensions="mn",
            extents={"N": "m1n", "T": "n1m"},
            flops_per_term=2,
        ),
        Routine(
            name="symv",
            operation=Operation.PRODUCT,
            a=Operand("a", Structure.SYMMETRIC),
            b=_X,
            c=_Y,
            options=(Option.TRIANGLE,),
            dimensions="n",
            extents={"": "n1n"},
            flops_per_term=2,
        ),
        Routine(
            name="gemm",
            operation=Operation.PRODUCT,
            a=_A,
            b=_B,
            c=_C,
            options=(Option.TRANS_A, Option.TRANS_B),
            dimensions="mnk",
            extents={"": "mnk"},
            flops_per_term=2,
        ),
        *(
            Routine(
                name=name,
                operation=operation,
                a=Operand("a", Structure.TRIANGULAR),
                b=_B,
                c=_OUT,
                options=(Option.SIDE, Option.TRIANGLE, Option.TRANS_A),
                dimensions="mn",
                extents={"L": "mnm", "R": "mnn"},
                flops_per_term=1,
            )
            for name, operation in (("trmm", Operation.PRODUCT), ("trsm", Operation.SOLVE))
        ),
        *(
            Routine(
                name=name,
                operation=Operation.RANK_UPDATE,
                a=_A,
                b=b,
                c=Operand("c", Structure.SYMMETRIC),
                options=(Option.TRIANGLE, Option.TRANS_A),
                dimensions="nk",
                extents={"": "nnk"},
                flops_per_term=products,
            )
            for name, b, products in (("syrk", _A, 1), ("syr2k", _B, 2))
        ),
    )
}
