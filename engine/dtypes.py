"""NumPy's types for the precisions. It has no bfloat16, so ml_dtypes is imported once that is needed."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from tuitune.kernels.model.precision import Precision


@cache
def dtype_of(precision: Precision) -> np.dtype[Any]:
    if precision.dtype == "bfloat16":
        import_module("ml_dtypes")  # which gives NumPy the name
    return np.dtype(precision.dtype)


def limits_of(dtype: np.dtype[Any]) -> "np.finfo[Any]":  # NumPy 1 cannot subscript it
    limits: np.finfo[Any] = (import_module("ml_dtypes") if dtype.name == "bfloat16" else np).finfo(dtype)
    return limits
