// A dot product, or with NORM the Euclidean norm. A launch of several work-groups leaves their partial
// sums in the workspace, and a launch of one writes the result. The order of the additions depends on
// the length alone, not on where the vectors lie.

typedef JOIN(REAL, 4) Partial;

typedef union {
  vec whole;
  real at[WIDTH];
} Reals;

// Of every `step`th real, from the first.
INLINE real total_of(vec v, int first, int step) {
  Reals terms;
  terms.whole = v;
  real total = 0;
  UNROLLED for (int e = 0; e < WIDTH; e++) if (e % step == first) total += terms.at[e];
  return total;
}

#if NORM
// As in Blue's algorithm, small, ordinary and large numbers have sums of their own, and the first and
// the last are scaled. No square underflows, and 2^32 of them cannot overflow.
#if DOUBLE
#define SMALL 0x1p-480
#define LARGE 0x1p480
#define UP 0x1p600
#define DOWN 0x1p-600
#else
#define SMALL 0x1p-46f
#define LARGE 0x1p46f
#define UP 0x1p92f
#define DOWN 0x1p-92f
#endif

typedef struct {
  vec small, ordinary, large;
} Sums;
#define NO_SUMS {ZEROS, ZEROS, ZEROS}

// A NaN fails both comparisons, and so counts as ordinary.
INLINE void add_terms(Sums *sums, vec x, vec y) {
  const vec size = x < 0 ? -x : x;  // PoCL 3.0 cannot link fabs for a vector of 64 bytes
  const vec small = size < SMALL ? x * UP : ZEROS, large = size > LARGE ? x * DOWN : ZEROS;
  const vec ordinary = size < SMALL || size > LARGE ? ZEROS : x;
  sums->small += small * small;
  sums->ordinary += ordinary * ordinary;
  sums->large += large * large;
}

INLINE Partial partial_of(Sums sums) {
  return (Partial)(total_of(sums.small, 0, 1), total_of(sums.ordinary, 0, 1), total_of(sums.large, 0, 1), 0);
}

// OpenCL's sqrt may be three units off, which one step of Newton's method mends.
INLINE real root(real square) {
  const real rough = sqrt(square);
  return rough > 0 && isfinite(rough) ? rough + fma(-rough, rough, square) / (2 * rough) : rough;
}

typedef real Result;
INLINE Result result_of(Partial sum) {
  if (sum.z > 0) return root(sum.z + sum.y * DOWN * DOWN) * UP;
  return sum.y != 0 ? root(sum.y + sum.x * DOWN * DOWN) : root(sum.x) * DOWN;
}
#else
typedef vec Sums;
#define NO_SUMS ZEROS
INLINE void add_terms(Sums *sums, vec x, vec y) {
  *sums = vec_times_add(vec_conjugate_if(CONJUGATED, x), y, *sums);
}

INLINE Partial partial_of(Sums sums) {
  return (Partial)(total_of(sums, 0, PARTS), total_of(sums, 1, PARTS), 0, 0);
}

typedef scalar Result;
#if COMPLEX
INLINE Result result_of(Partial sum) { return sum.xy; }
#else
INLINE Result result_of(Partial sum) { return sum.x; }
#endif
#endif

// A CPU needs several sums to keep its adders busy, and a GPU has other items for that.
#define CHAINS (SIMD && !NORM ? LOADS : 1)

__kernel void reduce(const Vectors p, const scalar alpha, const scalar beta, __global const scalar *restrict x,
                     __global const scalar *restrict y, __global Result *out, __global Partial *partials) {
  const int item = get_local_id(0);
  x += p.x.offset, y += p.y.offset;
  long begin = own_span(p) * p.span;
  const long end = min(begin + p.span, p.n);
  const Sums none = NO_SUMS;
  Sums sums[CHAINS];
  UNROLLED for (int chain = 0; chain < CHAINS; chain++) sums[chain] = none;

  if (is_plain(x, p.x.ld) && is_plain(y, p.y.ld)) {
    for (; begin + STEP <= end; begin += STEP) {
      vec xs[LOADS], ys[LOADS];
      EACH_LOAD xs[v] = vec_load(x + INDEX);
      EACH_LOAD ys[v] = NORM ? ZEROS : vec_load(y + INDEX);
      EACH_LOAD add_terms(sums + v % CHAINS, xs[v], ys[v]);
    }
  }
  for (; begin < end; begin += STEP) {
    EACH_LOAD {
      const vec xs = vec_gather(x + INDEX * p.x.ld, p.x.ld, end - INDEX);
      add_terms(sums + v % CHAINS, xs, NORM ? ZEROS : vec_gather(y + INDEX * p.y.ld, p.y.ld, end - INDEX));
    }
  }

  Partial sum = (Partial)((real)0);
  UNROLLED for (int chain = 0; chain < CHAINS; chain++) sum += partial_of(sums[chain]);
  for (int i = item; i < p.partials; i += get_local_size(0)) sum += partials[i];
#if GROUP > 1
  // A tree with up to eight branches at each level, to keep the barriers few.
  __local Partial shared[GROUP];
  for (int left = get_local_size(0); left > 1; left = (left + 7) / 8) {
    const int next = (left + 7) / 8;
    if (item >= next && item < left) shared[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < next)
      for (int other = item + next; other < left; other += next) sum += shared[other];
  }
#endif
  if (item == 0 && get_num_groups(0) > 1) partials[own_span(p)] = sum;
  if (item == 0 && get_num_groups(0) == 1) out[p.out.offset] = result_of(sum);
}
