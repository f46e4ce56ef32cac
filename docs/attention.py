"""Multi-head attention in float16 on the device: python attention.py [TOKENS [HEADS [DEPTH]]]"""

import sys

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, empty_like, to_device

from tuitune import blas

# One work-item takes one row. vload_half and vstore_half need no extension.
SOFTMAX = """
__kernel void softmax(__global half *scores, int length) {
  __global half *row = scores + get_global_id(0) * length;
  float most = -INFINITY, sum = 0;
  for (int i = 0; i < length; i++) most = fmax(most, vload_half(i, row));
  for (int i = 0; i < length; i++) sum += exp(vload_half(i, row) - most);
  for (int i = 0; i < length; i++) vstore_half(exp(vload_half(i, row) - most) / sum, i, row);
}
"""


def attention(x: Array, weights: Array, heads: int, softmax: cl.Kernel) -> Array:
    """x is batch by tokens by width. `weights` has those of the queries, keys, values and output."""
    batch, tokens, width = x.shape

    def by_head(matrix: Array) -> Array:
        """A view, batch by heads by tokens by depth. Nothing is copied."""
        return matrix.reshape(batch, tokens, heads, width // heads).transpose((0, 2, 1, 3))

    queries, keys, values = (by_head(blas.gemm(x, weights[index])) for index in range(3))
    scores = blas.gemm(queries, keys, trans_b=True, alpha=(width // heads) ** -0.5)
    rows = (batch * heads * tokens,)
    scores.add_event(softmax(x.queue, rows, None, scores.data, np.int32(tokens), wait_for=scores.events))
    blas.gemm(scores, values, out=by_head(mixed := empty_like(x)))
    return blas.gemm(mixed, weights[3])


def main(tokens: int = 128, heads: int = 8, depth: int = 64) -> None:
    rng, width = np.random.default_rng(0), heads * depth
    x = rng.standard_normal((2, tokens, width)).astype(np.float16)
    weights = (rng.standard_normal((4, width, width)) / width**0.5).astype(np.float16)
    queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
    softmax = cl.Program(context, SOFTMAX).build().softmax
    found = attention(to_device(queue, x), to_device(queue, weights), heads, softmax).get()

    q, k, v = (x.astype(float) @ weights[:3, None]).reshape(3, 2, tokens, heads, depth)
    shares = np.exp(np.einsum("bihd,bjhd->bhij", q, k) / depth**0.5)
    mixed = np.einsum("bhij,bjhd->bihd", shares / shares.sum(-1, keepdims=True), v)
    expected = mixed.reshape(x.shape) @ weights[3]
    print(
        f"{context.devices[0].name}: relative error {abs(found - expected).max() / abs(expected).max():.1e}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
