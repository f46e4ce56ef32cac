// The GPU core for results with few rows or columns, whose time is that of reading the factors.
// Items load straight from global memory, and meet no barrier until their sums are added up.
//
// An item keeps ITEM_M x ITEM_N sums. A team covers the tile, and in each step it takes RUNS runs
// of VECTOR terms (see results.cl).
//
// ABREAST  how many teams lie side by side in a warp

#define LANES_M (TILE_M / ITEM_M)
#define LANES_N (TILE_N / ITEM_N)
#define RUNS (TILE_K / (TEAMS * VECTOR))
#define RUN_STEP (TEAMS * VECTOR)
#define MOST LARGER(ITEM_M, ITEM_N)

// Where an item's row (or column) i lies in the tile. Those that are neighbours in memory go in
// strips of one vector, if the item has that many.
INLINE int strip_width(Factor f, int count) { return f.k_contiguous ? 1 : count < VECTOR ? count : VECTOR; }
INLINE int place_of(Factor f, int count, int lanes, int lane, int i) {
  const int width = strip_width(f, count);
  return (i / width * lanes + lane) * width + i % width;
}

// An item's part of one step of a factor, which has `xs` rows and `ks` terms left from `from` on.
// With `in_vectors`, every vector is aligned and lies wholly inside the factor or wholly outside.
INLINE void fetch(scalar to[MOST][RUNS * VECTOR], __global const operand *from, Factor f, int count, int lanes,
                  int xs, int ks, bool in_vectors) {
  const int width = strip_width(f, count), length = f.k_contiguous ? VECTOR : width;
  UNROLLED for (int run = 0; run < RUNS; run++) {
    REPEAT(nth, count * VECTOR / length, MOST * VECTOR) {
      const int i = f.k_contiguous ? nth : nth / VECTOR * width, term = f.k_contiguous ? 0 : nth % VECTOR;
      const int x = i * lanes, k = run * RUN_STEP + term;
      __global const operand *first = from + (f.k_contiguous ? x * f.ld + k : k * f.ld + x);
      const int left = f.k_contiguous ? (x < xs ? ks - k : 0) : (k < ks ? xs - x : 0);
      Elements loaded;
      if (in_vectors)
        loaded.whole = x < xs && k < ks ? vec_load(first) : ZEROS;
      else
        loaded.whole = vec_gather(first, 1, left);
      REPEAT(e, length, VECTOR)
        to[f.k_contiguous ? i : i + e][run * VECTOR + (f.k_contiguous ? e : term)] = loaded.at[e];
    }
  }
}

INLINE bool loads_vectors(Factor f, int count, Range sum) {
  return (f.k_contiguous || count >= VECTOR) && is_aligned(f.first, f.ld) &&
         (f.k_contiguous ? sum.end : f.extent) % VECTOR == 0;
}

__kernel WORK_GROUP(GROUP) void multiply(const Product all, OPERANDS) {
  __local scalar parts[TEAMS * PART];
  const Product p = own_member(all);
  const Factor fa = factor_a(p, a), fb = factor_b(p, b);
  const int2 tile = own_tile(p);
  const Range sum = own_slice(p.k, TILE_K);

  // Neighbouring items take neighbouring elements of the wider factor: where its terms are
  // contiguous, that is up to ABREAST teams side by side.
  const bool a_is_wider = TILE_M > TILE_N;
  const int abreast = (a_is_wider ? A_ALONG_K : B_ALONG_K) ? (TEAMS < ABREAST ? TEAMS : ABREAST) : 1;
  const int item = get_local_id(0), lane = item / abreast % (LANES_M * LANES_N);
  const int team = item / (abreast * LANES_M * LANES_N) * abreast + item % abreast;
  const int lane_m = a_is_wider ? lane % LANES_M : lane / LANES_N;
  const int lane_n = a_is_wider ? lane / LANES_M : lane % LANES_N;
  const int row = tile.x + place_of(fa, ITEM_M, LANES_M, lane_m, 0);
  const int column = tile.y + place_of(fb, ITEM_N, LANES_N, lane_n, 0);
  const bool vectors_a = loads_vectors(fa, ITEM_M, sum), vectors_b = loads_vectors(fb, ITEM_N, sum);

  scalar sums[ITEM_M][ITEM_N];
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j++) sums[i][j] = ZERO;
  }
  _Pragma("unroll 1") for (int k = sum.begin + team * VECTOR; k < sum.end; k += TILE_K) {
    scalar of_a[MOST][RUNS * VECTOR], of_b[MOST][RUNS * VECTOR];
#define FETCH_A(in_vectors) \
  fetch(of_a, address(fa, row, k), fa, ITEM_M, LANES_M, fa.extent - row, sum.end - k, in_vectors)
#define FETCH_B(in_vectors) \
  fetch(of_b, address(fb, column, k), fb, ITEM_N, LANES_N, fb.extent - column, sum.end - k, in_vectors)
    if (vectors_a) FETCH_A(true); else FETCH_A(false);
    if (vectors_b) FETCH_B(true); else FETCH_B(false);
    UNROLLED for (int term = 0; term < RUNS * VECTOR; term++) {
      UNROLLED for (int i = 0; i < ITEM_M; i++) {
        UNROLLED for (int j = 0; j < ITEM_N; j++)
          sums[i][j] = times_add(conjugate_if(fa.conjugated, of_a[i][term]),
                                 conjugate_if(fb.conjugated, of_b[j][term]), sums[i][j]);
      }
    }
  }

  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j++)
      parts[team * PART + place_of(fa, ITEM_M, LANES_M, lane_m, i) * TILE_N +
            place_of(fb, ITEM_N, LANES_N, lane_n, j)] = sums[i][j];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  add_up_teams(output_of(p, c), fa, fb, p.k, tile, parts, alpha, beta);
}
