"""The four precisions of BLAS."""

from typing import NamedTuple


class Precision(NamedTuple):
    letter: str
    name: str
    dtype: str
    is_double: bool
    is_complex: bool

    @property
    def real_bytes(self) -> int:
        return 8 if self.is_double else 4

    @property
    def parts(self) -> int:
        """Reals in one element."""
        return 2 if self.is_complex else 1

    @property
    def bytes(self) -> int:
        return self.real_bytes * self.parts

    @property
    def epsilon(self) -> float:
        return 2.0**-52 if self.is_double else 2.0**-23


PRECISIONS = {
    "s": Precision("s", "float", "float32", is_double=False, is_complex=False),
    "d": Precision("d", "double", "float64", is_double=True, is_complex=False),
    "c": Precision("c", "complex", "complex64", is_double=False, is_complex=True),
    "z": Precision("z", "double complex", "complex128", is_double=True, is_complex=True),
}
