"""The right results of the examples. Each function gets the arguments and sizes that it names."""

import numpy as np


def total(x):
    return x.sum(dtype=np.float64)


def convolved(h, image, weights):
    return [sum(np.correlate(image[y + i], row) for i, row in enumerate(weights)) for y in range(h)]
