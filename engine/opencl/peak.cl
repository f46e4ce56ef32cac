// The most that a device computes and reads. REAL is a scalar or a vector.

#if DOUBLE
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#pragma OPENCL EXTENSION cl_amd_fp64 : enable
#endif
#endif

// Twelve independent chains fill two pipelines, and leave room for the factors in sixteen registers.
#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define START(i) REAL sum##i = seed + (REAL)(i);
#define STEP(i) sum##i = sum##i * factor + seed;
#define ADD(i) + sum##i

__kernel void multiply_add(__global REAL *data, const int rounds) {
  const REAL seed = data[0], factor = seed + (REAL)(0.5f);
  EACH(START)
  for (int round = 0; round < rounds; round++) {
    EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP)
  }
  data[1 + get_global_id(0)] = seed EACH(ADD);
}

// A GPU wants its items to read side by side, and a CPU wants each to follow a few streams of its own.
__kernel void read_all(__global uint16 *wide, const int count) {
#if IS_CPU
  __global const uint16 *first = wide + get_global_id(0) * count;
  uint16 all = 0;
  for (int i = 0, quarter = count / 4; i < quarter; i++)
    all |= first[i] | first[i + quarter] | first[i + 2 * quarter] | first[i + 3 * quarter];
#else
  __global const uint4 *first = (__global const uint4 *)wide + get_global_id(0);
  uint4 all = 0;
  for (size_t i = 0, step = get_global_size(0); i < 4 * count; i += 4)
    all |= first[i * step] | first[(i + 1) * step] | first[(i + 2) * step] | first[(i + 3) * step];
#endif
  if (any(all != 0)) wide[0] = 0;  // never, but the compiler cannot know
}
