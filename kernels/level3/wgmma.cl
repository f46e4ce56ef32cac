// The core for half and bfloat16 on Hopper's matrix units, which add in floats and truncate.
//
// The last four warps fill a ring of STAGES steps in local memory. They leave each factor as it is
// stored, in the panels of hopper.cl, since the units read it either way round. Each four of the
// other warps multiply 64 rows of the tile. A work-group takes tile after tile, so that the ring
// is full again once it has written one.

#define WORKERS (TILE_M / 16)  // warps that multiply
#define LOADERS 128            // items
#define PANEL 64               // lines, and the elements in each; also TILE_K
#define UNIT 8                 // elements in a uint4
#define LINE_UNITS (PANEL / UNIT)
#define PANEL_UNITS (PANEL * LINE_UNITS)
#define STAGE_UNITS ((TILE_M + TILE_N) * LINE_UNITS)

// A warp's sums pass through local memory a patch at a time, so that it writes whole lines of C.
#define PATCH_ROWS 8
#define PATCH_PITCH (PANEL + 8)

typedef struct {
  uint4 a[TILE_M * LINE_UNITS], b[TILE_N * LINE_UNITS];
} Stage;

typedef struct {
  Stage stages[STAGES];
  float patches[WORKERS][PATCH_ROWS * PATCH_PITCH];
  Signal filled[STAGES], emptied[STAGES];
} Ring;

// The part of a factor from which a step is loaded, as it is stored.
typedef struct {
  __global const operand *first;
  long ld;
  int rows, columns;
} Window;

INLINE Window window_at(Factor f, int x, int k, int k_end) {
  const int xs = f.extent - x, ks = k_end - k;
  const Window window = {address(f, x, k), f.ld, f.k_contiguous ? xs : ks, f.k_contiguous ? ks : xs};
  return window;
}

INLINE int swizzled(int line, int unit) { return line * LINE_UNITS + (unit ^ line % 8); }

// What lies beyond a factor's edge only reaches sums that are not stored, so a plain step leaves it out.
// Any other reaches the end of the sum, or has a unit across the edge, and is filled up with zeros.
#define LINES_AT_ONCE (LOADERS / LINE_UNITS)
INLINE void copy_panel(__local uint4 *to, Window from, bool k_contiguous, int loader, bool is_plain) {
  const int own_line = loader / LINE_UNITS, unit = loader % LINE_UNITS;
  const int bytes = clamp(from.columns - unit * UNIT, 0, UNIT) * sizeof(operand);
  __global const operand *first = from.first + own_line * from.ld + unit * UNIT;
  UNROLLED for (int below = 0; below < PANEL; below += LINES_AT_ONCE, first += LINES_AT_ONCE * from.ld) {
    __local uint4 *place = to + swizzled(own_line, unit) + below * LINE_UNITS;
    if (!is_plain) start_unit_copy(place, first, own_line + below < from.rows ? bytes : 0);
    else start_unit_copy_if(k_contiguous ? below < from.rows - own_line : unit * UNIT < from.columns, place, first);
  }
}

// For a factor that is not aligned to units. A warp takes a line at a time, and an item two elements of it.
#define GATHERED_LINES (PANEL / (LOADERS / 32))
INLINE void gather_panel(__local uint4 *to, Window from, int loader) {
  const int own_line = loader / 32 * GATHERED_LINES, lane = loader % 32;
  __global const operand *first = from.first + own_line * from.ld + 2 * lane;
  uint pairs[GATHERED_LINES];
  UNROLLED for (int i = 0; i < GATHERED_LINES; i++, first += from.ld) {
    const int left = own_line + i < from.rows ? from.columns - 2 * lane : 0;
    pairs[i] = (left > 1 ? (uint)first[1] << 16 : 0) | (left > 0 ? first[0] : 0);
  }
  UNROLLED for (int i = 0; i < GATHERED_LINES; i++)
    ((__local uint *)(to + own_line * LINE_UNITS + swizzled(i, lane / 4)))[lane % 4] = pairs[i];
}

INLINE Window next_panel(Window window, bool k_contiguous) {
  window.first += k_contiguous ? PANEL * window.ld : PANEL;
  if (k_contiguous) window.rows -= PANEL;
  else window.columns -= PANEL;
  return window;
}

INLINE void load_step(__local uint4 *to, Factor f, int x, int tile, int k, int k_end) {
  const int loader = get_local_id(0) % LOADERS;
  f.ld = opaque(f.ld);  // or the addresses of all three ways would fill more registers than the sums do
  Window from = window_at(f, x, k, k_end);
#define EACH_PANEL                                                              \
  _Pragma("unroll 1") for (int i = 0; i < tile / PANEL; i++, to += PANEL_UNITS, \
                           from = next_panel(from, f.k_contiguous))
  if ((size_t)f.first % sizeof(uint4) != 0 || f.ld % UNIT != 0) {
    EACH_PANEL gather_panel(to, from, loader);
    show_to_matrix_units();
  } else if (k + TILE_K <= k_end && (f.k_contiguous || x + tile <= f.extent || f.extent % UNIT == 0)) {
    EACH_PANEL copy_panel(to, from, f.k_contiguous, loader, true);
  } else {
    EACH_PANEL copy_panel(to, from, f.k_contiguous, loader, false);
  }
}

// The units from one 16 terms to the next.
#define STRIDE(is_turned) ((is_turned) ? 16 * LINE_UNITS : 16 / UNIT)

INLINE void start_step(float *sums, Block a, Block b) {
  show_to_matrix_units();
  begin_products();
  UNROLLED for (int i = 0; i < TILE_K / 16; i++)
    start_product(sums, block_after(a, i * STRIDE(A_TURNED)), block_after(b, i * STRIDE(B_TURNED)), true);
  commit_products();
}

// Patch 2 j + i holds the warp's rows from 8 i, and its columns from 64 j.
INLINE void fill_patch(__local float *patch, const float *sums, int number, int lane) {
  UNROLLED for (int j = 0; j < PANEL / 8; j++) {
    const int at = number / 2 * (PANEL / 2) + 4 * j + number % 2 * 2;
    ((__local float2 *)(patch + lane / 4 * PATCH_PITCH))[4 * j + lane % 4] = (float2)(sums[at], sums[at + 1]);
  }
}

// As vec_store, with one instruction to round two sums.
INLINE void store_sums(__global result *to, vec sums) {
  if (sizeof(result) == sizeof(float)) vec_store(to, sums);
  else *(__global uint2 *)to = (uint2)(round_pair(sums.x, sums.y), round_pair(sums.z, sums.w));
}

#define LINE_VECTORS (PANEL / VECTOR)
#define OWN_VECTORS (PATCH_ROWS * LINE_VECTORS / 32)

// All old values are read before any is written, or each read would wait for the write before it.
INLINE void update_in_vectors(Output out, int row, int column, __local const float *patch, int lane,
                              scalar alpha, scalar beta) {
  const int down = lane / LINE_VECTORS, across = lane % LINE_VECTORS * VECTOR, apart = 32 / LINE_VECTORS;
  const int rows = column + across < out.n ? out.m - row - down : 0;
  __global result *to = out.first + (row + down) * out.ld + column + across;
  vec updated[OWN_VECTORS];
#define EACH_VECTOR UNROLLED for (int i = 0; i < OWN_VECTORS; i++)
  EACH_VECTOR updated[i] = alpha * *(__local const vec *)(patch + (down + i * apart) * PATCH_PITCH + across);
  if (!is_zero(beta)) {
    vec old[OWN_VECTORS];
    EACH_VECTOR old[i] = i * apart < rows ? vec_load(to + i * apart * out.ld) : ZEROS;
    EACH_VECTOR updated[i] += beta * old[i];
  }
  EACH_VECTOR if (i * apart < rows) store_sums(to + i * apart * out.ld, updated[i]);
}

INLINE void update_from_patch(Output out, int row, int column, __local const float *patch, int lane,
                              scalar alpha, scalar beta) {
  if (is_aligned(out.first, out.ld) && (column + PANEL <= out.n || out.n % VECTOR == 0)) {
    update_in_vectors(out, row, column, patch, lane, alpha, beta);
  } else {
    _Pragma("unroll 2") for (int down = 0; down < PATCH_ROWS; down++) {
      UNROLLED for (int half_line = 0; half_line < PANEL; half_line += 32)
        update_wanted(out, row + down, column + half_line + lane, patch[down * PATCH_PITCH + half_line + lane],
                      alpha, beta);
    }
  }
}

// The loaders and the workers go through the same tiles and steps, each at their own pace.
INLINE void take_tiles(bool loads, bool multiplies, int warp, __local Ring *ring, Product all, scalar alpha,
                       scalar beta, __global const operand *a, __global const operand *b, __global result *c) {
  const Block first_a = block_of_panels(ring->stages[0].a + warp / 4 * PANEL_UNITS);
  const Block first_b = block_of_panels(ring->stages[0].b);
  const Range sum = own_slice(all.k, TILE_K);
  const int mode = mode_of(all), lane = get_local_id(0) % 32;
  const uint tiles = all.stack.groups * members_in(all.stack, mode);
  int stage = 0, stage_before = 0;
  bool odd_lap = false;
  for (uint index = get_group_id(0); index < tiles; index += get_num_groups(0)) {
    const Product p = member_of(all, member_at(all.stack, mode, index));
    const int2 tile = tile_numbered(p, within_member(all.stack, mode, index));
    float sums[SUMS];
    UNROLLED for (int i = 0; i < SUMS; i++) sums[i] = 0;

    _Pragma("unroll 1") for (int k = sum.begin; k < sum.end; k += TILE_K) {
      if (loads) {
        await(ring->emptied + stage, !odd_lap);
        load_step(ring->stages[stage].a, factor_a(p, a), tile.x, TILE_M, k, sum.end);
        load_step(ring->stages[stage].b, factor_b(p, b), tile.y, TILE_N, k, sum.end);
        arrive_after_copies(ring->filled + stage);
      }
      if (multiplies) {
        await(ring->filled + stage, odd_lap);
        start_step(sums, block_after(first_a, stage * STAGE_UNITS), block_after(first_b, stage * STAGE_UNITS));
        finish_earlier_products();
        if (lane == 0 && k > sum.begin) arrive(ring->emptied + stage_before);
      }
      stage_before = stage;
      if (++stage == STAGES) stage = 0, odd_lap = !odd_lap;
    }
    if (multiplies) finish_products(sums);
    if (multiplies && lane == 0 && sum.end > sum.begin) arrive(ring->emptied + stage_before);

    UNROLLED for (int number = 0; number < 2 * TILE_N / PANEL; number++) {
      const int row = tile.x + 16 * warp + number % 2 * PATCH_ROWS, column = tile.y + number / 2 * PANEL;
      if (multiplies) fill_patch(ring->patches[warp], sums, number, lane);
      sync_warp();
      if (multiplies) update_from_patch(output_of(p, c), row, column, ring->patches[warp], lane, alpha, beta);
      sync_warp();
    }
  }
  if (loads) finish_copies();
}

__kernel WORK_GROUP(GROUP) void multiply(const Product all, OPERANDS) {
  __local Ring ring __attribute__((aligned(1024)));
  const int item = get_local_id(0), warp = own_warp();
  if (item < STAGES) {
    init_signal(ring.filled + item, LOADERS);
    init_signal(ring.emptied + item, WORKERS);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  // Two calls, so that each side keeps only its own registers.
  if (warp < WORKERS) take_tiles(false, true, warp, &ring, all, alpha, beta, a, b, c);
  else take_tiles(true, false, warp, &ring, all, alpha, beta, a, b, c);
}
