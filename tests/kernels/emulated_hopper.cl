// Stands in for hopper.cl, so that the splitting core can be checked without an NVIDIA card.
// emulated_hopper.py has the loading warp and the others take turns, so no wait may find its phase open.

INLINE uint to_bfloat16(float x) { return (as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) >> 16; }
INLINE uint round_pair(float x, float y) { return to_bfloat16(x) | to_bfloat16(y) << 16; }
INLINE int own_warp(void) { return get_local_id(0) / 32; }

typedef struct {
  int arrivals, arrived, units_due;
} Signal;

INLINE void init_signal(__local Signal *signal, int arrivals) {
  signal->arrivals = arrivals;
  signal->arrived = signal->units_due = 0;
}
INLINE void arrive(__local Signal *signal) { atomic_inc(&signal->arrived); }
INLINE void arrive_expecting(__local Signal *signal, int units) {
  signal->units_due += units;
  arrive(signal);
}
void await(__local Signal *signal, bool odd) {
  const int phase = signal->arrived / signal->arrivals;
  if (signal->units_due || signal->arrived % signal->arrivals || phase % 2 == odd)
    printf("a wait would never end\n");
}
void start_bulk_copy(__local uint4 *to, __global const uint4 *from, int units, __local Signal *signal) {
  for (int i = 0; i < units; i++) to[i] = from[i];
  signal->units_due -= units;
}

#ifdef TILE_N
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SUMS (TILE_N * PARTS / 2)

typedef struct {
  __local const uint4 *first;
  uint down;
} Block;
INLINE Block block_at(__local const uint4 *first, uint down) {
  const Block block = {first, down};
  return block;
}
INLINE Block block_after(Block block, uint units) { return block_at(block.first + units, block.down); }

INLINE double16 terms_of(Block block, int row) {
  __local const uint4 *first = block.first + row / 8 * block.down + row % 8;
  const uint8 pairs = (uint8)(first[0], first[8]);
  return convert_double16(as_float16((uint16)(pairs << 16, pairs & 0xffff0000)));
}

// Like the unit, it truncates its sums.
__attribute__((noinline)) void start_product(float *d, Block a, Block b, bool add) {
  const int warp = own_warp() % 4, g = get_local_id(0) % 32 / 4, q = get_local_id(0) % 4;
  for (int i = 0; i < SUMS; i++) {
    const int row = 16 * warp + g + 8 * (i / 2 % 2), column = 8 * (i / 4) + 2 * q + i % 2;
    const double16 products = terms_of(a, row) * terms_of(b, column);
    const double8 eight = products.lo + products.hi;
    const double4 four = eight.lo + eight.hi;
    const double sum = four.x + four.y + four.z + four.w + (add ? d[i] : 0);
    const float nearest = sum;
    d[i] = as_float(as_uint(nearest) - (fabs((double)nearest) > fabs(sum)));
  }
}
INLINE void begin_products(void) {}
INLINE void finish_products(float *d) {}
#endif
