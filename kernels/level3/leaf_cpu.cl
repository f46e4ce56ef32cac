// TRSM's leaf for CPUs. A work-group of one item packs T once, then solves its share of the
// systems LEAF_VECTORS vectors at a time, with LEAF_ROWS rows of them in registers.

#define STRIP (LEAF_VECTORS * VECTOR)

// Moves a strip of systems between X and local memory, along whichever direction is contiguous.
INLINE void move_strip(Solve s, __global scalar *x, int first, __local vec *strip, bool back) {
  const int count = min(STRIP, (int)s.systems - first);
  if (s.x.across == 1 && count == STRIP) {
    for (int row = 0; row < s.order; row++) {
      UNROLLED for (int v = 0; v < LEAF_VECTORS; v++) {
        __global scalar *place = unknown(s, x, row, first + v * VECTOR);
        if (back) vec_store(place, strip[row * LEAF_VECTORS + v]);
        else strip[row * LEAF_VECTORS + v] = vec_load(place);
      }
    }
    return;
  }
  for (int system = 0; system < count; system++) {
    __global scalar *place = unknown(s, x, 0, first + system);
    __local scalar *copy = (__local scalar *)strip + system;
    for (int row = 0; row < s.order; row++) {
      if (back) place[row * s.x.down] = copy[row * STRIP];
      else copy[row * STRIP] = place[row * s.x.down];
    }
  }
}

__kernel WORK_GROUP(1) void substitute(const Solve s, OPERANDS) {
  __local scalar t[LEAF / LEAF_ROWS][LEAF][LEAF_ROWS];
  __local vec strip[LEAF * LEAF_VECTORS];
  const int blocks = ceil_div(s.order, LEAF_ROWS);
  bool needs_scales = false;
  for (int row = 0; row < blocks * LEAF_ROWS; row++) {
    for (int k = 0; k < row; k++) t[row / LEAF_ROWS][k][row % LEAF_ROWS] = -entry(s, a, row, k);
    t[row / LEAF_ROWS][row][row % LEAF_ROWS] = reciprocal(entry(s, a, row, row));
    needs_scales |= scale_for(entry(s, a, row, row)) != 1;
    for (int v = 0; v < LEAF_VECTORS; v++) strip[row * LEAF_VECTORS + v] = ZEROS;
  }
#define EACH_UNKNOWN \
  UNROLLED for (int r = 0; r < LEAF_ROWS; r++) UNROLLED for (int v = 0; v < LEAF_VECTORS; v++)

  const Range systems = own_slice(s.systems, STRIP);
  if (needs_scales) {
    for (int system = systems.begin; system < systems.end; system++) substitute_with_scales(s, a, c, system);
    return;
  }
  for (int first = systems.begin; first < systems.end; first += STRIP) {
    move_strip(s, c, first, strip, false);
    for (int block = 0; block < blocks; block++) {
      const int row0 = block * LEAF_ROWS;
      vec x[LEAF_ROWS][LEAF_VECTORS];
      EACH_UNKNOWN x[r][v] = strip[(row0 + r) * LEAF_VECTORS + v];
      for (int k = 0; k < row0; k++) {
        EACH_UNKNOWN x[r][v] = vec_scale_add(strip[k * LEAF_VECTORS + v], t[block][k][r], x[r][v]);
      }
      EACH_UNKNOWN {
        UNROLLED for (int k = 0; k < r; k++) x[r][v] = vec_scale_add(x[k][v], t[block][row0 + k][r], x[r][v]);
        x[r][v] = vec_scale(x[r][v], t[block][row0 + r][r]);
        strip[(row0 + r) * LEAF_VECTORS + v] = x[r][v];
      }
    }
    move_strip(s, c, first, strip, true);
  }
}
