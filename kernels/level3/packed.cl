// The CPU core, after Goto and van de Geijn. A work-group is one item, on one core. It packs
// TILE_K x TILE_N of B to fill the L2 cache, then streams blocks of A past it through a
// micro-kernel that keeps ITEM_M x ITEM_VECTORS vectors of C in registers.
//
// Complex products use the real micro-kernel (Van Zee's 1m method): each row b of B is packed
// as b and i b, which the real and the imaginary part of an element of A then multiply.
//
// PANELS  micro-panels of A that are packed together

#define ITEM_N (ITEM_VECTORS * VECTOR)
#define PANELS_N (TILE_N / ITEM_N)
#define TILE_M (PANELS * ITEM_M)
#define ROW_B (PARTS * ITEM_VECTORS)
#define PANEL_B (TILE_K * ROW_B)

// A is packed in its own layout, which makes packing a copy of whole vectors. Giving each micro-panel
// of a transposed A its own block would take scalar moves, and cost a tenth of the time.
#if FIXED_MODE & A_TRANSPOSED
#define PACKED_A(panel, row, k) ((k) * TILE_M + (panel) * ITEM_M + (row))
#else
#define PACKED_A(panel, row, k) (((panel) * ITEM_M + (row)) * (TILE_K + VECTOR) + (k))
#endif

// Packing reads runs that are too short for the hardware to prefetch, and OpenCL's own prefetch()
// does nothing in PoCL. An address beyond the operand is harmless.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((const void *)(size_t)(pointer), 0, 2)
#else
#define PREFETCH(pointer)
#endif
#define CACHE_LINE (64 / (int)sizeof(scalar))

// The part of `sum` in which rows or columns x .. x + xs of a factor are all mirror images.
INLINE Range mirrored_part(Range sum, Factor f, int x, int xs) {
  const int edge = clamp(f.mirrors_beyond_x ? x + xs : x, sum.begin, sum.end);
  const Range beyond = {edge, sum.end}, before = {sum.begin, edge};
  return f.mirrors_beyond_x ? beyond : before;
}

// It reads along the stored rows, which are columns of A.
INLINE void pack_mirror_images(__local scalar *to, Factor f, int x0, int rows, int k0, Range images) {
  for (int k = images.begin; k < images.end; k++) {
    __global const operand *from = address(f, k, x0);
    UNROLLED for (int x = 0; x < TILE_M; x += CACHE_LINE) PREFETCH(from + 16 * f.ld + x);
    for (int x = 0; x < rows; x++)
      to[PACKED_A(0, x, k - k0)] = x0 + x < f.extent ? conjugate_if(f.hermitian, load(from + x)) : ZERO;
  }
}

INLINE void pack_a(__local scalar *to, Factor f, int x0, int panels, int k0, Range sum) {
  if (f.k_contiguous) {
    const Range images = mirrored_part(sum, f, x0, panels * ITEM_M);
    if (f.mirrored && f.mirrors_beyond_x) sum.end = images.begin;
    if (f.mirrored && !f.mirrors_beyond_x) sum.begin = images.end;
    for (int row = 0; row < panels * ITEM_M; row++) {
      for (int k = sum.begin; k < sum.end; k += VECTOR) {
        __local scalar *place = to + PACKED_A(0, row, k - k0);
        PREFETCH(address(f, x0 + row + 4, k));
        if (all_stored(f, x0 + row, 1, k, VECTOR, sum.end))
          *(__local stored_vec *)place = vec_load(address(f, x0 + row, k));
        else
          for (int e = 0; e < VECTOR; e++) place[e] = element(f, x0 + row, k + e, sum.end);
      }
    }
    if (f.mirrored) pack_mirror_images(to, f, x0, panels * ITEM_M, k0, images);
    return;
  }
  for (int k = sum.begin; k < sum.end; k++) {
    if (all_stored(f, x0, TILE_M, k, 1, sum.end)) {
      __global const operand *from = address(f, x0, k);
      __local scalar *place = to + PACKED_A(0, 0, k - k0);
      UNROLLED for (int x = 0; x < TILE_M; x += CACHE_LINE) PREFETCH(from + 16 * f.ld + x);
      UNROLLED for (int x = 0; x + VECTOR <= TILE_M; x += VECTOR)
        *(__local stored_vec *)(place + x) = vec_load(from + x);
      UNROLLED for (int x = TILE_M / VECTOR * VECTOR; x < TILE_M; x++) place[x] = load(from + x);
    } else {
      for (int x = 0; x < panels * ITEM_M; x++) to[PACKED_A(0, x, k - k0)] = element(f, x0 + x, k, sum.end);
    }
  }
}

// Conjugating A comes down to packing -i b for i b.
INLINE void pack_vector(__local vec *to, vec value, Factor f, bool conjugate_a) {
  *to = value = vec_conjugate_if(f.conjugated, value);
#if COMPLEX
  to[ITEM_VECTORS] = conjugate_a ? -vec_times_i(value) : vec_times_i(value);
#endif
}

// Packs one row of a micro-panel of B.
INLINE void pack_row(__local vec *to, Factor f, int x, int k, int k_end, bool conjugate_a) {
  const bool whole = all_stored(f, x, ITEM_N, k, 1, k_end);
  const bool all_images = x + ITEM_N <= f.extent && is_mirror_image(f, x, k) && is_mirror_image(f, x + ITEM_N - 1, k);
  UNROLLED for (int v = 0; v < ITEM_VECTORS; v++, x += VECTOR) {
    Elements row;
    if (!f.k_contiguous || all_images) PREFETCH(source(f, x, k + 8));
    if (whole || all_stored(f, x, VECTOR, k, 1, k_end))
      row.whole = f.k_contiguous ? vec_gather(address(f, x, k), f.ld, VECTOR) : vec_load(address(f, x, k));
    else if (all_images)
      row.whole = vec_conjugate_if(f.hermitian, vec_load(address(f, k, x)));
    else if (x >= f.extent)
      row.whole = ZEROS;
    else
      _Pragma("unroll 1") for (int e = 0; e < VECTOR; e++) row.at[e] = element(f, x + e, k, k_end);
    pack_vector(to + v, row.whole, f, conjugate_a);
  }
}

// Each round puts the square's even elements before its odd ones, which rotates the bits of their
// indices by one. In the end, those of the row and those of the column have changed places.
INLINE void transpose(Elements square[VECTOR]) {
  UNROLLED for (int rotated = 1; rotated < VECTOR; rotated *= 2) {
    Elements before[VECTOR];
    UNROLLED for (int row = 0; row < VECTOR; row++) before[row] = square[row];
    UNROLLED for (int i = 0; i < VECTOR * VECTOR; i++) {
      const int from = 2 * i % (VECTOR * VECTOR) + 2 * i / (VECTOR * VECTOR);
      square[i / VECTOR].at[i % VECTOR] = before[from / VECTOR].at[from % VECTOR];
    }
  }
}

// Packs VECTOR rows of a micro-panel of a transposed B, all stored.
INLINE void pack_squares(__local vec *to, Factor f, int x, int k, bool conjugate_a) {
  _Pragma("unroll 1") for (int v = 0; v < ITEM_VECTORS; v++) {
    Elements square[VECTOR];
    UNROLLED for (int e = 0; e < VECTOR; e++) {
      __global const operand *from = address(f, x + v * VECTOR + e, k);
      PREFETCH(from + 4 * CACHE_LINE);
      square[e].whole = vec_load(from);
    }
    transpose(square);
    UNROLLED for (int e = 0; e < VECTOR; e++)
      pack_vector(to + e * ROW_B + v, square[e].whole, f, conjugate_a);
  }
}

INLINE void pack_b(__local vec *to, Factor f, int x0, int panels, Range sum, bool conjugate_a) {
  // A few rows at a time when they are contiguous: reads stay sequential and writes fill lines.
  const int run = f.k_contiguous ? TILE_K : 8;
  for (int k0 = sum.begin; k0 < sum.end; k0 += run)
    for (int panel = 0; panel < panels; panel++)
      for (int k = k0, x = x0 + panel * ITEM_N; k < min(k0 + run, sum.end);) {
        __local vec *row = to + panel * PANEL_B + (k - sum.begin) * ROW_B;
        if (f.k_contiguous && all_stored(f, x, ITEM_N, k, VECTOR, sum.end)) {
          pack_squares(row, f, x, k, conjugate_a);
          k += VECTOR;
        } else {
          pack_row(row, f, x, k++, sum.end, conjugate_a);
        }
      }
}

// `is_masked` says that the packed terms include zeros that stand for the far side of a diagonal. An Inf
// times one of those is NaN. So if there is a NaN then, this writes nothing and returns false.
INLINE bool micro_kernel(__local const scalar *from_a, __local const vec *from_b, int depth, bool is_masked,
                         Output out, int row0, int column0, scalar alpha, scalar beta) {
  __global result *corner = out.first + row0 * out.ld + column0;
  vec sums[ITEM_M][ITEM_VECTORS];
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int j = 0; j < ITEM_N; j += CACHE_LINE) PREFETCH(corner + i * out.ld + j + CACHE_LINE - 1);
    UNROLLED for (int v = 0; v < ITEM_VECTORS; v++) sums[i][v] = ZEROS;
  }
  _Pragma("unroll 4") for (long k = 0; k < depth; k++) {
    UNROLLED for (int part = 0; part < PARTS; part++) {
      UNROLLED for (int i = 0; i < ITEM_M; i++) {
        const real factor = ((__local const real *)(from_a + PACKED_A(0, i, k)))[part];
        UNROLLED for (int v = 0; v < ITEM_VECTORS; v++)
          sums[i][v] += factor * from_b[(k * PARTS + part) * ITEM_VECTORS + v];
      }
    }
  }
  if (is_masked) {
    vec total = ZEROS;
    UNROLLED for (int i = 0; i < ITEM_M; i++) {
      UNROLLED for (int v = 0; v < ITEM_VECTORS; v++) total += sums[i][v];
    }
    if (has_nan(total)) return false;
  }
  if (all_wanted(out, row0, ITEM_M, column0, ITEM_N)) {
    UNROLLED for (int i = 0; i < ITEM_M; i++) {
      UNROLLED for (int v = 0; v < ITEM_VECTORS; v++) {
        __global result *to = corner + i * out.ld + v * VECTOR;
        if (is_one(beta))
          vec_store(to, vec_scale_add(sums[i][v], alpha, vec_load(to)));
        else
          vec_update(to, sums[i][v], alpha, beta);
      }
    }
    return true;
  }
  Elements edge[ITEM_M][ITEM_VECTORS];
  UNROLLED for (int i = 0; i < ITEM_M; i++) {
    UNROLLED for (int v = 0; v < ITEM_VECTORS; v++) edge[i][v].whole = sums[i][v];
  }
  _Pragma("unroll 1") for (int i = 0; i < min(ITEM_M, out.m - row0); i++)
    _Pragma("unroll 1") for (int j = 0; j < ITEM_N; j++)
      update_wanted(out, row0 + i, column0 + j, edge[i][j / VECTOR].at[j % VECTOR], alpha, beta);
  return true;
}

// The same update, slowly, with each sum taking only the terms that it has.
INLINE void term_by_term(Factor fa, Factor fb, Range sum, Output out, int row0, int column0, scalar alpha,
                         scalar beta) {
  _Pragma("unroll 1") for (int i = 0; i < ITEM_M * ITEM_N; i++) {
    const int row = row0 + i / ITEM_N, column = column0 + i % ITEM_N;
    const Range own = nonzero_part(nonzero_part(sum, fa, row, 1), fb, column, 1);
    scalar total = ZERO;
    _Pragma("unroll 1") for (int k = own.begin; k < own.end; k++)
      total = times_add(conjugate_if(fa.conjugated, element(fa, row, k, sum.end)),
                        conjugate_if(fb.conjugated, element(fb, column, k, sum.end)), total);
    update_wanted(out, row, column, total, alpha, beta);
  }
}

INLINE bool crosses_diagonal(Factor f, int x, int xs, Range sum) {
  return (f.k_up_to_x || f.k_from_x) && sum.begin < x + xs && x < sum.end;
}

// The grid is (members x teams x strips of columns, slices of the sum). The teams on a strip take its
// blocks of rows in turn, which gives them equal shares of a triangle too.
__kernel WORK_GROUP(1) void multiply(const Product all, OPERANDS) {
  __local vec packed_b[PANELS_N * PANEL_B];
  __local scalar packed_a[TILE_M * (TILE_K + VECTOR)] __attribute__((aligned(64)));
  if (all.m == 0) return;
  const Product p = own_member(all);
  alpha = alpha_for(mode_of(p), alpha);
  const Factor fa = factor_a(p, a), fb = factor_b(p, b);
  const Output out = output_of(p, c);
  const int strips = ceil_div(p.n, TILE_N), width = ceil_div(ceil_div(p.n, strips), ITEM_N) * ITEM_N;
  const int team = own_group(p) / strips, teams = p.stack.groups / strips;
  const int n0 = own_group(p) % strips * width, panels_n = ceil_div(min(width, out.n - n0), ITEM_N);
  const Range sum = nonzero_part(own_slice(p.k, 1), fb, n0, width);

  for (int k0 = sum.begin; k0 < sum.end; k0 += TILE_K) {
    const Range step = {k0, min(k0 + TILE_K, sum.end)};
    pack_b(packed_b, fb, n0, panels_n, step, fa.conjugated);
    for (long m0 = team * TILE_M; m0 < out.m; m0 += teams * TILE_M) {
      const Range needed = nonzero_part(step, fa, m0, TILE_M);
      if (needed.begin >= needed.end || !any_wanted(out, m0, TILE_M, n0, width)) continue;
      const int panels_m = ceil_div(min(TILE_M, out.m - (int)m0), ITEM_M);
      pack_a(packed_a, fa, m0, panels_m, k0, needed);
      for (int i = 0; i < panels_m; i++) {
        const int row = m0 + i * ITEM_M;
        for (int j = 0; j < panels_n; j++) {
          const int column = n0 + j * ITEM_N;
          const Range whole = nonzero_part(nonzero_part(sum, fa, row, ITEM_M), fb, column, ITEM_N);
          const Range now = {max(whole.begin, step.begin), min(whole.end, step.end)};
          if (now.begin >= now.end || !any_wanted(out, row, ITEM_M, column, ITEM_N)) continue;
          const bool is_masked = crosses_diagonal(fa, row, ITEM_M, now) || crosses_diagonal(fb, column, ITEM_N, now);
          const scalar old_share = now.begin == whole.begin ? beta : ONE;
          if (!micro_kernel(packed_a + PACKED_A(i, 0, now.begin - k0),
                            packed_b + j * PANEL_B + (now.begin - k0) * ROW_B, now.end - now.begin, is_masked,
                            out, row, column, alpha, old_share))
            term_by_term(fa, fb, now, out, row, column, alpha, old_share);
        }
      }
    }
  }
}
