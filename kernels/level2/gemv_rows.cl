// y = alpha A x + beta y as dot products. LANES items share ROWS rows, each loading VECTORS
// vectors of every row before it multiplies any. conj(A) x is found as conj(A conj(x)).

#define STEP (LANES * VECTORS * VECTOR)

__kernel WORK_GROUP(GROUP) void gemv(const MatrixVector p, OPERANDS) {
  const int item = get_local_id(0), lane = item % LANES;
  const int row0 = (get_group_id(0) * (GROUP / LANES) + item / LANES) * ROWS;
  const bool conjugated = p.mode & A_CONJUGATED;
  const Range sum = own_slice(p.n, STEP);
  __global const scalar *x = b + p.x.offset, *rows[ROWS];
  Dot dots[ROWS];
  EACH_ROW {
    rows[r] = a + p.a.offset + min(row0 + r, (int)p.m - 1) * p.a.ld;
    dots[r] = NO_DOT;
  }

  int begin = sum.begin;
  if (is_aligned(a + p.a.offset, p.a.ld)) {
    const bool plain_x = p.x.ld == 1 && is_aligned(x, 0);
    for (; begin + STEP <= sum.end; begin += STEP) {
#define COLUMN (begin + (v * LANES + lane) * VECTOR)
#define EACH_LOAD UNROLLED for (int v = 0; v < VECTORS; v++)
      vec block[VECTORS][ROWS], xs[VECTORS];
      EACH_LOAD EACH_ROW block[v][r] = vec_load(rows[r] + COLUMN);
      if (plain_x) {
        EACH_LOAD xs[v] = vec_load(x + COLUMN);
      } else {
        EACH_LOAD xs[v] = vec_gather(x + COLUMN * p.x.ld, p.x.ld, VECTOR);
      }
      EACH_LOAD EACH_ROW dots[r] = dot_add(block[v][r], vec_conjugate_if(conjugated, xs[v]), dots[r]);
    }
  }
  scalar totals[ROWS];
  EACH_ROW totals[r] = dot_total(dots[r]);
  _Pragma("unroll 4") for (int j = begin + lane; j < sum.end; j += LANES) {
    EACH_ROW totals[r] = times_add(rows[r][j], conjugate_if(conjugated, x[j * p.x.ld]), totals[r]);
  }

#if LANES > 1
  // A tree with up to eight branches at each level, to keep the barriers few.
  __local scalar shared[ROWS][GROUP];
  UNROLLED for (int left = LANES; left > 1; left = (left + 7) / 8) {
    const int next = (left + 7) / 8;
    if (lane >= next && lane < left) EACH_ROW shared[r][item] = totals[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < next) {
      UNROLLED for (int other = next; other < left; other += next)
        EACH_ROW totals[r] += shared[r][item + other];
    }
  }
#endif
  __global scalar *y = c + p.y.offset + get_group_id(1) * p.m;
  EACH_ROW if (lane == 0 && row0 + r < p.m)
    update(y + (row0 + r) * p.y.ld, conjugate_if(conjugated, totals[r]), alpha, beta);
}
