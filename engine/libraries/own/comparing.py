"""Whether an output is near enough to the right one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.spec import Tolerance

_CHUNK = 2**16  # elements, so that the temporaries stay in the cache
_SAMPLES = 2**16


class Expectation:
    """An element may be off by the absolute tolerance, plus the relative one times its own magnitude or,
    if that is larger, the usual magnitude. So a sum that happens to cancel is not held to its own size."""

    def __init__(self, right: NDArray[Any], tolerance: Tolerance) -> None:
        self._right, self._tolerance = np.ravel(right), tolerance
        if tolerance.compare == "sum":
            self._right = _sum(self._right)
        self._usual = 0.0
        if tolerance.relative:
            places = np.random.default_rng(0).integers(len(self._right), size=_SAMPLES)
            magnitudes = np.abs(self._right[places]).astype(float)
            if len(magnitudes := magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]):
                self._usual = float(np.median(magnitudes))

    def fault(self, found: NDArray[Any]) -> str | None:
        """The first, in words that follow the array's name."""
        relative, absolute, compare = self._tolerance
        flat, total = _sum(found) if compare == "sum" else found.ravel(), 0.0
        for start in range(0, len(flat), _CHUNK):
            ours, right = flat[start : start + _CHUNK], self._right[start : start + _CHUNK]
            if not (relative or absolute):
                is_bad = _differ(ours, right.astype(ours.dtype) if ours.dtype.kind == "f" else right)
            else:
                with np.errstate(all="ignore"):
                    wide = np.result_type(ours, right, np.float32)
                    errors = np.abs(np.subtract(ours, right, dtype=wide))
                    limits = absolute + relative * np.maximum(np.abs(right, dtype=errors.dtype), self._usual)
                    is_bad = ~((errors <= limits) & np.isfinite(errors))
                    total += float(np.nansum(errors, dtype=float)) if compare == "total" else 0
                if is_bad.any():
                    is_bad &= _differ(ours, right)
            if is_bad.any():
                index = int(is_bad.argmax())
                place = ", ".join(map(str, np.unravel_index(start + index, found.shape or (1,))))
                verb = " sums to" if compare == "sum" else f"[{place}] is"
                return f"{verb} {ours[index]!s}, not {right[index]!s}"
        if compare == "total" and total > absolute + relative * self._usual * len(flat):
            return f" has errors that add up to {total:g}"
        return None


def _sum(values: NDArray[Any]) -> NDArray[Any]:
    wide = np.result_type(values, np.float64) if values.dtype.kind in "fc" else None
    return np.array([values.sum(dtype=wide)])


def _differ(ours: NDArray[Any], right: NDArray[Any]) -> NDArray[np.bool_]:
    """NaN is right where NaN is expected."""
    return np.asarray((ours != right) & ((ours == ours) | (right == right)))
