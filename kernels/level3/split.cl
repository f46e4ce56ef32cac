// The single-precision core for Hopper's matrix units, on factors that split_pack.cl has cut into
// pieces. With a = a0 + a1 + a2, and b likewise, it adds up the six products ai bj with i + j <= 2.
// Each is exact, and the other three come to at most 2^-24 of a b. The unit truncates its sums,
// so it gets only one step's terms, the smallest first, and the steps are added up outside it.
// The idea is Ootomo and Yokota's (arXiv 2203.03341).
//
// The last warp has the copy engine fill a ring of STAGES steps in local memory. Each four of the
// others multiply 64 rows of the tile; while they add, the next four keep the unit busy. A
// work-group takes tile after tile, so that the ring is full again once it has written one.
//
// BAND  work-groups that run together take a block of C this many tiles high, and share the cache

#define WORKERS (TILE_M / 16)  // warps that multiply
#define A_UNITS (TILE_M * ROW_UNITS)
#define B_UNITS (TILE_N * PARTS * ROW_UNITS)
#define STAGE_UNITS (A_UNITS + B_UNITS)

typedef struct {
  uint4 a[A_UNITS], b[B_UNITS];
} Stage;

typedef struct {
  Stage stages[STAGES];
  Signal filled[STAGES], emptied[STAGES];
} Ring;

INLINE Span own_share_of_spans(__global const uint4 *workspace, Packed packed) {
  __global const Span *spans = (__global const Span *)(workspace + packed.spans);
  Span span = empty_span();
  _Pragma("unroll 4") for (int i = get_local_id(0); i < packed.groups; i += GROUP)
    span = joined(span, spans[i]);
  return span;
}

// The row (x) and column (y) at which a tile starts. With a triangular factor the longest sums go first.
INLINE int2 tile_at(int index, int tiles_m, int tiles_n, int triangle) {
  const int band = triangle & (B_LOWER | B_UPPER) ? tiles_m : triangle ? 1 : BAND;
  const int top = index / tiles_n / band * band, height = min(band, tiles_m - top);
  const int within = index - top * tiles_n, down = top + within % height, across = within / height;
  return (int2)((triangle & A_LOWER ? tiles_m - 1 - down : down) * TILE_M,
                (triangle & B_UPPER ? tiles_n - 1 - across : across) * TILE_N);
}

// d = the sum over a step.
INLINE void multiply_step(float *d, Block a, Block b) {
  begin_products();
  UNROLLED for (int order = PIECES - 1; order >= 0; order--) {
    UNROLLED for (int i = 0; i < PIECES; i++) {
      UNROLLED for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
        const int place_a = i * PIECE_UNITS + 8 * chunk, place_b = (order - i) * PIECE_UNITS + 8 * chunk;
        const bool is_first = order == PIECES - 1 && place_a == 0;
        if (i <= order) start_product(d, block_after(a, place_a), block_after(b, place_b), !is_first);
      }
    }
  }
  commit_products();
  finish_products(d);
}

// Two sums that lie side by side in C.
typedef union {
  float2 whole;
  scalar at[2 / PARTS];
} Pair;

#define EACH_PAIR UNROLLED for (int i = 0; i < SUMS / 2; i++)
#define EACH_OF_PAIR UNROLLED for (int e = 0; e < 2 / PARTS; e++)
#define ROW (row + i % 2 * 8)
#define COLUMN (column + i / 2 * (8 / PARTS))
#define PLACE (out.first + ROW * out.ld + column + i / 2 * (8 / PARTS))
#define IS_WANTED (ROW < out.m && COLUMN + e < out.n && in_output(out.mode, ROW, COLUMN + e))
#define AS_KEPT(value) real_if(is_real_output(out.mode, ROW, COLUMN + e), value)

// All old values are read before any is written, or each read would wait for the write before it.
INLINE void update_tile(Output out, int row, int column, bool whole, const float *sums, scalar alpha,
                        scalar beta) {
  Pair pairs[SUMS / 2];
  EACH_PAIR {
    pairs[i].whole = (float2)(sums[2 * i], sums[2 * i + 1]);
    EACH_OF_PAIR pairs[i].at[e] = times(alpha, pairs[i].at[e]);
  }
  if (!is_zero(beta)) {
    EACH_PAIR {
      Pair old;
      if (whole) old.whole = *(__global const float2 *)PLACE;
      else EACH_OF_PAIR old.at[e] = IS_WANTED ? AS_KEPT(PLACE[e]) : ZERO;
      EACH_OF_PAIR pairs[i].at[e] = times_add(beta, old.at[e], pairs[i].at[e]);
    }
  }
  EACH_PAIR {
    if (whole) *(__global float2 *)PLACE = pairs[i].whole;
    else EACH_OF_PAIR if (IS_WANTED) PLACE[e] = AS_KEPT(pairs[i].at[e]);
  }
}

// One item loads and the workers multiply. Both go through the same tiles and steps, each at its own pace.
INLINE void take_tiles(bool loads, bool multiplies, int warp, __local Ring *ring, SplitProduct s,
                       scalar alpha, scalar beta, __global const uint4 *workspace, __global scalar *c) {
  const Product p = s.product;
  const int mode = mode_of(p);
  alpha = alpha_for(mode, alpha);
  const Factor fa = factor_a(p, 0), fb = factor_b(p, 0);  // for their triangles
  const Block first_a = block_at(ring->stages[0].a + warp / 4 * 64 * ROW_UNITS, OCTET_UNITS);
  const Block first_b = block_at(ring->stages[0].b, OCTET_UNITS);
  const int tiles_m = ceil_div(p.m, TILE_M), tiles_n = ceil_div(p.n, TILE_N), lane = get_local_id(0) % 32;
  int stage = 0;
  bool odd_lap = false;
  const int tiles = tiles_m * tiles_n * members_in(p.stack, mode);
  for (int index = get_group_id(0); index < tiles; index += get_num_groups(0)) {
    const uint member = member_at(p.stack, mode, index);
    const Output out = output_of(member_of(p, member), c);
    const Packed packed_a = packed_member(s.a, member, p.k), packed_b = packed_member(s.b, member, p.k);
    const int2 tile = tile_at(within_member(p.stack, mode, index), tiles_m, tiles_n, TRIANGULAR(mode));
    const Range slice = own_slice(any_wanted(out, tile.x, TILE_M, tile.y, TILE_N) ? p.k : 0, STEP);
    const Range sum = nonzero_part(nonzero_part(slice, fa, tile.x, TILE_M), fb, tile.y, TILE_N);
    float sums[SUMS], d[SUMS];
    UNROLLED for (int i = 0; i < SUMS; i++) sums[i] = d[i] = 0;

    _Pragma("unroll 1") for (int k = sum.begin; k < sum.end; k += STEP) {
      __local Signal *filled = ring->filled + stage, *emptied = ring->emptied + stage;
      if (loads) {
        __local Stage *to = ring->stages + stage;
        await(emptied, !odd_lap);
        arrive_expecting(filled, STAGE_UNITS);
        start_bulk_copy(to->a, workspace + octet_place(packed_a, k / STEP, tile.x), A_UNITS, filled);
        start_bulk_copy(to->b, workspace + octet_place(packed_b, k / STEP, tile.y * PARTS), B_UNITS, filled);
      }
      if (multiplies) {
        await(filled, odd_lap);
        const int place = stage * STAGE_UNITS;
        multiply_step(d, block_after(first_a, place), block_after(first_b, place));
        if (lane == 0) arrive(emptied);
        UNROLLED for (int i = 0; i < SUMS; i++) sums[i] += d[i];
      }
      if (++stage == STAGES) stage = 0, odd_lap = !odd_lap;
    }

    if (multiplies && any_wanted(out, tile.x, TILE_M, tile.y, TILE_N)) {
      const int row = tile.x + 16 * warp + lane / 4, column = tile.y + lane % 4 * (2 / PARTS);
      if (all_wanted(out, tile.x, TILE_M, tile.y, TILE_N))
        update_tile(out, row, column, true, sums, alpha, beta);
      else
        update_tile(out, row, column, false, sums, alpha, beta);
    }
  }
}

__kernel WORK_GROUP(GROUP) void multiply(const SplitProduct s, const scalar alpha, const scalar beta,
                                         __global const uint4 *workspace, __global uint *verdict,
                                         __global scalar *c) {
  __local Ring ring __attribute__((aligned(128)));
  __local Span spans[2];
  const int item = get_local_id(0), warp = own_warp();
  if (item < STAGES) {
    init_signal(ring.filled + item, 1);
    init_signal(ring.emptied + item, WORKERS);
  }
  if (item < 2) spans[item] = empty_span();
  const Span span_a = own_share_of_spans(workspace, s.a), span_b = own_share_of_spans(workspace, s.b);
  barrier(CLK_LOCAL_MEM_FENCE);
  join_atomically(spans, span_a);
  join_atomically(spans + 1, span_b);
  barrier(CLK_LOCAL_MEM_FENCE);
  // Every work-group comes to the same verdict. After a refusal the next launch does the work.
  const bool refused = !pieces_suffice(spans[0], spans[1], s.product.k);
  if (get_global_id(0) + get_global_id(1) == 0) *verdict = refused;
  if (refused) return;
  if (warp < WORKERS) take_tiles(false, true, warp, &ring, s, alpha, beta, workspace, c);
  else if (item == 32 * WORKERS) take_tiles(true, false, warp, &ring, s, alpha, beta, workspace, c);
}
