"""The right results of the examples. Each function gets the arguments and sizes that it names."""

import numpy as np


def total(x):
    return x.sum(dtype=np.float64)


def convolved(w, h, image, weights):
    out = np.zeros((h, w), np.float32)
    for (i, j), weight in np.ndenumerate(weights):
        out += weight * image[i : i + h, j : j + w]
    return out
