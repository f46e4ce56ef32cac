// What the three level-3 cores share. Each computes C = alpha A B + beta C for a row-major C,
// where A or B may be triangular, or only a triangle of C may be wanted.
//
// FIXED_BITS, FIXED_MODE  the mode bits that are compiled in, and their values

typedef struct {
  long m, n, k, mode;
  Place a, b, c;
} Product;

INLINE int mode_of(Product p) { return ((int)p.mode & ~FIXED_BITS) | FIXED_MODE; }

// A or B, indexed alike as (x, k): x is a row of A or a column of B, and k runs along the sum.
typedef struct {
  __global const scalar *first;
  long ld;
  int extent;                // of x
  bool k_contiguous;         // else x is
  bool k_up_to_x, k_from_x;  // the triangle that is stored, if only one is
  bool unit, conjugated;
} Factor;

INLINE Factor factor_a(Product p, __global const scalar *a) {
  const int mode = mode_of(p);
  const Factor f = {a + p.a.offset, p.a.ld,         p.m,
                    !(mode & A_TRANSPOSED), mode & A_LOWER, mode & A_UPPER,
                    (mode & (A_LOWER | A_UPPER)) && (mode & UNIT_DIAGONAL), mode & A_CONJUGATED};
  return f;
}

INLINE Factor factor_b(Product p, __global const scalar *b) {
  const int mode = mode_of(p);
  const Factor f = {b + p.b.offset, p.b.ld,         p.n,
                    mode & B_TRANSPOSED, mode & B_UPPER, mode & B_LOWER,
                    (mode & (B_LOWER | B_UPPER)) && (mode & UNIT_DIAGONAL), mode & B_CONJUGATED};
  return f;
}

INLINE __global const scalar *address(Factor f, int x, int k) {
  return f.first + (f.k_contiguous ? x * f.ld + k : k * f.ld + x);
}

// Whether (x, k) is read from memory. The rest is 0, or 1 on a unit diagonal.
INLINE bool is_stored(Factor f, int x, int k, int k_end) {
  return x < f.extent && k < k_end && (!f.k_up_to_x || k <= x - f.unit) &&
         (!f.k_from_x || k >= x + f.unit);
}
INLINE scalar implied(Factor f, int x, int k) { return f.unit && x == k ? ONE : ZERO; }
INLINE scalar element(Factor f, int x, int k, int k_end) {
  return is_stored(f, x, k, k_end) ? *address(f, x, k) : implied(f, x, k);
}

// Whether a whole block is stored, so that it can be copied without a look at each element.
INLINE bool all_stored(Factor f, int x, int xs, int k, int ks, int k_end) {
  return x + xs <= f.extent && k + ks <= k_end && (!f.k_up_to_x || k + ks <= x) &&
         (!f.k_from_x || k >= x + xs);
}

// The part of `sum` in which rows or columns x .. x + xs of a factor are not all zero.
INLINE Range nonzero_part(Range sum, Factor f, int x, int xs) {
  if (f.k_up_to_x) sum.end = min(sum.end, x + xs);
  if (f.k_from_x) sum.begin = max(sum.begin, x);
  return sum;
}

typedef struct {
  __global scalar *first;
  long ld;
  int m, n, mode;
} Output;

// The slices of a split sum go to consecutive matrices.
INLINE Output output_of(Product p, __global scalar *c) {
  const Output out = {c + p.c.offset + get_group_id(1) * p.m * p.c.ld, p.c.ld, p.m, p.n, mode_of(p)};
  return out;
}

INLINE bool any_wanted(Output out, int row, int rows, int column, int columns) {
  return in_output(out.mode, row + rows - 1, column) || in_output(out.mode, row, column + columns - 1);
}

// Whether a block of C can be written in whole vectors.
INLINE bool all_wanted(Output out, int row, int rows, int column, int columns) {
  return row + rows <= out.m && column + columns <= out.n && is_aligned(out.first, out.ld) &&
         in_output(out.mode, row + rows - 1, column) && in_output(out.mode, row, column + columns - 1);
}

INLINE void update_wanted(Output out, int row, int column, scalar value, scalar alpha, scalar beta) {
  if (row < out.m && column < out.n && in_output(out.mode, row, column))
    update(out.first + row * out.ld + column, value, alpha, beta);
}
