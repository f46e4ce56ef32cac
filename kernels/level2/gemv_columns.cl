// y = alpha A^T x + beta y as a sum of scaled rows. LANES items side by side cover a strip of
// columns, VECTORS vectors each; GROUP / LANES such teams take ROWS rows at a time in turn.

#define TEAMS (GROUP / LANES)
#define COLUMN (column0 + v * LANES * VECTOR)

INLINE void add_rows(vec *sums, MatrixVector p, __global const scalar *a, __global const scalar *x,
                     int row0, int rows, int column0) {
  scalar xs[ROWS];
  EACH_ROW if (r < rows) xs[r] = conjugate_if(p.mode & A_CONJUGATED, x[(row0 + r) * p.x.ld]);
  a += row0 * p.a.ld;
  EACH_VECTOR {
    if (SIMD && COLUMN + VECTOR <= p.n) {
      EACH_ROW if (r < rows) sums[v] = vec_scale_add(vec_load(a + r * p.a.ld + COLUMN), xs[r], sums[v]);
    } else if (COLUMN < p.n) {
      EACH_ROW if (r < rows)
        sums[v] = vec_scale_add(vec_gather(a + r * p.a.ld + COLUMN, 1, p.n - COLUMN), xs[r], sums[v]);
    } else {
      break;
    }
  }
}

// For aligned vectors on a GPU, from `row` on, which must have ROWS rows. A vector's successor is
// asked for as soon as it is used, so the memory never waits. Returns the first row that is left.
INLINE int stream_rows(vec *sums, MatrixVector p, __global const scalar *a, __global const scalar *x,
                       int row, int end, int column0) {
#define X(r) conjugate_if(p.mode & A_CONJUGATED, x[(row + r) * p.x.ld])
  vec loaded[VECTORS][ROWS];
  a += row * p.a.ld;
  EACH_VECTOR EACH_ROW loaded[v][r] = vec_load(a + r * p.a.ld + COLUMN);
  for (; row + (TEAMS + 1) * ROWS <= end; row += TEAMS * ROWS) {
    scalar xs[ROWS];
    EACH_ROW xs[r] = X(r);
    a += TEAMS * ROWS * p.a.ld;
    EACH_VECTOR EACH_ROW {
      sums[v] = vec_scale_add(loaded[v][r], xs[r], sums[v]);
      loaded[v][r] = vec_load(a + r * p.a.ld + COLUMN);
    }
  }
  EACH_VECTOR EACH_ROW sums[v] = vec_scale_add(loaded[v][r], X(r), sums[v]);
  return row + TEAMS * ROWS;
}

__kernel WORK_GROUP(GROUP) void gemv(const MatrixVector p, OPERANDS) {
  const int item = get_local_id(0), team = item / LANES;
  const int column0 = (get_group_id(0) * LANES * VECTORS + item % LANES) * VECTOR;
  const Range sum = own_slice(p.m, TEAMS * ROWS);
  __global const scalar *first = a + p.a.offset, *x = b + p.x.offset;
  vec sums[VECTORS];
  EACH_VECTOR sums[v] = ZEROS;

  int row = sum.begin + team * ROWS;
#if !SIMD
  const bool is_inside = column0 + ((VECTORS - 1) * LANES + 1) * VECTOR <= p.n && row + ROWS <= sum.end;
  if (is_inside && is_aligned(first, p.a.ld)) row = stream_rows(sums, p, first, x, row, sum.end, column0);
#endif
  for (; row + ROWS <= sum.end; row += TEAMS * ROWS) add_rows(sums, p, first, x, row, ROWS, column0);
  for (; row < sum.end; row++) add_rows(sums, p, first, x, row, 1, column0);

#if TEAMS > 1
  __local vec shared[VECTORS][GROUP];
  UNROLLED for (int left = TEAMS; left > 1; left = (left + 7) / 8) {
    const int next = (left + 7) / 8;
    if (team >= next && team < left) EACH_VECTOR shared[v][item] = sums[v];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (team < next) {
      UNROLLED for (int other = next; other < left; other += next)
        EACH_VECTOR sums[v] += shared[v][item + other * LANES];
    }
  }
#endif
  if (team > 0) return;
  __global scalar *y = c + p.y.offset + get_group_id(1) * p.n;
  EACH_VECTOR {
    Elements total;
    total.whole = vec_conjugate_if(p.mode & A_CONJUGATED, sums[v]);
    UNROLLED for (int e = 0; e < VECTOR; e++)
      if (COLUMN + e < p.n) update(y + (COLUMN + e) * p.y.ld, total.at[e], alpha, beta);
  }
}
