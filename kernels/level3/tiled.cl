// The portable GPU core. Each work-item keeps ITEM_M x ITEM_N sums in registers. A and B pass
// through two buffers in local memory: while one is multiplied, the next step travels from
// global memory to registers and then into the other, so a step needs one barrier.
//
// LANES_M     a warp of 32 items is LANES_M x LANES_N; its shape decides local-memory traffic
// READ_AHEAD  1: read the next k from local memory before multiplying this one
// PEEL        1: steps that need no guards get a loop of their own, at twice the build time
// SNAKE       the order of the multiplications, which decides how often registers are reused

#define LANES_N (32 / LANES_M)
#define WARP_M (LANES_M * ITEM_M)
#define WARP_N (LANES_N * ITEM_N)

// Local tiles are [k][x]. One vector of padding spreads a transposing store over the banks.
#define PITCH_A (TILE_M / VECTOR + !(FIXED_MODE & A_TRANSPOSED))
#define PITCH_B (TILE_N / VECTOR + !!(FIXED_MODE & B_TRANSPOSED))
#define BUFFER (TILE_K * (PITCH_A + PITCH_B))

INLINE void fetch_plain(vec *to, int loads, __global const scalar *from, long stride) {
  EACH_LOAD(loads) to[i] = vec_load(from + i * stride);
}

INLINE void fetch_guarded(vec *to, int loads, __global const scalar *from, Factor f, Share share,
                          int x0, int k0, int k_end) {
  EACH_LOAD(loads) {
    Elements fetched;
    UNROLLED for (int e = 0; e < VECTOR; e++) {
      const int x = x0 + share.x + i * share.x_step + (f.k_contiguous ? 0 : e);
      const int k = k0 + share.k + i * share.k_step + (f.k_contiguous ? e : 0);
      fetched.at[e] = is_stored(f, x, k, k_end) ? from[i * share_stride(f, share) + e] : implied(f, x, k);
    }
    to[i] = fetched.whole;
  }
}

INLINE void stash(__local vec *tile, int pitch, const vec *fetched, int loads, Factor f, Share share) {
  EACH_LOAD(loads) {
    const int x = share.x + i * share.x_step, k = share.k + i * share.k_step;
    Elements v;
    v.whole = vec_conjugate_if(f.conjugated, fetched[i]);
    if (f.k_contiguous) {
      UNROLLED for (int e = 0; e < VECTOR; e++)
        ((__local scalar *)tile)[(k + e) * pitch * VECTOR + x] = v.at[e];
    } else {
      tile[k * pitch + share.x / VECTOR] = v.whole;
    }
  }
}

// An item's rows (or columns) are strips of one vector, interleaved with those of its warp.
INLINE void read_strips(scalar *to, int count, __local const vec *from, int lanes) {
  REPEAT(i, count / VECTOR, LARGER(ITEM_M, ITEM_N) / VECTOR) {
    Elements strip;
    strip.whole = from[i * lanes];
    UNROLLED for (int e = 0; e < VECTOR; e++) to[i * VECTOR + e] = strip.at[e];
  }
}

INLINE void add_outer_product(scalar sums[ITEM_M][ITEM_N], const scalar *column, const scalar *row) {
  UNROLLED for (int step = 0; step < ITEM_M * ITEM_N; step++) {
    const int inner_count = SNAKE & 2 ? ITEM_M : ITEM_N, outer = step / inner_count;
    const int inner = SNAKE & outer & 1 ? inner_count - 1 - step % inner_count : step % inner_count;
    const int i = SNAKE & 2 ? inner : outer, j = SNAKE & 2 ? outer : inner;
    sums[i][j] = times_add(column[i], row[j], sums[i][j]);
  }
}

__kernel WORK_GROUP(GROUP) void multiply(const Product p, OPERANDS) {
  __local vec buffers[2 * BUFFER];
  const Factor fa = factor_a(p, a), fb = factor_b(p, b);
  const Output out = output_of(p, c);
  const int2 tile = own_tile(p);
  // A tile outside the triangle gets an empty sum. PoCL miscompiles a return before a barrier.
  const bool wanted = any_wanted(out, tile.x, TILE_M, tile.y, TILE_N);
  const Range slice = own_slice(wanted ? p.k : 0, TILE_K);
  const Range sum = nonzero_part(nonzero_part(slice, fa, tile.x, TILE_M), fb, tile.y, TILE_N);

  const int warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
  const int strip_m = warp / (TILE_N / WARP_N) * (WARP_M / VECTOR) + lane / LANES_N;
  const int strip_n = warp % (TILE_N / WARP_N) * (WARP_N / VECTOR) + lane % LANES_N;
  const Share share_a = own_share(fa, TILE_M), share_b = own_share(fb, TILE_N);
  const Range plain_a = plain_steps(fa, tile.x, TILE_M, sum), plain_b = plain_steps(fb, tile.y, TILE_N, sum);
  const Range plain = {max(plain_a.begin, plain_b.begin), min(plain_a.end, plain_b.end)};
  __global const scalar *next_a = address(fa, tile.x + share_a.x, sum.begin + share_a.k);
  __global const scalar *next_b = address(fb, tile.y + share_b.x, sum.begin + share_b.k);

  scalar sums[ITEM_M][ITEM_N], column[2][ITEM_M], row[2][ITEM_N];
  vec fetched_a[LOADS(TILE_M)], fetched_b[LOADS(TILE_N)];
  int buffer = BUFFER;
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j++) sums[i][j] = ZERO;
  }

#define FETCH(k0, is_plain)                                                             \
  if (is_plain) {                                                                       \
    fetch_plain(fetched_a, LOADS(TILE_M), next_a, share_stride(fa, share_a));           \
    fetch_plain(fetched_b, LOADS(TILE_N), next_b, share_stride(fb, share_b));           \
  } else {                                                                              \
    fetch_guarded(fetched_a, LOADS(TILE_M), next_a, fa, share_a, tile.x, k0, sum.end);  \
    fetch_guarded(fetched_b, LOADS(TILE_N), next_b, fb, share_b, tile.y, k0, sum.end);  \
  }                                                                                     \
  next_a += step_stride(fa);                                                            \
  next_b += step_stride(fb);
#define TURN_BUFFERS                                                                          \
  buffer = BUFFER - buffer;                                                                   \
  stash(buffers + buffer, PITCH_A, fetched_a, LOADS(TILE_M), fa, share_a);                    \
  stash(buffers + buffer + TILE_K * PITCH_A, PITCH_B, fetched_b, LOADS(TILE_N), fb, share_b); \
  barrier(CLK_LOCAL_MEM_FENCE);
#define READ(k)                                                                             \
  read_strips(column[(k) % 2], ITEM_M, buffers + buffer + (k) * PITCH_A + strip_m, LANES_M); \
  read_strips(row[(k) % 2], ITEM_N, buffers + buffer + TILE_K * PITCH_A + (k) * PITCH_B + strip_n, LANES_N);
#define STEP(is_plain)                                      \
  FETCH(k0, is_plain)                                       \
  UNROLLED for (int k = 0; k < TILE_K; k++) {               \
    if (READ_AHEAD && k == TILE_K - 1) { TURN_BUFFERS }     \
    READ((k + READ_AHEAD) % TILE_K)                         \
    add_outer_product(sums, column[k % 2], row[k % 2]);     \
  }                                                         \
  if (!READ_AHEAD) { TURN_BUFFERS }                         \
  k0 += TILE_K;

  FETCH(sum.begin, contains(plain, sum.begin))
  TURN_BUFFERS
  if (READ_AHEAD) { READ(0) }
  // k0 is the step being fetched, one ahead of the step being multiplied.
  for (int k0 = sum.begin + TILE_K; k0 < sum.end + TILE_K;) {
#if PEEL
    while (contains(plain, k0)) { STEP(true) }
    STEP(false)
#else
    STEP(contains(plain, k0))
#endif
  }

  const int first_row = tile.x + strip_m * VECTOR, first_column = tile.y + strip_n * VECTOR;
#define ROW(i) (first_row + (i) / VECTOR * LANES_M * VECTOR + (i) % VECTOR)
#define COLUMN(j) (first_column + (j) / VECTOR * LANES_N * VECTOR + (j) % VECTOR)
  if (all_wanted(out, tile.x, TILE_M, tile.y, TILE_N)) {
    UNROLLED for (int i = 0; i < ITEM_M; i++) {
      UNROLLED for (int j = 0; j < ITEM_N; j += VECTOR) {
        Elements strip;
        UNROLLED for (int e = 0; e < VECTOR; e++) strip.at[e] = sums[i][j + e];
        vec_update(out.first + ROW(i) * out.ld + COLUMN(j), strip.whole, alpha, beta);
      }
    }
  } else if (wanted) {
    // A rolled loop over the rows, which move up in turn: unrolled, it would double the build time.
    _Pragma("unroll 1") for (int i = 0; i < ITEM_M; i++) {
      UNROLLED for (int j = 0; j < ITEM_N; j++) {
        update_wanted(out, ROW(i), COLUMN(j), sums[0][j], alpha, beta);
        UNROLLED for (int below = 1; below < ITEM_M; below++) sums[below - 1][j] = sums[below][j];
      }
    }
  }
}
