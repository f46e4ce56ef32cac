// Partial sums of A x for a symmetric A, reading each element of its triangle once. A work-group
// takes a block of BAND rows and STRIP columns, ROWS rows at a time, and uses every element
// twice: in the sum along its row, and, for its mirror image, in the sum down its column.
//
// The output is one vector of column sums for each band, then one of row sums for each strip.
//
// IS_HERMITIAN           the mirror image is conjugated, and the diagonal is real
// ROW_SUMS, COLUMN_SUMS  a triangular A has only the first, and its transpose only the second
//
// conj(A) x is found as conj(A conj(x)).

#define STRIP (GROUP * VECTORS * VECTOR)
#define COLUMN (column0 + (v * GROUP + item) * VECTOR)
#define TRIANGULAR (!ROW_SUMS || !COLUMN_SUMS)

// A CPU's one item walks a whole strip, which may be far wider than the matrix.
#if SIMD
#undef EACH_VECTOR
#define EACH_VECTOR _Pragma("unroll 1") for (int v = 0; v < VECTORS && COLUMN < n; v++)
#define load_x(from, step, count) ((step) == 1 && (count) >= VECTOR ? vec_load(from) : vec_gather(from, step, count))
#else
#define load_x vec_gather
#endif

// A is read once. If it is the first to leave the cache, the partial sums stay there for the next launch.
#ifdef __NV_CL_C_VERSION
INLINE vec load_once(__global const scalar *from) {
  uint4 v;
  asm volatile("ld.global.cs.v4.b32 {%0,%1,%2,%3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
  return JOIN(as_, JOIN(REAL, WIDTH))(v);
}
#else
#define load_once vec_load
#endif

INLINE scalar diagonal_term(MatrixVector p, __global const scalar *a, int i, scalar x) {
  if (TRIANGULAR && (p.mode & UNIT_DIAGONAL)) return x;
  return IS_HERMITIAN ? x * *(__global const real *)(a + i * p.a.ld + i) : times(a[i * p.a.ld + i], x);
}

// A vector of the triangle without its diagonal, with zeros for everything else.
INLINE vec load_guarded(MatrixVector p, __global const scalar *a, int row, int column) {
  Elements loaded;
  UNROLLED for (int e = 0; e < VECTOR; e++) {
    const int j = column + e;
    const bool stored = p.mode & A_LOWER ? j < row && row < p.n : j > row && j < p.n;
    loaded.at[e] = stored ? a[row * p.a.ld + j] : ZERO;
  }
  return loaded.whole;
}

INLINE scalar plain_dot(__global const scalar *a, long step, bool conjugated, __global const scalar *x,
                        long x_step, int first, int end) {
  scalar sum = ZERO;
  _Pragma("unroll 1") for (int k = first; k < end; k++)
    sum = times_add(conjugate_if(conjugated, a[k * step]), x[k * x_step], sum);
  return sum;
}

__kernel WORK_GROUP(GROUP) void symv(const MatrixVector p, OPERANDS) {
  const int item = get_local_id(0), n = p.n, strips = max(1, ceil_div(n, STRIP)), bands = ceil_div(n, BAND);
  const bool lower = p.mode & A_LOWER, conjugated = (IS_HERMITIAN || TRIANGULAR) && (p.mode & A_CONJUGATED);
  // A Hermitian mirror image brings one more conjugation.
  const bool conjugated_columns = conjugated != IS_HERMITIAN;
  // A CPU driver hands each core a run of work-groups. Alternating between the two ends of the
  // matrix gives every run the same share of the triangle.
  const int turn = get_group_id(0) / strips, strip = get_group_id(0) % strips;
  const int band = turn % 2 ? bands - 1 - turn / 2 : turn / 2;
  const int band0 = band * BAND, band_end = min(band0 + BAND, n), column0 = strip * STRIP;
  __global const scalar *first = a + p.a.offset, *x = b + p.x.offset;
  __global scalar *column_sums = c + band * p.n, *row_sums = c + (bands + strip) * p.n;

  // A block outside the triangle writes zeros, without an early return: PoCL miscompiles one here.
  const bool outside = lower ? column0 >= band_end : column0 + STRIP <= band0;
  const bool aligned = is_aligned(first, p.a.ld);
  vec xs[VECTORS], sums[VECTORS];
  EACH_VECTOR {
    xs[v] = vec_conjugate_if(conjugated, load_x(x + COLUMN * p.x.ld, p.x.ld, outside ? 0 : n - COLUMN));
    sums[v] = ZEROS;
  }
#if GROUP > 1
#define TEAM (GROUP / ROWS)
  __local scalar shared[2][ROWS][GROUP + TEAM % 32], subtotals[BAND][TEAM + 1];
#endif

  for (int row0 = band0; row0 < (outside ? 0 : band_end); row0 += ROWS) {
    scalar x_rows[ROWS];
    Dot dots[ROWS];
    EACH_ROW {
      x_rows[r] = row0 + r < n ? conjugate_if(conjugated_columns, x[(row0 + r) * p.x.ld]) : ZERO;
      dots[r] = NO_DOT;
    }
    // Columns that all these rows have, and columns that any has.
    const Range in_all = {lower ? 0 : row0 + ROWS, !aligned || row0 + ROWS > n ? 0 : lower ? row0 : n};
    const Range in_any = {lower ? 0 : row0, lower ? row0 + ROWS : n};
    EACH_VECTOR {
      vec block[ROWS];
      if (COLUMN >= in_all.begin && COLUMN + VECTOR <= in_all.end) {
        EACH_ROW block[r] = load_once(first + (row0 + r) * p.a.ld + COLUMN);
      } else if (COLUMN + VECTOR > in_any.begin && COLUMN < in_any.end) {
        EACH_ROW block[r] = load_guarded(p, first, row0 + r, COLUMN);
      } else if (SIMD && COLUMN >= in_any.end) {
        break;
      } else {
        continue;
      }
      EACH_ROW {
        if (ROW_SUMS) dots[r] = dot_add(block[r], xs[v], dots[r]);
        if (COLUMN_SUMS) sums[v] = vec_scale_add(block[r], x_rows[r], sums[v]);
      }
    }
#if GROUP > 1
    const int half_in_use = row0 / ROWS % 2;
    EACH_ROW shared[half_in_use][r][item] = dot_total(dots[r]);
    barrier(CLK_LOCAL_MEM_FENCE);
    scalar subtotal = ZERO;
    EACH_ROW subtotal += shared[half_in_use][item / TEAM][item % TEAM + r * TEAM];
    subtotals[row0 - band0 + item / TEAM][item % TEAM] = subtotal;
#else
    EACH_ROW if (row0 + r < n) row_sums[row0 + r] = dot_total(dots[r]);
#endif
  }

  barrier(CLK_LOCAL_MEM_FENCE);
  Elements all_sums;
  all_sums.whole = ZEROS;
  for (int i = band0 + item; i < band_end; i += GROUP) {
#if GROUP > 1
    scalar total = ZERO;
    UNROLLED for (int member = 0; member < TEAM; member++) total += subtotals[i - band0][member];
#else
    scalar total = row_sums[i];
#endif
    if (i / STRIP == strip) total += diagonal_term(p, first, i, conjugate_if(conjugated, x[i * p.x.ld]));
    all_sums.at[0] += row_sums[i] = outside ? ZERO : conjugate_if(conjugated, total);
  }
  EACH_VECTOR {
    Elements total;
    total.whole = vec_conjugate_if(conjugated_columns, sums[v]);
    all_sums.whole += total.whole;
    if (COLUMN + VECTOR <= n && is_aligned(c, n)) {
      vec_store(column_sums + COLUMN, total.whole);
    } else {
      UNROLLED for (int e = 0; e < VECTOR; e++) if (COLUMN + e < n) column_sums[COLUMN + e] = total.at[e];
    }
  }

  // The zeros that stand for the other triangle turn an Inf in x into NaN. Masking x too would cost a GPU a
  // fifth of its speed, so after a NaN an item makes its sums again, from only the terms that they have.
  if (!has_nan(all_sums.whole)) return;
  _Pragma("unroll 1") for (int i = band0 + item; i < band_end; i += GROUP) {
    const int end = ROW_SUMS ? min(column0 + STRIP, lower ? i : n) : 0;
    scalar total = plain_dot(first + i * p.a.ld, 1, conjugated, x, p.x.ld, max(column0, lower ? 0 : i + 1), end);
    if (i / STRIP == strip)
      total += conjugate_if(conjugated, diagonal_term(p, first, i, conjugate_if(conjugated, x[i * p.x.ld])));
    row_sums[i] = total;
  }
  _Pragma("unroll 1") for (int own = 0; own < VECTORS * VECTOR; own++) {
    const int v = own / VECTOR, j = COLUMN + own % VECTOR;
    if (COLUMN_SUMS && j < n)
      column_sums[j] = plain_dot(first + j, p.a.ld, conjugated_columns, x, p.x.ld,
                                 max(band0, lower ? j + 1 : 0), min(band_end, lower ? n : j));
  }
}
