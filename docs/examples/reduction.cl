// The sum of n floats, as one partial sum for each work-group. VECTOR is the type that is loaded.
#define LANES (sizeof(VECTOR) / sizeof(float))

__kernel void reduction(uint n, __global const float *x, __global float *sums, __local float *shared) {
  const uint item = get_local_id(0), stride = get_global_size(0), count = n / LANES;
  __global const VECTOR *vectors = (__global const VECTOR *)x;
  VECTOR total = 0;
  uint i = get_global_id(0);
  for (; i + (UNROLL - 1) * stride < count; i += UNROLL * stride) {
#pragma unroll
    for (uint u = 0; u < UNROLL; u++) total += vectors[i + u * stride];
  }
  for (; i < count; i += stride) total += vectors[i];

  union { VECTOR whole; float lanes[LANES]; } parts = {total};
  float sum = count * LANES + get_global_id(0) < n ? x[count * LANES + get_global_id(0)] : 0;
  for (uint lane = 0; lane < LANES; lane++) sum += parts.lanes[lane];
  shared[item] = sum;
  for (uint left = GROUP / 2; left > 0; left /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < left) shared[item] += shared[item + left];
  }
  if (item == 0) sums[get_group_id(0)] = shared[0];
}
