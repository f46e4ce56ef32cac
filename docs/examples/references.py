"""The right results of the examples. Each function gets the arguments and sizes that it names."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def total(x):
    return x.sum(dtype=np.float64)


def convolved(image, weights):
    return np.einsum("yxij,ij->yx", sliding_window_view(image, weights.shape), weights)
