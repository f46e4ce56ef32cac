// A float is exactly the sum of three bfloat16 pieces, each at most 2^-8 of the one before. This
// is how a factor's pieces lie in the workspace, between split_pack.cl and split.cl.
//
// A packed factor is a real matrix with its sums along the rows, padded with zeros to whole tiles
// and steps. A complex A is its reals as they are stored. A column of a complex B becomes two
// rows, (re, -im) and (im, re), so that the real product is the complex one as it is stored.
//
// The order is [member][step][octet of rows][piece][chunk][row], where a chunk is 8 terms in one uint4.
// A tile's share of a step is then one run of memory, in the order that the matrix units read.

#define PIECES 3
#define CHUNKS 4                        // in a step
#define STEP (8 * CHUNKS / PARTS)       // scalars along the sum
#define ROW_UNITS (PIECES * CHUNKS)     // uint4 that a row has in a step
#define PIECE_UNITS (8 * CHUNKS)        // from one piece of an octet to the next
#define OCTET_UNITS (8 * ROW_UNITS)

typedef struct {
  long pieces, spans;  // where they start in the workspace, in uint4
  long rows, groups;   // with the padding; and the work-groups that pack it, each of which leaves a span
  long members;        // of its stack, or 1 if they are all the same matrix
} Packed;

typedef struct {
  Product product;
  Packed a, b;
} SplitProduct;

// The part that holds one member, whose sums have k terms.
INLINE Packed packed_member(Packed packed, uint member, int k) {
  if (packed.members > 1) packed.pieces += member * packed.rows * ceil_div(k, STEP) * ROW_UNITS;
  return packed;
}

INLINE long octet_place(Packed packed, int step, int row) {
  return packed.pieces + (step * packed.rows + row) * ROW_UNITS;
}

// The smallest and the largest magnitude among some reals, zeros aside. They are kept as bits,
// which are ordered as the numbers are, with NaN above infinity.
typedef struct {
  uint smallest, largest;
} Span;

INLINE Span empty_span(void) {
  const Span span = {as_uint(INFINITY), 0};
  return span;
}

INLINE Span joined(Span one, Span other) {
  const Span span = {min(one.smallest, other.smallest), max(one.largest, other.largest)};
  return span;
}

INLINE void join_atomically(__local Span *all, Span own) {
  atomic_min(&all->smallest, own.smallest);
  atomic_max(&all->largest, own.largest);
}

// Whether the pieces give what floats would. None may round up to infinity, and no sum may come
// near it. Whatever is within 24 bits of a number, or of a product, must be a normal float.
INLINE bool pieces_suffice(Span a, Span b, int k) {
  const Span both = joined(a, b);
  return as_float(both.largest) <= 0x1p126f && as_float(both.smallest) >= 0x1p-102f &&
         as_float(a.largest) * as_float(b.largest) * k <= 0x1p125f &&
         as_float(a.smallest) * as_float(b.smallest) >= 0x1p-102f;
}
