// How the GPU cores bring their sums to C.

// The zeros that stand for a factor's other triangle turn an Inf or NaN that they meet into NaN, in
// sums that do not depend on it. So results that come out as NaN are made again, from the stored
// terms alone. That is slow, but finite data pays only for a look at a few sums: such a value
// leaves no sum finite in its column of the tile, or in its row if B is the triangle.
#define A_IS_TRIANGLE (TRIANGULAR(FIXED_MODE) & (A_LOWER | A_UPPER))
#define B_IS_TRIANGLE (TRIANGULAR(FIXED_MODE) & (B_LOWER | B_UPPER))
#define HAS_TRIANGLE (A_IS_TRIANGLE | B_IS_TRIANGLE)

#if COMPLEX
INLINE bool is_nan(scalar x) { return isnan(x.x) || isnan(x.y); }
#else
INLINE bool is_nan(scalar x) { return isnan(x); }
#endif
INLINE bool is_finite(scalar x) { return !is_nan(x - x); }

INLINE scalar sum_of_stored_terms(Factor fa, Factor fb, int length, int row, int column) {
  const Range all = {0, length}, terms = nonzero_part(nonzero_part(all, fa, row, 1), fb, column, 1);
  scalar sum = ZERO;
  _Pragma("unroll 1") for (int k = terms.begin; k < terms.end && !is_nan(sum); k++)
    sum = times_add(conjugate_if(fa.conjugated, element(fa, row, k, length)),
                    conjugate_if(fb.conjugated, element(fb, column, k, length)), sum);
  return sum;
}

// For a result that this item has written. A product with a triangle has no beta.
INLINE void redo_if_nan(Output out, Factor fa, Factor fb, int length, int row, int column, scalar alpha) {
  __global result *to = out.first + row * out.ld + column;
  if (row < out.m && column < out.n && is_nan(load(to)))
    store(to, times(alpha, sum_of_stored_terms(fa, fb, length, row, column)));
}

// Whether every aligned vector of a tile is wanted whole or not at all.
INLINE bool takes_vectors(Output out, int2 tile) {
  return is_aligned(out.first, out.ld) && (tile.y + TILE_N <= out.n || out.n % VECTOR == 0) &&
         within_triangle(out, tile.x, TILE_M, tile.y, TILE_N);
}

// Updates `count` vectors of a row of C, `step` apart, as far as they are wanted. If it `adds` beta C,
// that is all read before anything is written, so that the reads overlap.
#define MOST_STRIPS 16
INLINE void update_strips(Output out, int row, int column, int step, const Elements *strips, int count,
                          bool in_vectors, bool adds, scalar alpha, scalar beta) {
  __global result *to = out.first + row * out.ld + column;
  const int begin = out.mode & C_UPPER ? row - column : 0;
  const int end = row < out.m ? (out.mode & C_LOWER ? row + 1 : out.n) - column : 0;
#define WANTED(at) ((at) >= begin && (at) < end)
#define AS_KEPT(at, value) real_if(is_real_output(out.mode, row, column + (at)), value)
  Elements old[MOST_STRIPS];
  REPEAT(j, count, MOST_STRIPS) {
    if (!adds) {
      old[j].whole = ZEROS;
    } else if (in_vectors) {
      old[j].whole = WANTED(j * step) ? vec_load(to + j * step) : ZEROS;
    } else {
      UNROLLED for (int e = 0; e < VECTOR; e++)
        old[j].at[e] = WANTED(j * step + e) ? AS_KEPT(j * step + e, load(to + j * step + e)) : ZERO;
    }
  }
  REPEAT(j, count, MOST_STRIPS) {
    Elements updated;
    updated.whole = vec_scale(strips[j].whole, alpha);
    if (adds) updated.whole = vec_scale_add(old[j].whole, beta, updated.whole);
    if (in_vectors) {
      if (WANTED(j * step)) vec_store(to + j * step, updated.whole);
    } else {
      UNROLLED for (int e = 0; e < VECTOR; e++)
        if (WANTED(j * step + e)) store(to + j * step + e, AS_KEPT(j * step + e, updated.at[e]));
    }
  }
}

// Where C takes no vectors, the elements of a strip would be stores of their own, each to a part of many
// sectors. So a warp's sums pass through a patch of local memory, a few rows at a time, and leave it in runs.
#define USES_PATCHES (RAGGED && !COMPLEX && !HAS_TRIANGLE)

// The patch's rows lie `step` apart in C. Here too, all is read before anything is written.
INLINE void update_from_patch(Output out, int row, int step, int column, __local const scalar *patch, int rows,
                              uint columns, int pitch, scalar alpha, scalar beta) {
#define EACH_OF_PATCH REPEAT(i, rows * (int)columns / 32, MOST_STRIPS)
#define DOWN ((int)((32 * i + lane) / columns))
#define ACROSS ((int)((32 * i + lane) % columns))
#define IN_C (out.first + (row + DOWN * step) * out.ld + column + ACROSS)
#define IS_WANTED \
  (row + DOWN * step < out.m && column + ACROSS < out.n && in_output(out.mode, row + DOWN * step, column + ACROSS))
  const uint lane = get_local_id(0) % 32;
  scalar updated[MOST_STRIPS];
  EACH_OF_PATCH updated[i] = times(alpha, patch[DOWN * pitch + ACROSS]);
  if (!is_zero(beta)) {
    EACH_OF_PATCH updated[i] = times_add(beta, IS_WANTED ? load(IN_C) : ZERO, updated[i]);
  }
  EACH_OF_PATCH if (IS_WANTED) store(IN_C, updated[i]);
}

// A small tile has work for few items. So TEAMS teams in a work-group each take a part of every
// step. Their tiles of partial sums then lie in local memory, PART scalars apart.
#ifdef TEAMS
#define PART (TILE_M * TILE_N + VECTOR)

INLINE void add_up_teams(Output out, Factor fa, Factor fb, int length, int2 tile, __local const scalar *parts,
                         scalar alpha, scalar beta) {
  _Pragma("unroll 1") for (int at = get_local_id(0); at < TILE_M * TILE_N; at += GROUP) {
    const int row = tile.x + at / TILE_N, column = tile.y + at % TILE_N;
    scalar sum = parts[at];
    UNROLLED for (int team = 1; team < TEAMS; team++) sum += parts[team * PART + at];
    if (HAS_TRIANGLE != 0 && is_nan(sum)) sum = sum_of_stored_terms(fa, fb, length, row, column);
    update_wanted(out, row, column, sum, alpha, beta);
  }
}
#endif
