// How the GPU cores deal out the work: a TILE_M x TILE_N tile of C to each work-group, and the
// loading of each TILE_K step of A and B to its GROUP items.

// Work-groups that run together take a patch of C, BAND tiles high, so that they share their
// rows of A and columns of B in the cache.
#define BAND 8

// The row (x) and column (y) at which this work-group's tile starts. With a triangular factor
// the longest sums go first, which leaves short ones to fill the last gaps.
INLINE int2 own_tile(Product p) {
  const int mode = mode_of(p), id = get_group_id(0);
  const bool by_column = mode & (B_LOWER | B_UPPER);
  const int tiles_m = max(1, ceil_div(p.m, TILE_M)), tiles_n = max(1, ceil_div(p.n, TILE_N));
  const int lines = by_column ? tiles_n : tiles_m, length = by_column ? tiles_m : tiles_n;
  const int band = mode & (A_LOWER | A_UPPER | B_LOWER | B_UPPER) ? 1 : BAND;
  const int first = id / (band * length) * band, height = min(band, lines - first);
  const int within = id - first * length, along = within / height;
  int line = first + within % height;
  if (mode & (A_LOWER | B_UPPER)) line = lines - 1 - line;
  return by_column ? (int2)(along * TILE_M, line * TILE_N) : (int2)(line * TILE_M, along * TILE_N);
}

// The vectors that one item loads from a factor in each step. Neighbouring items take
// neighbouring vectors, and an item's own lie a fixed number of stored rows apart.
typedef struct {
  int x, k;            // of the first, within the tile
  int x_step, k_step;  // from one to the next
} Share;

#define LOADS(tile) ((tile) * TILE_K / VECTOR / GROUP)

// A loop to a count that is constant only after inlining. Given the count alone, a compiler
// unrolls the loop before it knows it, and the arrays that it indexes end up in memory.
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define REPEAT(i, count, most) UNROLLED for (int i = 0; i < (most); i++) if (i < (count))
#define EACH_LOAD(count) REPEAT(i, count, LOADS(LARGER(TILE_M, TILE_N)))

INLINE Share own_share(Factor f, int tile) {
  const int in_row = (f.k_contiguous ? TILE_K : tile) / VECTOR, item = get_local_id(0);
  const int row = item / in_row, column = item % in_row * VECTOR, rows = GROUP / in_row;
  const Share along_k = {row, column, rows, 0}, along_x = {column, row, 0, rows};
  return f.k_contiguous ? along_k : along_x;
}

INLINE long share_stride(Factor f, Share share) { return (share.x_step + share.k_step) * f.ld; }
INLINE long step_stride(Factor f) { return f.k_contiguous ? TILE_K : TILE_K * f.ld; }

// The steps in which a tile's share of a factor is whole, aligned vectors: k in begin .. end.
INLINE Range plain_steps(Factor f, int x, int tile, Range sum) {
  Range plain = {f.k_from_x ? x + tile : 0, (f.k_up_to_x ? min(x, sum.end) : sum.end) - TILE_K + 1};
  if (x + tile > f.extent || !is_aligned(f.first, f.ld)) plain.end = 0;
  return plain;
}
INLINE bool contains(Range range, int k) { return k >= range.begin && k < range.end; }
