// The portable GPU core. Each work-item keeps ITEM_M x ITEM_N sums in registers. A and B pass
// through two buffers in local memory: while one is multiplied, the next step travels from
// global memory to registers and then into the other, so a step needs one barrier.
//
// LANES_M     a warp of 32 items is LANES_M x LANES_N; its shape decides local-memory traffic
// READ_AHEAD  1: read the next k from local memory before multiplying this one
// PEEL        1: steps that need no guards get a loop of their own, at twice the build time
// TEAMS       see results.cl; a team is whole warps, and takes DEPTH terms of each step
// SNAKE       the order of the multiplications, which decides how often registers are reused

#define LANES_N (32 / LANES_M)
#define WARP_M (LANES_M * ITEM_M)
#define WARP_N (LANES_N * ITEM_N)
#define TEAM (GROUP / TEAMS)
#define DEPTH (TILE_K / TEAMS)

// Local tiles are [k][x]. Padding spreads a transposing store over the banks: a vector after each row,
// or less in a deep tile, of which a warp stores fewer columns at once. All is in vectors.
#define PADDING(k) (TILE_K <= 8 ? (k) : (k) / VECTOR * LARGER(1, 8 * VECTOR / TILE_K))
#define ROW_START(along_k, tile, k) ((k) * ((tile) / VECTOR) + ((along_k) ? PADDING(k) : 0))
#define ROW_A(k) ROW_START(A_ALONG_K, TILE_M, k)
#define ROW_B(k) ROW_START(B_ALONG_K, TILE_N, k)
#define BUFFER (ROW_A(TILE_K) + ROW_B(TILE_K))

// A patch (see results.cl) holds one row of each of a warp's items, if the buffers have room for that.
#define THROUGH_PATCHES (USES_PATCHES && GROUP * ITEM_N <= 2 * TILE_K * (TILE_M + TILE_N))

#define EACH_LOAD(count) REPEAT(i, count, LARGER(LOADS_A, LOADS_B))

// A tile that overhangs its factor needs no guards: what lies beyond the edge only reaches sums that
// are not stored, so with RAGGED an item loads some other part of the factor in its place.
INLINE __global const operand *first_load(Factor f, Share share, int x0, int k0) {
  return address(f, !RAGGED || x0 + share.x < f.extent ? x0 + share.x : x0, k0 + share.k);
}

// Neighbouring items have neighbouring x, so their mirror images lie side by side too.
INLINE vec gather_mirrored(Factor f, int x, int k) {
  Elements gathered;
  UNROLLED for (int e = 0; e < VECTOR; e++) gathered.at[e] = load(source(f, x, k + e));
  return gathered.whole;
}

INLINE void fetch_plain(vec *to, int loads, __global const operand *from, Factor f, Share share, int x0,
                        int k0, bool in_vectors) {
  EACH_LOAD(loads) {
    const bool overhangs = RAGGED != 0 && f.k_contiguous && i * share.x_step >= f.extent - x0 - share.x;
    __global const operand *first = from + (overhangs ? 0 : i * share_stride(f, share));
    const int x = x0 + share.x + i * share.x_step, k = k0 + share.k;
    if (f.mirrored && in_tile(f, share, i) && !all_stored(f, x, 1, k, VECTOR, INT_MAX))
      to[i] = gather_mirrored(f, min(x, f.extent - 1), k);
    else
      to[i] = !in_tile(f, share, i) ? ZEROS : in_vectors ? vec_load(first) : vec_gather(first, 1, VECTOR);
  }
}

INLINE void fetch_guarded(vec *to, int loads, __global const operand *from, Factor f, Share share,
                          int x0, int k0, int k_end) {
  EACH_LOAD(loads) {
    Elements fetched;
    UNROLLED for (int e = 0; e < VECTOR; e++) {
      const int x = x0 + share.x + i * share.x_step + (f.k_contiguous ? 0 : e);
      const int k = k0 + share.k + i * share.k_step + (f.k_contiguous ? e : 0);
      __global const operand *place = f.mirrored ? source(f, x, k) : from + (i * share_stride(f, share) + e);
      fetched.at[e] = is_stored(f, x, k, k_end) ? load(place) : implied(f, x, k);
    }
    to[i] = fetched.whole;
  }
}

INLINE void stash(__local vec *to, int tile, const vec *fetched, int loads, Factor f, Share share, int x0,
                  int k0) {
  const int pitch = ROW_START(f.k_contiguous, tile, 1);
  EACH_LOAD(loads) {
    const int x = share.x + i * share.x_step, k = share.k + i * share.k_step;
    Elements v;
    v.whole = vec_conjugate_if(f.conjugated, fetched[i]);
    REPEAT(e, f.hermitian ? VECTOR : 0, VECTOR) v.at[e] = as_meant(f, x0 + x, k0 + k + e, v.at[e]);
    if (!in_tile(f, share, i)) continue;
    if (f.k_contiguous) {
      UNROLLED for (int e = 0; e < VECTOR; e++)
        ((__local scalar *)to)[(ROW_START(true, tile, k) + e * pitch) * VECTOR + x] = v.at[e];
    } else {
      to[k * pitch + share.x / VECTOR] = v.whole;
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

INLINE Elements strip_of(const scalar *sums) {
  Elements strip;
  UNROLLED for (int e = 0; e < VECTOR; e++) strip.at[e] = sums[e];
  return strip;
}

INLINE void add_outer_product(scalar sums[ITEM_M][ITEM_N], const scalar *column, const scalar *row) {
  UNROLLED for (int step = 0; step < ITEM_M * ITEM_N; step++) {
    const int inner_count = SNAKE & 2 ? ITEM_M : ITEM_N, outer = step / inner_count;
    const int inner = SNAKE & outer & 1 ? inner_count - 1 - step % inner_count : step % inner_count;
    const int i = SNAKE & 2 ? inner : outer, j = SNAKE & 2 ? outer : inner;
    sums[i][j] = times_add(column[i], row[j], sums[i][j]);
  }
}

__kernel WORK_GROUP(GROUP) void multiply(const Product all, OPERANDS) {
  __local vec buffers[LARGER(2 * BUFFER, TEAMS > 1 ? TEAMS * PART / VECTOR : 0)];
  const Product p = own_member(all);
  alpha = alpha_for(mode_of(p), alpha);
  const Factor fa = factor_a(p, a), fb = factor_b(p, b);
  const Output out = output_of(p, c);
  const int2 tile = own_tile(p);
  // A tile outside the triangle gets an empty sum. PoCL miscompiles a return before a barrier.
  const bool wanted = any_wanted(out, tile.x, TILE_M, tile.y, TILE_N);
  const Range slice = own_slice(wanted ? p.k : 0, TILE_K);
  const Range sum = nonzero_part(nonzero_part(slice, fa, tile.x, TILE_M), fb, tile.y, TILE_N);

  const int team = TEAMS > 1 ? get_local_id(0) / TEAM : 0;
  const int warp = (get_local_id(0) - team * TEAM) / 32, lane = get_local_id(0) % 32;
  const int strip_m = warp / (TILE_N / WARP_N) * (WARP_M / VECTOR) + lane / LANES_N;
  const int strip_n = warp % (TILE_N / WARP_N) * (WARP_N / VECTOR) + lane % LANES_N;
  const Share share_a = own_share(fa, TILE_M), share_b = own_share(fb, TILE_N);
  const Range plain = overlap(plain_steps(fa, tile.x, TILE_M, sum, A_IN_VECTORS),
                              plain_steps(fb, tile.y, TILE_N, sum, B_IN_VECTORS));
  __global const operand *next_a = first_load(fa, share_a, tile.x, sum.begin);
  __global const operand *next_b = first_load(fb, share_b, tile.y, sum.begin);

  scalar sums[ITEM_M][ITEM_N], column[2][ITEM_M], row[2][ITEM_N];
  vec fetched_a[LOADS_A], fetched_b[LOADS_B];
  int buffer = BUFFER;
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j++) sums[i][j] = ZERO;
  }

#define FETCH(k0, is_plain)                                                         \
  if (is_plain) {                                                                   \
    fetch_plain(fetched_a, LOADS_A, next_a, fa, share_a, tile.x, k0, A_IN_VECTORS); \
    fetch_plain(fetched_b, LOADS_B, next_b, fb, share_b, tile.y, k0, B_IN_VECTORS); \
  } else {                                                                          \
    fetch_guarded(fetched_a, LOADS_A, next_a, fa, share_a, tile.x, k0, sum.end);    \
    fetch_guarded(fetched_b, LOADS_B, next_b, fb, share_b, tile.y, k0, sum.end);    \
  }                                                                                 \
  next_a += step_stride(fa);                                                        \
  next_b += step_stride(fb);
#define TURN_BUFFERS(k0)                                                                        \
  buffer = BUFFER - buffer;                                                                     \
  stash(buffers + buffer, TILE_M, fetched_a, LOADS_A, fa, share_a, tile.x, k0);                 \
  stash(buffers + buffer + ROW_A(TILE_K), TILE_N, fetched_b, LOADS_B, fb, share_b, tile.y, k0); \
  barrier(CLK_LOCAL_MEM_FENCE);
#define READ(k)                                                                                               \
  read_strips(column[(k) % 2], ITEM_M, buffers + buffer + team * ROW_A(DEPTH) + ROW_A(k) + strip_m, LANES_M); \
  read_strips(row[(k) % 2], ITEM_N,                                                                           \
              buffers + buffer + ROW_A(TILE_K) + team * ROW_B(DEPTH) + ROW_B(k) + strip_n, LANES_N);
#define STEP(is_plain)                                     \
  FETCH(k0, is_plain)                                      \
  UNROLLED for (int k = 0; k < DEPTH; k++) {               \
    if (READ_AHEAD && k == DEPTH - 1) { TURN_BUFFERS(k0) } \
    READ((k + READ_AHEAD) % DEPTH)                         \
    add_outer_product(sums, column[k % 2], row[k % 2]);    \
  }                                                        \
  if (!READ_AHEAD) { TURN_BUFFERS(k0) }                    \
  k0 += TILE_K;

  FETCH(sum.begin, contains(plain, sum.begin))
  TURN_BUFFERS(sum.begin)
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

#if TEAMS > 1
#define SPREAD(i, lanes) ((i) / VECTOR * (lanes) * VECTOR + (i) % VECTOR)
  __local vec *part = buffers + (team * PART + strip_m * VECTOR * TILE_N) / VECTOR + strip_n;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j += VECTOR)
      part[(SPREAD(i, LANES_M) * TILE_N + SPREAD(j, LANES_N)) / VECTOR] = strip_of(sums[i] + j).whole;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  add_up_teams(out, fa, fb, p.k, tile, (__local const scalar *)buffers, alpha, beta);
#else
  const int first_row = tile.x + strip_m * VECTOR, first_column = tile.y + strip_n * VECTOR;
#define ROW(i) (first_row + (i) / VECTOR * LANES_M * VECTOR + (i) % VECTOR)
#define COLUMN(j) (first_column + (j) / VECTOR * LANES_N * VECTOR + (j) % VECTOR)
#define UPDATE_ROW(i, own, in_vectors, adds)                                                        \
  {                                                                                                 \
    Elements strips[ITEM_N / VECTOR];                                                               \
    UNROLLED for (int j = 0; j < ITEM_N; j += VECTOR) strips[j / VECTOR] = strip_of(own + j);       \
    update_strips(out, ROW(i), first_column, LANES_N * VECTOR, strips, ITEM_N / VECTOR, in_vectors, \
                  adds, alpha, beta);                                                               \
  }
  bool finite = true;
  REPEAT(i, B_IS_TRIANGLE ? ITEM_M : 0, ITEM_M) finite &= is_finite(sums[i][0]);
  REPEAT(j, A_IS_TRIANGLE ? ITEM_N : 0, ITEM_N) finite &= is_finite(sums[0][j]);
#if RAGGED
  if (finite && takes_vectors(out, tile)) {
    if (is_zero(beta)) {
      UNROLLED for (int i = 0; i < ITEM_M; i++) UPDATE_ROW(i, sums[i], true, false)
    } else {
      UNROLLED for (int i = 0; i < ITEM_M; i++) UPDATE_ROW(i, sums[i], true, true)
    }
#else
  if (finite && all_wanted(out, tile.x, TILE_M, tile.y, TILE_N)) {
    UNROLLED for (int i = 0; i < ITEM_M; i++) {
      UNROLLED for (int j = 0; j < ITEM_N; j += VECTOR)
        vec_update(out.first + ROW(i) * out.ld + COLUMN(j), strip_of(sums[i] + j).whole, alpha, beta);
    }
#endif
  } else if (wanted) {
    // A rolled loop over the rows, which move up in turn: unrolled, it would double the build time.
    _Pragma("unroll 1") for (int i = 0; i < ITEM_M; i++) {
#if THROUGH_PATCHES
      __local vec *patch = buffers + warp * 32 * ITEM_N / VECTOR;
      barrier(CLK_LOCAL_MEM_FENCE);
      UNROLLED for (int j = 0; j < ITEM_N; j += VECTOR)
        patch[(lane / LANES_N * WARP_N + j * LANES_N) / VECTOR + lane % LANES_N] = strip_of(sums[0] + j).whole;
      barrier(CLK_LOCAL_MEM_FENCE);
      update_from_patch(out, ROW(i) - lane / LANES_N * VECTOR, VECTOR, first_column - lane % LANES_N * VECTOR,
                        (__local const scalar *)patch, LANES_M, WARP_N, WARP_N, alpha, beta);
#elif RAGGED
      UPDATE_ROW(i, sums[0], false, !is_zero(beta))
#endif
      UNROLLED for (int j = 0; j < ITEM_N; j++) {
        if (!RAGGED) update_wanted(out, ROW(i), COLUMN(j), sums[0][j], alpha, beta);
        UNROLLED for (int below = 1; below < ITEM_M; below++) sums[below - 1][j] = sums[below][j];
      }
    }
    _Pragma("unroll 1") for (int at = 0; !finite && at < ITEM_M * ITEM_N; at++)
      redo_if_nan(out, fa, fb, p.k, ROW(at / ITEM_N), COLUMN(at % ITEM_N), alpha);
  }
#endif
}
