// How the GPU cores deal out the work: a TILE_M x TILE_N tile of C to each work-group, and the
// loading of each TILE_K step of A and B to its GROUP items.
//
// A step that is not plain has a guard on every element, which is slow. Whole tiles of aligned factors
// have plain steps. Two parameters let other tiles have them too, for a few more instructions:
//
// RAGGED     1: tiles that overhang a factor. C is then written by update_strips, in results.cl
// UNALIGNED  1, 2 or 3: A, B or both are loaded scalar by scalar, and so need no alignment

#ifndef RAGGED  // a core with loads of its own
#define RAGGED 0
#define UNALIGNED 0
#endif
#define A_IN_VECTORS (VECTOR == 1 || (UNALIGNED & 1) == 0)
#define B_IN_VECTORS (VECTOR == 1 || (UNALIGNED & 2) == 0)

// Work-groups that run together take a block of C, BAND tiles high, so that they share their
// rows of A and columns of B in the cache.
#define BAND (sizeof(operand) == 2 ? 16 : 8)

// The row (x) and column (y) at which a tile starts. With a triangular factor
// the longest sums go first, which leaves short ones to fill the last gaps.
INLINE int2 tile_numbered(Product p, int id) {
  const int triangle = TRIANGULAR(mode_of(p));
  const bool by_column = triangle & (B_LOWER | B_UPPER);
  const int tiles_m = max(1, ceil_div(p.m, TILE_M)), tiles_n = max(1, ceil_div(p.n, TILE_N));
  const int lines = by_column ? tiles_n : tiles_m, length = by_column ? tiles_m : tiles_n;
  const int band = triangle ? 1 : BAND;
  const int first = id / (band * length) * band, height = min(band, lines - first);
  const int within = id - first * length, along = within / height;
  int line = first + within % height;
  if (triangle & (A_LOWER | B_UPPER)) line = lines - 1 - line;
  return by_column ? (int2)(along * TILE_M, line * TILE_N) : (int2)(line * TILE_M, along * TILE_N);
}

// Among busy work-groups, those outside C's triangle wait for room and hold up the ones behind them.
// So they change places with their opposites in C, and all come first.
INLINE int2 own_tile(Product p) {
  const int2 tile = tile_numbered(p, own_group(p));
  if (!(mode_of(p) & (C_LOWER | C_UPPER))) return tile;
  const int2 last = (int2)(((int)p.m - 1) / TILE_M * TILE_M, ((int)p.n - 1) / TILE_N * TILE_N);
  const int2 opposite = last - tile, later = tile.x > opposite.x ? tile : opposite;
  const bool stays = tile.x == opposite.x || any_wanted(output_of(p, 0), later.x, TILE_M, later.y, TILE_N);
  return stays ? tile : opposite;
}

// The vectors that one item loads from a factor in each step. Neighbouring items take
// neighbouring vectors, and an item's own lie a fixed number of stored rows apart.
typedef struct {
  int x, k;            // of the first, within the tile
  int x_step, k_step;  // from one to the next
  int in_row, rows;    // the vectors in a stored row of the tile, and its rows
} Share;

#define A_ALONG_K (!(FIXED_MODE & A_TRANSPOSED))
#define B_ALONG_K (!!(FIXED_MODE & B_TRANSPOSED))
#define IN_ROW(along_k, tile) (((along_k) ? TILE_K : (tile)) / VECTOR)
#define LOADS(along_k, tile) ((((along_k) ? (tile) : TILE_K) - 1) / (GROUP / IN_ROW(along_k, tile)) + 1)
#define LOADS_A LOADS(A_ALONG_K, TILE_M)
#define LOADS_B LOADS(B_ALONG_K, TILE_N)

// A loop to a count that is constant only after inlining. Given the count alone, a compiler
// unrolls the loop before it knows it, and the arrays that it indexes end up in memory.
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define REPEAT(i, count, most) UNROLLED for (int i = 0; i < (most); i++) if (i < (count))

// Items that are left over when whole rows have been dealt out get a row beyond the tile.
INLINE Share own_share(Factor f, int tile) {
  const int in_row = IN_ROW(f.k_contiguous, tile), rows = f.k_contiguous ? tile : TILE_K;
  const int item = get_local_id(0), step = GROUP / in_row, column = item % in_row * VECTOR;
  const int row = GROUP % in_row == 0 || item < step * in_row ? item / in_row : rows;
  const Share along_k = {row, column, step, 0, in_row, rows}, along_x = {column, row, 0, step, in_row, rows};
  return f.k_contiguous ? along_k : along_x;
}

// Whether vector i lies in the tile. Where the group divides the tile, this costs nothing.
INLINE bool in_tile(Factor f, Share share, int i) {
  const int step = share.x_step + share.k_step;
  return (GROUP % share.in_row == 0 && (share.rows % step == 0 || (i + 1) * step <= share.rows)) ||
         (f.k_contiguous ? share.x : share.k) + i * step < share.rows;
}

INLINE long share_stride(Factor f, Share share) { return (share.x_step + share.k_step) * f.ld; }
INLINE long step_stride(Factor f) { return f.k_contiguous ? TILE_K : TILE_K * f.ld; }

// The steps that are plain for a factor, k in begin .. end. They reach neither the diagonal nor the
// end of the sum. A vector that lies across an edge runs on into the next stored row, so there
// has to be one.
INLINE Range plain_steps(Factor f, int x, int tile, Range sum, bool in_vectors) {
  Range plain = {f.k_from_x ? x + tile : 0, (f.k_up_to_x ? min(x, sum.end) : sum.end) - TILE_K + 1};
  const bool overhangs = x + tile > f.extent;
  if (RAGGED != 0 && overhangs && !f.k_contiguous && f.extent % VECTOR != 0)
    plain.end = f.ld < VECTOR ? 0 : plain.end - 1;
  if ((overhangs && !RAGGED) || (in_vectors && !is_aligned(f.first, f.ld))) plain.end = 0;
  return plain;
}
INLINE Range overlap(Range one, Range other) {
  const Range both = {max(one.begin, other.begin), min(one.end, other.end)};
  return both;
}
INLINE bool contains(Range range, int k) { return k >= range.begin && k < range.end; }
