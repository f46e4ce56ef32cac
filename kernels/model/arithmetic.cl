// One arithmetic for all precisions. Every program starts with this file.
//
// DOUBLE, COMPLEX  the precision
// NARROW           where a, b and c have 16 bits, those of the fraction: 10 for half, 7 for bfloat16
// WIDE_OPERANDS    1 where a and b are floats all the same, as partial sums are; WIDE_RESULT for c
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

// What lies in memory. `load` and `store` convert between that and a scalar.
#if NARROW && !WIDE_OPERANDS
typedef ushort operand;
#else
typedef scalar operand;
#endif
#if NARROW && !WIDE_RESULT
typedef ushort result;
#else
typedef scalar result;
#endif

#define OPERANDS                                                       \
  scalar alpha, const scalar beta, __global const operand *restrict a, \
      __global const operand *restrict b, __global result *restrict c

// Where an operand lies in its buffer, in elements. `ld` steps from row to row of a matrix as it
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
#define A_MIRRORED 2048  // its other triangle is the mirror image of the stored one, not zeros
#define B_MIRRORED 4096
#define A_HERMITIAN 8192
#define B_HERMITIAN 16384
#define C_HERMITIAN 32768
#define C_CONJUGATED 65536  // a Hermitian C takes the product times the conjugate of alpha
#define STACKED 131072

INLINE int ceil_div(int count, int step) { return (count + step - 1) / step; }

#if COMPLEX
INLINE bool is_zero(scalar x) { return x.x == 0 && x.y == 0; }
INLINE bool is_one(scalar x) { return x.x == 1 && x.y == 0; }
INLINE scalar conjugate_if(bool flip, scalar x) { return (scalar)(x.x, flip ? -x.y : x.y); }
INLINE scalar real_if(bool drop, scalar x) { return (scalar)(x.x, drop ? (real)0 : x.y); }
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
INLINE scalar real_if(bool drop, scalar x) { return x; }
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
#define ALIGNED_AS(element) __attribute__((aligned(sizeof(element))))
#define is_aligned(first, ld) true
#else
#define ALIGNED_AS(element)
#define is_aligned(first, ld) ((size_t)(first) % (VECTOR * sizeof *(first)) == 0 && (ld) % VECTOR == 0)
#endif
typedef vec ALIGNED_AS(real) stored_vec;

#if NARROW
typedef JOIN(ushort, WIDTH) narrow_vec;
typedef narrow_vec ALIGNED_AS(ushort) stored_narrow_vec;

// Defines `widened` and `narrowed` for one number, or for a vector of n. They round to the nearest, ties to
// even, and need no extension.
#if NARROW == 10
#define CONVERSIONS(n)                                                                            \
  INLINE float##n widened##n(ushort##n bits) { return vload_half##n(0, (const half *)&bits); }    \
  INLINE ushort##n narrowed##n(float##n x) {                                                      \
    ushort##n bits;                                                                               \
    vstore_half##n##_rte(x, 0, (half *)&bits);                                                    \
    return bits;                                                                                  \
  }
#else
#define CONVERSIONS(n)                                                                            \
  INLINE float##n widened##n(ushort##n bits) { return as_float##n(convert_uint##n(bits) << 16); } \
  INLINE ushort##n narrowed##n(float##n x) {                                                      \
    const uint##n bits = as_uint##n(x), rounded = (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;     \
    return convert_ushort##n(x == x ? rounded : (uint##n)0x7fffu);                                \
  }
#endif
CONVERSIONS()
CONVERSIONS(4)

// Four at a time, since PoCL 3.0 may pass a wider vector to a builtin in the wrong registers.
typedef union {
  narrow_vec whole;
  ushort4 fours[WIDTH / 4];
} NarrowFours;
typedef union {
  vec whole;
  float4 fours[WIDTH / 4];
} Fours;
INLINE vec vec_widened(narrow_vec bits) {
  const NarrowFours from = {bits};
  Fours to;
  UNROLLED for (int i = 0; i < WIDTH / 4; i++) to.fours[i] = widened4(from.fours[i]);
  return to.whole;
}
INLINE narrow_vec vec_narrowed(vec v) {
  const Fours from = {v};
  NarrowFours to;
  UNROLLED for (int i = 0; i < WIDTH / 4; i++) to.fours[i] = narrowed4(from.fours[i]);
  return to.whole;
}

// OpenCL C has no overloading, so these go by the size of what a pointer points to.
#define load(from) (sizeof *(from) == 2 ? widened(*(from)) : (float)*(from))
#define store(to, x) (sizeof *(to) == 2 ? (void)(*(to) = narrowed(x)) : (void)(*(to) = (x)))
#define vec_load(from)                                                                   \
  (sizeof *(from) == 2 ? vec_widened(*(__global const stored_narrow_vec *)(from))          \
                       : *(__global const stored_vec *)(from))
#define vec_store(to, v)                                                                    \
  (sizeof *(to) == 2 ? (void)(*(__global stored_narrow_vec *)(to) = vec_narrowed(v))          \
                     : (void)(*(__global stored_vec *)(to) = (v)))
#else
INLINE scalar load(__global const scalar *from) { return *from; }
INLINE void store(__global scalar *to, scalar x) { *to = x; }
INLINE vec vec_load(__global const scalar *from) { return *(__global const stored_vec *)from; }
INLINE void vec_store(__global scalar *to, vec v) { *(__global stored_vec *)to = v; }
#endif

// On any(v != v), the compiler of PoCL 3.0 never finishes.
INLINE bool has_nan(vec v) {
  const union {
    vec whole;
    real at[WIDTH];
  } reals = {v};
  bool found = false;
  UNROLLED for (int e = 0; e < WIDTH; e++) found |= reals.at[e] != reals.at[e];
  return found;
}

// The first `count` elements of a strided vector, then zeros.
INLINE vec vec_gather(__global const operand *from, long step, int count) {
  Elements gathered;
  UNROLLED for (int e = 0; e < VECTOR; e++) gathered.at[e] = e < count ? load(from + e * step) : ZERO;
  return gathered.whole;
}

// *to = alpha value + beta *to. With beta = 0 the old value, which may be NaN, is not read.
// On a Hermitian diagonal, `is_real`, neither is its imaginary part.
INLINE void update_element(__global result *to, scalar value, scalar alpha, scalar beta, bool is_real) {
  value = times(alpha, value);
  store(to, real_if(is_real, is_zero(beta) ? value : times_add(beta, real_if(is_real, load(to)), value)));
}
INLINE void update(__global result *to, scalar value, scalar alpha, scalar beta) {
  update_element(to, value, alpha, beta, false);
}
INLINE void vec_update(__global result *to, vec value, scalar alpha, scalar beta) {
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
INLINE bool is_real_output(int mode, int row, int column) { return mode & C_HERMITIAN && row == column; }
INLINE scalar alpha_for(int mode, scalar alpha) {
  return conjugate_if(mode & C_HERMITIAN && mode & C_CONJUGATED, alpha);
}
