"""The four precisions of BLAS, and two of 16 bits in which numbers are only stored."""

from typing import NamedTuple


class Precision(NamedTuple):
    """How numbers are stored. Their sums, alpha and beta are in its `accumulator`."""

    letter: str
    name: str
    dtype: str  # NumPy knows "bfloat16" only once ml_dtypes has been imported
    real_bytes: int
    fraction_bits: int
    is_complex: bool = False

    @property
    def is_double(self) -> bool:
        return self.real_bytes == 8

    @property
    def is_narrow(self) -> bool:
        return self.real_bytes == 2

    @property
    def accumulator(self) -> "Precision":
        return BLAS_PRECISIONS["s"] if self.is_narrow else self

    @property
    def parts(self) -> int:
        """Reals in one element."""
        return 2 if self.is_complex else 1

    @property
    def bytes(self) -> int:
        return self.real_bytes * self.parts

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits


# What a selection means when it names none.
BLAS_PRECISIONS = {
    "s": Precision("s", "float", "float32", 4, 23),
    "d": Precision("d", "double", "float64", 8, 52),
    "c": Precision("c", "complex", "complex64", 4, 23, is_complex=True),
    "z": Precision("z", "double complex", "complex128", 8, 52, is_complex=True),
}
NARROW_PRECISIONS = {
    "h": Precision("h", "half", "float16", 2, 10),
    "b": Precision("b", "bfloat16", "bfloat16", 2, 7),
}
PRECISIONS = BLAS_PRECISIONS | NARROW_PRECISIONS
