// What the level-3 cores share. Each computes C = alpha A B + beta C for a row-major C, or for a stack
// of them. A or B may be triangular, symmetric or Hermitian, or only a triangle of C may be wanted.
//
// FIXED_BITS, FIXED_MODE  the mode bits that are compiled in, and their values

typedef struct {
  long m, n, k, mode;
  Place a, b, c;
  Stack stack;
} Product;

INLINE int mode_of(Product p) { return ((int)p.mode & ~FIXED_BITS) | FIXED_MODE; }

// Of a mode's bits for the factors' triangles, those whose other side is zeros.
#define TRIANGULAR(mode) ((mode) & (A_MIRRORED | B_MIRRORED) ? 0 : (mode) & (A_LOWER | A_UPPER | B_LOWER | B_UPPER))

INLINE Product member_of(Product p, uint member) {
  if (mode_of(p) & STACKED) {
    const uint4 at = coordinates_of(p.stack, member);
    p.a.offset += OFFSET_AT(p.stack, at, a);
    p.b.offset += OFFSET_AT(p.stack, at, b);
    p.c.offset += OFFSET_AT(p.stack, at, c);
  }
  return p;
}

// For a core whose work-groups each keep to one member: that, and this work-group's number within it.
INLINE Product own_member(Product p) { return member_of(p, member_at(p.stack, mode_of(p), get_group_id(0))); }
INLINE int own_group(Product p) { return within_member(p.stack, mode_of(p), get_group_id(0)); }

// A or B, indexed alike as (x, k): x is a row of A or a column of B, and k runs along the sum.
typedef struct {
  __global const operand *first;
  long ld;
  int extent;                // of x
  bool k_contiguous;         // else x is
  bool k_up_to_x, k_from_x;  // the triangle that is stored, if the other is zeros
  bool unit, conjugated;
  bool mirrored, hermitian;  // such a factor is its own transpose, so it always comes k_contiguous
  bool mirrors_beyond_x;     // else it is the terms before x that stand for their mirror images
} Factor;

INLINE Factor factor_a(Product p, __global const operand *a) {
  const int mode = mode_of(p), triangle = TRIANGULAR(mode);
  const Factor f = {a + p.a.offset, p.a.ld,         p.m,
                    !(mode & A_TRANSPOSED), triangle & A_LOWER, triangle & A_UPPER,
                    (triangle & (A_LOWER | A_UPPER)) && (mode & UNIT_DIAGONAL), mode & A_CONJUGATED,
                    mode & A_MIRRORED, mode & A_HERMITIAN, mode & A_LOWER};
  return f;
}

INLINE Factor factor_b(Product p, __global const operand *b) {
  const int mode = mode_of(p), triangle = TRIANGULAR(mode);
  const Factor f = {b + p.b.offset, p.b.ld,         p.n,
                    mode & B_TRANSPOSED, triangle & B_UPPER, triangle & B_LOWER,
                    (triangle & (B_LOWER | B_UPPER)) && (mode & UNIT_DIAGONAL), mode & B_CONJUGATED,
                    mode & B_MIRRORED, mode & B_HERMITIAN, mode & B_UPPER};
  return f;
}

INLINE __global const operand *address(Factor f, int x, int k) {
  return f.first + (f.k_contiguous ? x * f.ld + k : k * f.ld + x);
}

INLINE bool is_mirror_image(Factor f, int x, int k) {
  return f.mirrored && (f.mirrors_beyond_x ? k > x : k < x);
}

// Where (x, k) is read from, and what the value that is found there stands for.
INLINE __global const operand *source(Factor f, int x, int k) {
  const bool turned = is_mirror_image(f, x, k);
  return address(f, turned ? k : x, turned ? x : k);
}
INLINE scalar as_meant(Factor f, int x, int k, scalar found) {
  return f.hermitian ? real_if(x == k, conjugate_if(is_mirror_image(f, x, k), found)) : found;
}

// Whether (x, k) is read from memory. The rest is 0, or 1 on a unit diagonal.
INLINE bool is_stored(Factor f, int x, int k, int k_end) {
  return x < f.extent && k < k_end && (!f.k_up_to_x || k <= x - f.unit) &&
         (!f.k_from_x || k >= x + f.unit);
}
INLINE scalar implied(Factor f, int x, int k) { return f.unit && x == k ? ONE : ZERO; }
INLINE scalar element(Factor f, int x, int k, int k_end) {
  return is_stored(f, x, k, k_end) ? as_meant(f, x, k, load(source(f, x, k))) : implied(f, x, k);
}

// Whether a whole block is stored in its own place, so that it can be copied without a look at each element.
INLINE bool all_stored(Factor f, int x, int xs, int k, int ks, int k_end) {
  const bool up_to_x = f.mirrored ? f.mirrors_beyond_x : f.k_up_to_x;
  const bool from_x = f.mirrored ? !f.mirrors_beyond_x : f.k_from_x;
  return x + xs <= f.extent && k + ks <= k_end && (!up_to_x || k + ks <= x) && (!from_x || k >= x + xs);
}

// The part of `sum` in which rows or columns x .. x + xs of a factor are not all zero.
INLINE Range nonzero_part(Range sum, Factor f, int x, int xs) {
  if (f.k_up_to_x) sum.end = min(sum.end, x + xs);
  if (f.k_from_x) sum.begin = max(sum.begin, x);
  return sum;
}

typedef struct {
  __global result *first;
  long ld;
  int m, n, mode;
} Output;

// The slices of a split sum go to consecutive matrices.
INLINE Output output_of(Product p, __global result *c) {
  const Output out = {c + p.c.offset + get_group_id(1) * p.m * p.c.ld, p.c.ld, p.m, p.n, mode_of(p)};
  return out;
}

INLINE bool any_wanted(Output out, int row, int rows, int column, int columns) {
  return in_output(out.mode, row + rows - 1, column) || in_output(out.mode, row, column + columns - 1);
}

// Whether a block keeps clear of the far side of C's diagonal, and of the diagonal itself if that is real.
INLINE bool within_triangle(Output out, int row, int rows, int column, int columns) {
  const int margin = !!(out.mode & C_HERMITIAN);
  return in_output(out.mode, row + rows - 1 + margin, column) &&
         in_output(out.mode, row, column + columns - 1 + margin);
}

// Whether a block of C can be written in whole vectors.
INLINE bool all_wanted(Output out, int row, int rows, int column, int columns) {
  return row + rows <= out.m && column + columns <= out.n && is_aligned(out.first, out.ld) &&
         within_triangle(out, row, rows, column, columns);
}

INLINE void update_wanted(Output out, int row, int column, scalar value, scalar alpha, scalar beta) {
  if (row < out.m && column < out.n && in_output(out.mode, row, column))
    update_element(out.first + row * out.ld + column, value, alpha, beta, is_real_output(out.mode, row, column));
}
