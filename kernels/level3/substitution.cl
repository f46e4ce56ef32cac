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

// T(row, k), continued as the identity beyond the order.
INLINE scalar entry(Solve s, __global const scalar *t, int row, int k) {
  if (k > row || row >= s.order || (k == row && (s.mode & UNIT_DIAGONAL))) return k == row ? ONE : ZERO;
  return conjugate_if(s.mode & A_CONJUGATED, t[s.t.offset + row * s.t.down + k * s.t.across]);
}

INLINE __global scalar *unknown(Solve s, __global scalar *x, int row, int system) {
  return x + s.x.offset + row * s.x.down + system * s.x.across;
}

#if DOUBLE
#define EXTREME 0x1p1000
#else
#define EXTREME 0x1p120f
#endif

// The leaves multiply by the reciprocal of a diagonal element. This is 1 unless that would overflow or
// lose digits, and then a power of two that makes it safe.
INLINE real scale_for(scalar diagonal) {
#if COMPLEX
  const real size = fmax(fabs(diagonal.x), fabs(diagonal.y));
#else
  const real size = fabs(diagonal);
#endif
  return size < 1 / EXTREME ? 0x1p60f : size > EXTREME ? 0x1p-60f : 1;
}

// One system of a leaf that needs such a scale. Scaling in the usual path would cost a GPU up to a seventh.
INLINE void substitute_with_scales(Solve s, __global const scalar *t, __global scalar *x, int system) {
  _Pragma("unroll 1") for (int row = 0; row < s.order; row++) {
    scalar sum = *unknown(s, x, row, system);
    _Pragma("unroll 1") for (int k = 0; k < row; k++)
      sum = times_add(-entry(s, t, row, k), *unknown(s, x, k, system), sum);
    const scalar diagonal = entry(s, t, row, row);
    const real scale = scale_for(diagonal);
    *unknown(s, x, row, system) = times(reciprocal(diagonal * scale), sum * scale);
  }
}
