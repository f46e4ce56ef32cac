// The core for NVIDIA's fp64 matrix instructions, which round as IEEE multiply-adds do.
// Each warp keeps WARP_M x WARP_N sums in registers. A and B stream through a ring of STAGES
// buffers in local memory by asynchronous copies, in the layout that they have in global memory.
//
// MMA_K       terms summed by one instruction
// READ_AHEAD  1: read the next fragments from local memory before multiplying these

#define BLOCKS_M (WARP_M / 16)
#define BLOCKS_N (WARP_N / 8)
#define SLICES (TILE_K / MMA_K)

#define EXTENT_A (TILE_M * TILE_K)
#define STAGE (EXTENT_A + TILE_N * TILE_K)

// A mirrored factor is read both ways round, so it needs the larger of what either takes.
#define MOST_LOADS(along_k, mirrored, tile) \
  LARGER(LOADS(along_k, tile), LOADS((along_k) && !(FIXED_MODE & mirrored), tile))
#define COPIES_A MOST_LOADS(A_ALONG_K, A_MIRRORED, TILE_M)
#define COPIES (COPIES_A + MOST_LOADS(B_ALONG_K, B_MIRRORED, TILE_N))

// Where (x + dx, k + dk) lies in a factor's part of a stage. Each row has its columns in another order, which
// puts the lanes of a fragment read on different banks. Padding would do that too, but slows the copies.
// The pattern repeats after 4 rows and 16 columns, so many a constant dx and dk share one register.
INLINE __local scalar *place_in(__local scalar *part, Factor f, int tile, int x, int k, int dx, int dk) {
  const int length = f.k_contiguous ? TILE_K : tile, down = f.k_contiguous ? dx : dk, across = dx + dk - down;
  const int row = (f.k_contiguous ? x : k) + (down & 3), column = (f.k_contiguous ? k : x) + (across & 15);
  const int twist = COMPLEX ? (f.k_contiguous ? (row & 1) * 4 : (row & 3) * 2)
                            : (length % 16 ? (row & 2) * 2 : (row & 3) * 4);
  const int bytes = kept((row * length + (column ^ twist)) * sizeof(scalar));
  return (__local scalar *)((__local char *)part + bytes) + (down & ~3) * length + (across & ~15);
}

// With RAGGED, plain copies write zeros beyond the factor's edge and the end of the sum. So they serve
// to the last step, unless a vector would lie across either.
INLINE Range copied_plainly(Factor f, int x, int tile, Range sum, bool in_vectors) {
  if (f.mirrored) f.k_up_to_x = f.mirrors_beyond_x, f.k_from_x = !f.mirrors_beyond_x;
  Range plain = plain_steps(f, x, tile, sum, in_vectors);
  const bool whole = is_aligned(f.first, f.ld) && (f.k_contiguous ? sum.end : f.extent) % VECTOR == 0;
  if (RAGGED != 0 && !f.k_up_to_x && (whole || !in_vectors)) plain.end = sum.end + (STAGES - 1) * TILE_K;
  return plain;
}

// The factor has `xs` rows and `ks` terms left from the tile's corner on.
INLINE void copy_plain(__local scalar *to, __global const scalar *from, Factor f, Share share, int tile,
                       int xs, int ks, bool in_vectors, int i) {
  if (i >= LOADS(f.k_contiguous, tile) || !in_tile(f, share, i)) return;
  const int dx = i * share.x_step, dk = i * share.k_step;
  from += i * share_stride(f, share);
  const int column = f.k_contiguous ? share.k : share.x, columns = f.k_contiguous ? ks : xs;
  const bool row_stored = f.k_contiguous ? dx < xs - share.x : dk < ks - share.k;
  if (in_vectors && RAGGED == 0) {
    start_vec_copy(place_in(to, f, tile, share.x, share.k, dx, dk), from);
  } else if (in_vectors) {
    start_vec_copy_if(place_in(to, f, tile, share.x, share.k, dx, dk), from, row_stored && column < columns);
  } else {
    // The row is dealt out anew, so that neighbouring items copy neighbouring scalars.
    const int first = column / VECTOR;
    UNROLLED for (int e = 0; e < VECTOR; e++) {
      const int across = e * share.in_row;
      start_scalar_copy(f.k_contiguous ? place_in(to, f, tile, share.x, first, dx, across)
                                       : place_in(to, f, tile, first, share.k, across, dk),
                        from + (first - column) + across, RAGGED == 0 || (row_stored && across < columns - first));
    }
  }
}

INLINE void copy_guarded(__local scalar *stage, __global const scalar *from, Factor f, Share share,
                         int tile, int x0, int k0, int k_end) {
  _Pragma("unroll 1") for (int i = 0; i < LOADS(f.k_contiguous, tile) && in_tile(f, share, i); i++) {
    __local scalar *to = place_in(stage, f, tile, share.x + i * share.x_step, share.k + i * share.k_step, 0, 0);
    UNROLLED for (int e = 0; e < VECTOR; e++) {
      const int x = x0 + share.x + i * share.x_step + (f.k_contiguous ? 0 : e);
      const int k = k0 + share.k + i * share.k_step + (f.k_contiguous ? e : 0);
      const bool stored = is_stored(f, x, k, k_end);
      if (f.unit && x == k)
        to[e] = ONE;
      else if (f.hermitian && (x == k || is_mirror_image(f, x, k)))  // a copy cannot change what it copies
        to[e] = element(f, x, k, k_end);
      else
        start_scalar_copy(to + e, !stored ? f.first : f.mirrored ? source(f, x, k) : from + e, stored);
    }
    from += share_stride(f, share);
  }
}

// What one lane holds of MMA_K columns of A and rows of B, real and imaginary parts apart.
typedef struct {
  double a[PARTS][BLOCKS_M][MMA_K / 2], b[PARTS][BLOCKS_N][MMA_K / 4];
} Fragments;

#if COMPLEX
#define SPLIT(parts, index, value) parts[0] index = (value).x, parts[1] index = (value).y
#else
#define SPLIT(parts, index, value) parts[0] index = (value)
#endif

// The row and column, within the tile, at which this warp's sums start.
INLINE int2 own_block(void) {
  const int warp = get_local_id(0) / 32;
  return (int2)(warp / (TILE_N / WARP_N) * WARP_M, warp % (TILE_N / WARP_N) * WARP_N);
}

INLINE void read_fragments(Fragments *to, __local scalar *stage, Factor fa, Factor fb, int k) {
  const int g = get_local_id(0) % 32 / 4, q = get_local_id(0) % 4, row = own_block().x + g, column = own_block().y + g;
  UNROLLED for (int i = 0; i < BLOCKS_M; i++) {
    UNROLLED for (int e = 0; e < MMA_K / 2; e++) {
      const scalar value = *place_in(stage, fa, TILE_M, row, q, 16 * i + e % 2 * 8, k + e / 2 * 4);
      SPLIT(to->a, [i][e], value);
    }
  }
  UNROLLED for (int j = 0; j < BLOCKS_N; j++) {
    UNROLLED for (int e = 0; e < MMA_K / 4; e++) {
      const scalar value = *place_in(stage + EXTENT_A, fb, TILE_N, column, q, 8 * j, k + 4 * e);
      SPLIT(to->b, [j][e], value);
    }
  }
}

// On the integer units: the fp64 units are the bottleneck.
INLINE double negate_if(bool flip, double x) { return as_double(as_ulong(x) ^ (ulong)flip << 63); }

// Block row i. Since A conj(B) = conj(conj(A) B), only A is ever conjugated here.
INLINE void multiply_row(double sums[PARTS][BLOCKS_M][BLOCKS_N][4], const Fragments *f, int i,
                         bool conjugate_a) {
  UNROLLED for (int part = 0; part < PARTS; part++) {
    UNROLLED for (int j = 0; j < BLOCKS_N; j++) warp_multiply(sums[part][i][j], f->a[0][i], f->b[part][j]);
  }
#if COMPLEX
  UNROLLED for (int part = 0; part < 2; part++) {
    double imaginary[MMA_K / 2];
    UNROLLED for (int e = 0; e < MMA_K / 2; e++) imaginary[e] = negate_if(conjugate_a == part, f->a[1][i][e]);
    UNROLLED for (int j = 0; j < BLOCKS_N; j++) warp_multiply(sums[part][i][j], imaginary, f->b[1 - part][j]);
  }
#endif
}

// Adds the terms of `sum` to this warp's sums, which are conjugated if B is.
INLINE void add_terms(double sums[PARTS][BLOCKS_M][BLOCKS_N][4], __local scalar *ring, Factor fa, Factor fb,
                      int2 tile, Range sum) {
  const Share share_a = own_share(fa, TILE_M), share_b = own_share(fb, TILE_N);
  const Range plain = overlap(copied_plainly(fa, tile.x, TILE_M, sum, A_IN_VECTORS),
                              copied_plainly(fb, tile.y, TILE_N, sum, B_IN_VECTORS));
  __global const scalar *next_a = address(fa, tile.x + share_a.x, sum.begin + share_a.k);
  __global const scalar *next_b = address(fb, tile.y + share_b.x, sum.begin + share_b.k);
  __local scalar *to_a = ring, *to_b = ring + EXTENT_A;

#define COPY_PLAIN(stage, turn, turns)                                                          \
  UNROLLED for (int copy = 0; copy < COPIES; copy++) {                                          \
    if (copy * (turns) / COPIES != (turn)) continue;                                            \
    if (copy < COPIES_A)                                                                        \
      copy_plain(to_a + (stage), next_a, fa, share_a, TILE_M, fa.extent - tile.x, sum.end - k0, \
                 A_IN_VECTORS, copy);                                                           \
    else                                                                                        \
      copy_plain(to_b + (stage), next_b, fb, share_b, TILE_N, fb.extent - tile.y, sum.end - k0, \
                 B_IN_VECTORS, copy - COPIES_A);                                                \
  }
#define COPY_GUARDED(stage)                                                         \
  if (k0 < sum.end) {                                                               \
    copy_guarded(to_a + (stage), next_a, fa, share_a, TILE_M, tile.x, k0, sum.end); \
    copy_guarded(to_b + (stage), next_b, fb, share_b, TILE_N, tile.y, k0, sum.end); \
  }
#define END_COPIES           \
  end_batch_of_copies();     \
  next_a += step_stride(fa); \
  next_b += step_stride(fb); \
  k0 += TILE_K;
#define TURN_RING               \
  AWAIT_ALL_BUT(STAGES - 2);    \
  barrier(CLK_LOCAL_MEM_FENCE); \
  spent = current;              \
  current = current == (STAGES - 1) * STAGE ? 0 : current + STAGE;
#define READ(slice) read_fragments(&fragments[(slice) % 2], ring + current, fa, fb, (slice) * MMA_K);

// The copies are spread among the multiplications. Made all at once, they would leave the matrix
// units idle, since the warps of a group reach them together.
#define STEP(is_plain)                                                                            \
  UNROLLED for (int slice = 0; slice < SLICES; slice++) {                                         \
    if (READ_AHEAD && slice == SLICES - 1) { END_COPIES TURN_RING }                               \
    READ((slice + READ_AHEAD) % SLICES)                                                           \
    UNROLLED for (int i = 0; i < BLOCKS_M; i++) {                                                 \
      multiply_row(sums, &fragments[slice % 2], i, fa.conjugated != fb.conjugated);               \
      if (is_plain) { COPY_PLAIN(spent, slice * BLOCKS_M + i, (SLICES - READ_AHEAD) * BLOCKS_M) } \
    }                                                                                             \
    if (!is_plain && slice == 0) { COPY_GUARDED(spent) }                                          \
  }                                                                                               \
  if (!READ_AHEAD) { END_COPIES TURN_RING }

  Fragments fragments[2];
  // k0 is the step being copied, STAGES - 1 ahead of the step being multiplied.
  int k0 = sum.begin, spent, current = (STAGES - 1) * STAGE;
  _Pragma("unroll 1") for (int stage = 0; stage < current; stage += STAGE) {
    if (contains(plain, k0)) { COPY_PLAIN(stage, 0, 1) } else { COPY_GUARDED(stage) }
    END_COPIES
  }
  TURN_RING
  if (READ_AHEAD) { READ(0) }
  while (k0 < sum.end + (STAGES - 1) * TILE_K) {
    while (contains(plain, k0)) { STEP(true) }
    if (RAGGED != 0 && k0 >= sum.end + (STAGES - 1) * TILE_K) break;
    STEP(false)
  }
  // Zeros may still be on their way to local memory, which is about to be used again.
  if (RAGGED) { AWAIT_ALL_BUT(0); }
}

// A mirrored factor's terms fall in two parts. One is all mirror images, and so the transpose of a
// plain factor. The other is as it is stored, but for the steps that cross the diagonal.
INLINE Factor part_of(Factor f, bool is_second) {
  if (f.mirrored && f.mirrors_beyond_x == is_second) {
    f.conjugated ^= f.hermitian;
    f.k_contiguous = f.mirrored = f.hermitian = false;
  }
  return f;
}
INLINE int second_part_begins(Factor f, int x, int tile) {
  return (f.mirrors_beyond_x ? ceil_div(x + tile, TILE_K) : x / TILE_K) * TILE_K;
}

// A patch holds eight rows of a warp's sums.
#define PATCH_PITCH (WARP_N | 8)
#define PATCH (8 * PATCH_PITCH)

__kernel WORK_GROUP(GROUP) void multiply(const Product all, OPERANDS) {
  __local scalar ring[LARGER(STAGES * STAGE, USES_PATCHES * GROUP / 32 * PATCH)] __attribute__((aligned(128)));
  if (all.m == 0) return;
  const Product p = own_member(all);
  alpha = alpha_for(mode_of(p), alpha);
  Factor fa = factor_a(p, a), fb = factor_b(p, b);
  const Output out = output_of(p, c);
  const int2 tile = own_tile(p);
  if (!any_wanted(out, tile.x, TILE_M, tile.y, TILE_N)) return;
  Range sum = nonzero_part(nonzero_part(own_slice(p.k, TILE_K), fa, tile.x, TILE_M), fb, tile.y, TILE_N);

#define EACH_SUM(step)                          \
  UNROLLED for (int i = 0; i < BLOCKS_M; i++)   \
    UNROLLED for (int j = 0; j < BLOCKS_N; j++) \
      UNROLLED for (int e = 0; e < 4; e += step)
  double sums[PARTS][BLOCKS_M][BLOCKS_N][4] = {0};
#if FIXED_MODE & (A_MIRRORED | B_MIRRORED)
  const int middle =
      fa.mirrored ? second_part_begins(fa, tile.x, TILE_M) : second_part_begins(fb, tile.y, TILE_N);
  const Range first = {sum.begin, min(sum.end, middle)};
  if (first.begin < first.end) add_terms(sums, ring, part_of(fa, false), part_of(fb, false), tile, first);
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_SUM(1) sums[PARTS - 1][i][j][e] = negate_if(fb.hermitian, sums[PARTS - 1][i][j][e]);
  fa = part_of(fa, true), fb = part_of(fb, true), sum.begin = max(sum.begin, middle);
  if (sum.begin < sum.end) add_terms(sums, ring, fa, fb, tile, sum);
#else
  add_terms(sums, ring, fa, fb, tile, sum);
#endif

#if COMPLEX
#define SUM(i, j, e) conjugate_if(fb.conjugated, (scalar)(sums[0][i][j][e], sums[1][i][j][e]))
#else
#define SUM(i, j, e) sums[0][i][j][e]
#endif
#define ROW(i, e) (tile.x + own_block().x + 16 * (i) + g + (e) / 2 * 8)
#define COLUMN(j, e) (tile.y + own_block().y + 8 * (j) + 2 * q + (e) % 2)
#define UPDATE_ROWS(in_vectors, adds)                                                                  \
  UNROLLED for (int i = 0; i < BLOCKS_M; i++) {                                                        \
    UNROLLED for (int e = 0; e < 4; e += VECTOR) {                                                     \
      Elements strips[BLOCKS_N];                                                                       \
      UNROLLED for (int j = 0; j < BLOCKS_N; j++) {                                                    \
        UNROLLED for (int v = 0; v < VECTOR; v++) strips[j].at[v] = SUM(i, j, e + v);                  \
      }                                                                                                \
      update_strips(out, ROW(i, e), COLUMN(0, e), 8, strips, BLOCKS_N, in_vectors, adds, alpha, beta); \
    }                                                                                                  \
  }
  const int g = get_local_id(0) % 32 / 4, q = get_local_id(0) % 4;
  bool finite = true;
  EACH_SUM(1) {
    const bool in_first_row = i == 0 && e < 2, in_first_column = j == 0 && e % 2 == 0;
    if (A_IS_TRIANGLE ? in_first_row : B_IS_TRIANGLE ? in_first_column : false) finite &= is_finite(SUM(i, j, e));
  }
#if RAGGED
  if (finite && takes_vectors(out, tile)) {
    if (is_zero(beta)) { UPDATE_ROWS(true, false) } else { UPDATE_ROWS(true, true) }
  } else if (USES_PATCHES) {
    __local scalar *patch = ring + get_local_id(0) / 32 * PATCH;
    UNROLLED for (int i = 0; i < BLOCKS_M; i++) {
      UNROLLED for (int e = 0; e < 4; e += 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED for (int j = 0; j < BLOCKS_N; j++)
          *(__local vec *)(patch + g * PATCH_PITCH + 8 * j + 2 * q) = (vec)(sums[0][i][j][e], sums[0][i][j][e + 1]);
        barrier(CLK_LOCAL_MEM_FENCE);
        update_from_patch(out, ROW(i, e) - g, 1, COLUMN(0, 0) - 2 * q, patch, 8, WARP_N, PATCH_PITCH, alpha, beta);
      }
    }
  } else {
    if (is_zero(beta)) { UPDATE_ROWS(false, false) } else { UPDATE_ROWS(false, true) }
#else
  if (finite && all_wanted(out, tile.x, TILE_M, tile.y, TILE_N)) {
    EACH_SUM(VECTOR) {
      Elements pair;
      UNROLLED for (int v = 0; v < VECTOR; v++) pair.at[v] = SUM(i, j, e + v);
      vec_update(out.first + ROW(i, e) * out.ld + COLUMN(j, e), pair.whole, alpha, beta);
    }
  } else {
    EACH_SUM(1) update_wanted(out, ROW(i, e), COLUMN(j, e), SUM(i, j, e), alpha, beta);
#endif
    _Pragma("unroll 1") for (int at = 0; !finite && at < BLOCKS_M * BLOCKS_N * 4; at++)
      redo_if_nan(out, fa, fb, p.k, ROW(at / 4 / BLOCKS_N, at % 4), COLUMN(at / 4 % BLOCKS_N, at % 4), alpha);
  }
}
