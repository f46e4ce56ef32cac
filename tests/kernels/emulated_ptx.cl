// Stands in for ptx.cl, so that mma.cl can be checked without an NVIDIA card.
// Copies finish at once; a warp's lanes exchange their fragments through local memory.

INLINE void start_vec_copy(__local scalar *to, __global const scalar *from) { *(__local vec *)to = vec_load(from); }
INLINE void start_vec_copy_if(__local scalar *to, __global const scalar *from, bool stored) {
  *(__local vec *)to = stored ? vec_load(from) : ZEROS;
}
INLINE void start_scalar_copy(__local scalar *to, __global const scalar *from, bool stored) {
  *to = stored ? *from : ZERO;
}
INLINE int kept(int x) { return x; }
INLINE void end_batch_of_copies(void) {}
#define AWAIT_ALL_BUT(batches)

void emulated_multiply(__local double *lanes, double *d, const double *a, const double *b) {
  const int lane = get_local_id(0) % 32, g = lane / 4, q = lane % 4;
  __local double *tile_a = lanes + get_local_id(0) / 32 * 24 * MMA_K, *tile_b = tile_a + 16 * MMA_K;
  for (int i = 0; i < MMA_K / 2; i++) tile_a[(g + 8 * (i % 2)) * MMA_K + q + 4 * (i / 2)] = a[i];
  for (int i = 0; i < MMA_K / 4; i++) tile_b[g * MMA_K + q + 4 * i] = b[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < 4; i++)
    for (int k = 0; k < MMA_K; k++) d[i] += tile_a[(g + 8 * (i / 2)) * MMA_K + k] * tile_b[(2 * q + i % 2) * MMA_K + k];
  barrier(CLK_LOCAL_MEM_FENCE);
}

// OpenCL C has no local memory outside a kernel, so sweep.py declares `lanes` and passes it down.
#define warp_multiply(d, a, b) emulated_multiply(lanes, d, a, b)
