// What TRSM's two leaf kernels share. A leaf solves T X = X in place by forward substitution,
// for a lower triangle T of order at most LEAF. Strides are signed: an upper triangle is a lower
// one read backwards, and a solve from the right is one with the strides exchanged.

typedef struct {
  long offset, down, across;
} Strided;

typedef struct {
  long order, systems, mode;
  Strided t, x;
} Solve;

// T(row, k) as the substitution uses it: negated below the diagonal, inverted on it, and
// continued as the identity beyond the order.
INLINE scalar coefficient(Solve s, __global const scalar *t, int row, int k) {
  if (k > row || row >= s.order || (k == row && (s.mode & UNIT_DIAGONAL))) return k == row ? ONE : ZERO;
  const scalar value = conjugate_if(s.mode & A_CONJUGATED, t[s.t.offset + row * s.t.down + k * s.t.across]);
  return k == row ? reciprocal(value) : -value;
}

INLINE __global scalar *unknown(Solve s, __global scalar *x, int row, int system) {
  return x + s.x.offset + row * s.x.down + system * s.x.across;
}
