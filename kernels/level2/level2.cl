// What the level-2 kernels share. A is m x n as it is stored, b is the vector x, and c is y or,
// where a sum is split, consecutive vectors of partial sums. On a CPU, GROUP is 1.

typedef struct {
  long m, n, mode;
  Place a, x, y;
} MatrixVector;

// A dot product in the making: a vector where that is one register, else a scalar.
#if SIMD
typedef vec Dot;
#define NO_DOT ZEROS
INLINE Dot dot_add(vec v, vec w, Dot sum) { return vec_times_add(v, w, sum); }
INLINE scalar dot_total(Dot sum) {
  Elements terms;
  terms.whole = sum;
  UNROLLED for (int e = 1; e < VECTOR; e++) terms.at[0] += terms.at[e];
  return terms.at[0];
}
#else
typedef scalar Dot;
#define NO_DOT ZERO
INLINE Dot dot_add(vec v, vec w, Dot sum) {
  Elements left, right;
  left.whole = v;
  right.whole = w;
  UNROLLED for (int e = 0; e < VECTOR; e++) sum = times_add(left.at[e], right.at[e], sum);
  return sum;
}
INLINE scalar dot_total(Dot sum) { return sum; }
#endif

// An item's VECTORS column sums are registers on a GPU, and an array in the L1 cache on a CPU.
#if SIMD
#define EACH_VECTOR _Pragma("unroll 1") for (int v = 0; v < VECTORS; v++)
#else
#define EACH_VECTOR UNROLLED for (int v = 0; v < VECTORS; v++)
#endif
#define EACH_ROW UNROLLED for (int r = 0; r < ROWS; r++)
