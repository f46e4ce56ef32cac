// One arithmetic for all four precisions. Every program starts with this file.
//
// DOUBLE, COMPLEX  the precision
// WIDTH            reals in a vector: 2, 4, 8 or 16
// SIMD             1 where a vector is one register and may be loaded from any address (CPUs)
//
// Every kernel takes (sizes and places, alpha, beta, a, b, c), and does nothing when the
// sizes are 0: a launch like that makes a lazy driver finish compiling.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define INLINE __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define WORK_GROUP(items) __attribute__((reqd_work_group_size(items, 1, 1)))

#if DOUBLE
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#pragma OPENCL EXTENSION cl_amd_fp64 : enable
#endif
#define REAL double
#else
#define REAL float
#endif

typedef REAL real;
#if COMPLEX
typedef JOIN(REAL, 2) scalar;
#define PARTS 2
#define ONE ((scalar)((real)1, (real)0))
#else
typedef REAL scalar;
#define PARTS 1
#define ONE ((scalar)1)
#endif
#define ZERO ((scalar)((real)0))

// VECTOR scalars; complex ones are interleaved, as in memory.
#define VECTOR (WIDTH / PARTS)
typedef JOIN(REAL, WIDTH) vec;
#define ZEROS ((vec)((real)0))
typedef union {
  vec whole;
  scalar at[VECTOR];
} Elements;

#define OPERANDS                                                                                \
  const scalar alpha, const scalar beta, __global const scalar *restrict a,                     \
      __global const scalar *restrict b, __global scalar *restrict c

// Where an operand lies in its buffer, in scalars. `ld` steps from row to row of a matrix as it
// is stored, or from element to element of a vector.
typedef struct {
  long offset, ld;
} Place;

// The same bits as `Mode` in launch.py. Triangles are those of the operand after transposition.
#define A_TRANSPOSED 1
#define B_TRANSPOSED 2
#define A_LOWER 4
#define A_UPPER 8
#define B_LOWER 16
#define B_UPPER 32
#define C_LOWER 64
#define C_UPPER 128
#define A_CONJUGATED 256
#define B_CONJUGATED 512
#define UNIT_DIAGONAL 1024

INLINE int ceil_div(int count, int step) { return (count + step - 1) / step; }

#if COMPLEX
INLINE bool is_zero(scalar x) { return x.x == 0 && x.y == 0; }
INLINE bool is_one(scalar x) { return x.x == 1 && x.y == 0; }
INLINE scalar conjugate_if(bool flip, scalar x) { return (scalar)(x.x, flip ? -x.y : x.y); }
INLINE scalar times(scalar x, scalar y) {
  return (scalar)(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x);
}
INLINE scalar times_add(scalar x, scalar y, scalar sum) {
  sum.x += x.x * y.x;
  sum.y += x.x * y.y;
  sum.x -= x.y * y.y;
  sum.y += x.y * y.x;
  return sum;
}
// Scaled first, since |x|^2 overflows long before 1/x does.
INLINE scalar reciprocal(scalar x) {
  const real size = fmax(fabs(x.x), fabs(x.y));
  x /= size;
  return (scalar)(x.x, -x.y) / (x.x * x.x + x.y * x.y) / size;
}

INLINE vec vec_times_i(vec v) {
  vec turned;
  turned.even = -v.odd;
  turned.odd = v.even;
  return turned;
}
INLINE vec vec_conjugate_if(bool flip, vec v) {
  if (flip) v.odd = -v.odd;
  return v;
}
INLINE vec vec_scale(vec v, scalar s) { return v * s.x + vec_times_i(v) * s.y; }
INLINE vec vec_scale_add(vec v, scalar s, vec sum) {
  sum += v * s.x;
  return vec_times_i(v) * s.y + sum;
}
INLINE vec vec_times_add(vec v, vec w, vec sum) {
  vec re = w, im = w;
  re.odd = w.even;
  im.even = w.odd;
  sum += v * re;
  return vec_times_i(v) * im + sum;
}
#else
INLINE bool is_zero(scalar x) { return x == 0; }
INLINE bool is_one(scalar x) { return x == 1; }
INLINE scalar conjugate_if(bool flip, scalar x) { return x; }
INLINE scalar times(scalar x, scalar y) { return x * y; }
INLINE scalar times_add(scalar x, scalar y, scalar sum) { return x * y + sum; }
INLINE scalar reciprocal(scalar x) { return 1 / x; }

INLINE vec vec_conjugate_if(bool flip, vec v) { return v; }
INLINE vec vec_scale(vec v, scalar s) { return v * s; }
INLINE vec vec_scale_add(vec v, scalar s, vec sum) { return v * s + sum; }
INLINE vec vec_times_add(vec v, vec w, vec sum) { return v * w + sum; }
#endif

#if SIMD
// A type with a real's alignment compiles to one unaligned move; vloadn is often a call.
typedef vec __attribute__((aligned(sizeof(real)))) stored_vec;
INLINE bool is_aligned(__global const scalar *first, long ld) { return true; }
#else
typedef vec stored_vec;
INLINE bool is_aligned(__global const scalar *first, long ld) {
  return (size_t)first % sizeof(vec) == 0 && ld % VECTOR == 0;
}
#endif
INLINE vec vec_load(__global const scalar *from) { return *(__global const stored_vec *)from; }
INLINE void vec_store(__global scalar *to, vec v) { *(__global stored_vec *)to = v; }

// The first `count` elements of a strided vector, then zeros.
INLINE vec vec_gather(__global const scalar *from, long step, int count) {
  Elements gathered;
  UNROLLED for (int e = 0; e < VECTOR; e++) gathered.at[e] = e < count ? from[e * step] : ZERO;
  return gathered.whole;
}

// *to = alpha value + beta *to. With beta = 0 the old value, which may be NaN, is not read.
INLINE void update(__global scalar *to, scalar value, scalar alpha, scalar beta) {
  value = times(alpha, value);
  *to = is_zero(beta) ? value : times_add(beta, *to, value);
}
INLINE void vec_update(__global scalar *to, vec value, scalar alpha, scalar beta) {
  value = vec_scale(value, alpha);
  vec_store(to, is_zero(beta) ? value : vec_scale_add(vec_load(to), beta, value));
}

typedef struct {
  int begin, end;
} Range;

// This work-group's share of a sum that is split along the grid's second dimension.
INLINE Range own_slice(int length, int multiple) {
  const long depth = ceil_div(ceil_div(length, get_num_groups(1)), multiple) * multiple;
  const long begin = depth * get_group_id(1);
  const Range slice = {min(begin, (long)length), min(begin + depth, (long)length)};
  return slice;
}

// Whether element (row, column) belongs to the part of C that may be written.
INLINE bool in_output(int mode, int row, int column) {
  return mode & C_LOWER ? column <= row : mode & C_UPPER ? column >= row : true;
}
