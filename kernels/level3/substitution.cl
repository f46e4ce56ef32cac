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

// A leaf divides by d as (x scale) (1 / (d scale)), where the scale is a power of two. It is 1 unless
// d is so small or so large that its own reciprocal would overflow or lose digits.
#if DOUBLE
#define EXTREME 0x1p1000
#else
#define EXTREME 0x1p120f
#endif
INLINE real scale_for(scalar diagonal) {
#if COMPLEX
  const real size = fmax(fabs(diagonal.x), fabs(diagonal.y));
#else
  const real size = fabs(diagonal);
#endif
  return size < 1 / EXTREME ? 0x1p60f : size > EXTREME ? 0x1p-60f : 1;
}
INLINE scalar scaled_inverse(scalar diagonal) { return reciprocal(diagonal * scale_for(diagonal)); }

INLINE __global scalar *unknown(Solve s, __global scalar *x, int row, int system) {
  return x + s.x.offset + row * s.x.down + system * s.x.across;
}
