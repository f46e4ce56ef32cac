// Stands in for hopper.cl, so that its cores can be checked without an NVIDIA card.
// emulated_hopper.py has the loaders and the workers take turns, so no wait may find its phase open.

#if !NARROW
INLINE ushort narrowed(float x) { return (as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) >> 16; }
#endif
INLINE uint round_pair(float x, float y) { return upsample(narrowed(y), narrowed(x)); }
INLINE int own_warp(void) { return get_local_id(0) / 32; }
#define opaque(x) (x)
#define sync_warp() barrier(CLK_LOCAL_MEM_FENCE)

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

void start_unit_copy(__local uint4 *to, __global const void *from, int bytes) {
  if (bytes && (size_t)from % 16) printf("a copy is not aligned\n");
  for (int i = 0; i < 16; i++) ((__local uchar *)to)[i] = i < bytes ? ((__global const uchar *)from)[i] : 0;
}
// What is left out becomes NaN, which must reach no result.
void start_unit_copy_if(bool wanted, __local uint4 *to, __global const void *from) {
  if (wanted) start_unit_copy(to, from, 16);
  else *to = (uint4)~0u;
}
#define arrive_after_copies arrive
INLINE void finish_copies(void) {}
INLINE void show_to_matrix_units(void) {}

#ifdef TILE_N
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SUMS (TILE_N * PARTS / 2)
#define A_TURNED ((FIXED_MODE & A_TRANSPOSED) != 0)
#define B_TURNED ((FIXED_BITS & ~FIXED_MODE & B_TRANSPOSED) != 0)

typedef struct {
  __local const uint4 *first;
  uint after, down;  // in units; panels have no `down`
} Block;
INLINE Block block_at(__local const uint4 *first, uint down) { return (Block){first, 0, down}; }
INLINE Block block_of_panels(__local const uint4 *first) { return block_at(first, 0); }
INLINE Block block_after(Block block, uint units) { return (Block){block.first, block.after + units, block.down}; }

#if NARROW
INLINE double16 terms_of(Block block, bool turned, int row) {
  const int16 terms = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  int16 at = 8 * (int)block.after + (turned ? row / 64 * 4096 + 64 * terms + row % 64 : 64 * row + terms);
  at ^= at >> 3 & 56;
  __local const ushort *all = (__local const ushort *)block.first;
#define FOUR(at) convert_double4(widened4((ushort4)(all[at.x], all[at.y], all[at.z], all[at.w])))
  return (double16)(FOUR(at.s0123), FOUR(at.s4567), FOUR(at.s89ab), FOUR(at.scdef));
}
#else
INLINE double16 terms_of(Block block, bool turned, int row) {
  __local const uint4 *first = block.first + block.after + row / 8 * block.down + row % 8;
  const uint8 pairs = (uint8)(first[0], first[8]);
  return convert_double16(as_float16((uint16)(pairs << 16, pairs & 0xffff0000)));
}
#endif

// Like the unit, it truncates its sums.
__attribute__((noinline)) void start_product(float *d, Block a, Block b, bool add) {
  const int warp = own_warp() % 4, g = get_local_id(0) % 32 / 4, q = get_local_id(0) % 4;
  for (int i = 0; i < SUMS; i++) {
    const int row = 16 * warp + g + 8 * (i / 2 % 2), column = 8 * (i / 4) + 2 * q + i % 2;
    const double16 products = terms_of(a, A_TURNED, row) * terms_of(b, B_TURNED, column);
    const double8 eight = products.lo + products.hi;
    const double4 four = eight.lo + eight.hi;
    const double sum = four.x + four.y + four.z + four.w + (add ? d[i] : 0);
    const float nearest = sum;
    d[i] = as_float(as_uint(nearest) - (fabs((double)nearest) > fabs(sum)));
  }
}
INLINE void begin_products(void) {}
INLINE void commit_products(void) {}
INLINE void finish_earlier_products(void) {}
INLINE void finish_products(float *d) {}
#endif
