// Cuts A and B into pieces (see pieces.cl), and notes the span of their magnitudes. All that
// depends on the form ends here: transposes, conjugates, triangles, mirror images and edges.
//
// The first work-groups take A, and the rest B. An item takes a chunk at a time.

#define BLOCK_ROWS 32
#define BLOCK_CHUNKS (GROUP / BLOCK_ROWS)

typedef union {
  float reals[8];
  scalar at[8 / PARTS];
  vec vectors[2];
} Chunk;

INLINE Chunk read_chunk(Factor f, int x, int k, int k_end) {
  Chunk chunk;
  __global const scalar *from = address(f, x, k);
  if (!all_stored(f, x, 1, k, 2 * VECTOR, k_end)) {
    UNROLLED for (int e = 0; e < 2 * VECTOR; e++) chunk.at[e] = element(f, x, k + e, k_end);
  } else if (f.k_contiguous && is_aligned(f.first, f.ld)) {
    UNROLLED for (int v = 0; v < 2; v++) chunk.vectors[v] = vec_load(from + v * VECTOR);
  } else {
    UNROLLED for (int e = 0; e < 2 * VECTOR; e++) chunk.at[e] = from[f.k_contiguous ? e : e * f.ld];
  }
  UNROLLED for (int v = 0; v < 2; v++) chunk.vectors[v] = vec_conjugate_if(f.conjugated, chunk.vectors[v]);
  return chunk;
}

// Of the two rows that a column of a complex B becomes, that for the real or the imaginary part of C.
INLINE Chunk for_part(bool imaginary, Chunk chunk) {
  Chunk row;
  UNROLLED for (int e = 0; e < 8; e++)
    row.reals[e] = imaginary ? chunk.reals[e ^ 1] : e % 2 ? -chunk.reals[e] : chunk.reals[e];
  return row;
}

// Takes the next piece off two reals. The subtractions are exact.
INLINE uint take_pieces(float *two) {
  const uint pair = round_pair(two[0], two[1]);
  two[0] -= as_float(pair << 16);
  two[1] -= as_float(pair & 0xffff0000);
  return pair;
}

INLINE void write_chunk(__global uint4 *workspace, Packed packed, int row, int index, Chunk chunk) {
  __global uint4 *octet = workspace + octet_place(packed, index / CHUNKS, row / 8 * 8);
  __global uint4 *to = octet + index % CHUNKS * 8 + row % 8;
  float *rest = chunk.reals;
  UNROLLED for (int piece = 0; piece < PIECES; piece++)
    to[piece * PIECE_UNITS] =
        (uint4)(take_pieces(rest), take_pieces(rest + 2), take_pieces(rest + 4), take_pieces(rest + 6));
}

__kernel WORK_GROUP(GROUP) void pack(const SplitProduct s, const scalar alpha, const scalar beta,
                                     __global const scalar *restrict a, __global const scalar *restrict b,
                                     __global uint4 *workspace) {
  __local Span group_span;
  const int item = get_local_id(0);
  if (item == 0) group_span = empty_span();
  barrier(CLK_LOCAL_MEM_FENCE);

  const bool is_b = get_group_id(0) >= s.a.groups;
  const uint group = get_group_id(0) - (is_b ? s.a.groups : 0);
  const Packed packed = is_b ? s.b : s.a;
  const bool stacked = mode_of(s.product) & STACKED;
  Factor f = is_b ? factor_b(s.product, b) : factor_a(s.product, a);
  const bool doubled = COMPLEX && is_b;
  const int chunks = ceil_div(s.product.k, STEP) * CHUNKS;
  // Neighbouring items, and neighbouring work-groups, read neighbouring memory.
  const int own_row = f.k_contiguous ? item / (8 * BLOCK_CHUNKS) * 8 + item % 8 : item % BLOCK_ROWS;
  const int own_chunk = f.k_contiguous ? item / 8 % BLOCK_CHUNKS : item / BLOCK_ROWS;
  const uint across = (uint)packed.rows / BLOCK_ROWS, along = ceil_div(chunks, BLOCK_CHUNKS);
  const uint inner = f.k_contiguous ? along : across;

  Span span = empty_span();
  for (uint nth = group; nth < across * along * (stacked ? (uint)packed.members : 1); nth += packed.groups) {
    const uint member = stacked ? nth / (across * along) : 0, block = nth - member * across * along;
    if (stacked) f = is_b ? factor_b(member_of(s.product, member), b) : factor_a(member_of(s.product, member), a);
    const int row = (f.k_contiguous ? block / inner : block % inner) * BLOCK_ROWS + own_row;
    const int index = (f.k_contiguous ? block % inner : block / inner) * BLOCK_CHUNKS + own_chunk;
    if (index >= chunks) continue;
    const Chunk chunk = read_chunk(f, doubled ? row / 2 : row, index * (8 / PARTS), s.product.k);
    UNROLLED for (int e = 0; e < 8; e++) {
      const uint size = as_uint(chunk.reals[e]) & 0x7fffffff;
      const Span one = {size ? size : span.smallest, size};
      span = joined(span, one);
    }
    write_chunk(workspace, packed_member(packed, member, s.product.k), row, index,
                doubled ? for_part(row % 2, chunk) : chunk);
  }

  // Every work-group leaves a span of its own, so nothing has to be cleared beforehand.
  join_atomically(&group_span, span);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 0) ((__global Span *)(workspace + packed.spans))[group] = group_span;
}
