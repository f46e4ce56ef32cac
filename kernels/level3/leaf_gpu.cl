// TRSM's leaf for GPUs. A work-item keeps LEAF_ROWS consecutive unknowns of LEAF_EACH systems in
// registers; LEAF_LANES items side by side make a strip. In step s, strip s solves its diagonal
// block and publishes the result, and the strips below subtract it.

#define GROUP (LEAF / LEAF_ROWS * LEAF_LANES)
#define PANEL (LEAF * LEAF_ROWS)
#define LOADS ((PANEL + GROUP - 1) / GROUP)

// Columns step * LEAF_ROWS .. of T travel through registers, so that they load during a step.
INLINE void fetch(scalar *to, Solve s, __global const scalar *t, int step) {
  UNROLLED for (int i = 0; i < LOADS; i++) {
    const int e = get_local_id(0) + i * GROUP, row = e / LEAF_ROWS, k = step * LEAF_ROWS + e % LEAF_ROWS;
    to[i] = k < row && row < s.order ? t[s.t.offset + row * s.t.down + k * s.t.across] : ZERO;
  }
}

INLINE void stash(__local scalar *panel, const scalar *fetched, Solve s) {
  UNROLLED for (int i = 0; i < LOADS; i++) {
    const int e = get_local_id(0) + i * GROUP;
    if (e < PANEL) panel[e] = -conjugate_if(s.mode & A_CONJUGATED, fetched[i]);
  }
}

__kernel WORK_GROUP(GROUP) void substitute(const Solve s, OPERANDS) {
  // Three panels: one being subtracted, one being solved with, one being filled.
  __local scalar panels[3][PANEL] __attribute__((aligned(16)));
  __local scalar solved[2][LEAF_ROWS][LEAF_EACH][LEAF_LANES], inverse[LEAF];
  __local int needs_scales;
  if (get_local_id(0) == 0) needs_scales = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int lane = get_local_id(0) % LEAF_LANES, strip = get_local_id(0) / LEAF_LANES;
  const int row0 = strip * LEAF_ROWS, system0 = get_group_id(0) * LEAF_LANES * LEAF_EACH + lane;
#define EACH_UNKNOWN \
  UNROLLED for (int r = 0; r < LEAF_ROWS; r++) UNROLLED for (int e = 0; e < LEAF_EACH; e++)
#define EXISTS (row0 + r < s.order && system0 + e * LEAF_LANES < s.systems)

  scalar x[LEAF_ROWS][LEAF_EACH], fetched[LOADS], second[LOADS];
  EACH_UNKNOWN x[r][e] = EXISTS ? *unknown(s, c, row0 + r, system0 + e * LEAF_LANES) : ZERO;
  fetch(fetched, s, a, 0);
  fetch(second, s, a, 1);
  for (int row = get_local_id(0); row < LEAF; row += GROUP) {
    const scalar diagonal = entry(s, a, row, row);
    inverse[row] = reciprocal(diagonal);
    if (scale_for(diagonal) != 1) needs_scales = 1;
  }
  stash(panels[0], fetched, s);
  stash(panels[1], second, s);
  fetch(fetched, s, a, 2);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  for (int step = 0; step * LEAF_ROWS < s.order; step++) {
    __local const scalar *block = panels[step % 3] + row0 * LEAF_ROWS;
    if (strip == step) {
      EACH_UNKNOWN {
        UNROLLED for (int k = 0; k < r; k++) x[r][e] = times_add(block[r * LEAF_ROWS + k], x[k][e], x[r][e]);
        x[r][e] = times(inverse[row0 + r], x[r][e]);
      }
      EACH_UNKNOWN solved[step % 2][r][e][lane] = x[r][e];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (strip > step) {
      scalar known[LEAF_ROWS][LEAF_EACH];
      EACH_UNKNOWN known[r][e] = solved[step % 2][r][e][lane];
      EACH_UNKNOWN {
        UNROLLED for (int k = 0; k < LEAF_ROWS; k++)
          x[r][e] = times_add(block[r * LEAF_ROWS + k], known[k][e], x[r][e]);
      }
    }
    stash(panels[(step + 2) % 3], fetched, s);
    fetch(fetched, s, a, step + 3);
  }
  if (!needs_scales) {
    EACH_UNKNOWN if (EXISTS) *unknown(s, c, row0 + r, system0 + e * LEAF_LANES) = x[r][e];
  } else if (strip == 0) {
    _Pragma("unroll 1") for (int e = 0; e < LEAF_EACH; e++)
      if (system0 + e * LEAF_LANES < s.systems) substitute_with_scales(s, a, c, system0 + e * LEAF_LANES);
  }
}
