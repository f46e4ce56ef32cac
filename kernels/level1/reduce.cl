// A dot product, or with NORM the Euclidean norm. A launch of several work-groups leaves their partial
// sums in the workspace, and a launch of one writes the result. The order of the additions depends on
// the length alone, not on where the vectors lie.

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
// As in Blue's algorithm, small, ordinary and large squares have sums of their own, and the first and
// the last are scaled. None that matters underflows, and 2^32 of them cannot overflow.
#if DOUBLE
#define SMALL 0x1p-960
#define LARGE 0x1p960
#define UP 0x1p600
#define DOWN 0x1p-600
#else
#define SMALL 0x1p-92f
#define LARGE 0x1p92f
#define UP 0x1p92f
#define DOWN 0x1p-92f
#endif

typedef struct {
  vec small, ordinary, large;
} Sums;
#define NO_SUMS {ZEROS, ZEROS, ZEROS}

INLINE vec squares(const vec *xs, vec scale) {
  vec sum = ZEROS;
  EACH_LOAD sum += (xs[v] * scale) * (xs[v] * scale);
  return sum;
}

// A step's squares are judged by their sum, since a look at each would take nearly as long as its load.
// A NaN fails both comparisons, and so counts as ordinary.
INLINE void add_terms(Sums *sums, const vec *xs, const vec *ys) {
  const vec rough = squares(xs, ZEROS + 1);
  const vec scaled = squares(xs, rough < SMALL ? ZEROS + UP : ZEROS + DOWN);
  sums->small += rough < SMALL ? scaled : ZEROS;
  sums->ordinary += rough < SMALL || rough > LARGE ? ZEROS : rough;
  sums->large += rough > LARGE ? scaled : ZEROS;
}

// x is the ordinary sum. Small numbers count for nothing beside a large one, so y is the large sum
// or, if there is none, minus the small one.
typedef JOIN(REAL, 2) Partial;

INLINE Partial partial_of(Sums sums) {
  const real large = total_of(sums.large, 0, 1);
  return (Partial)(total_of(sums.ordinary, 0, 1), large > 0 ? large : -total_of(sums.small, 0, 1));
}

INLINE Partial plus(Partial a, Partial b) {
  return (Partial)(a.x + b.x, (a.y > 0) == (b.y > 0) ? a.y + b.y : a.y > 0 ? a.y : b.y);
}

// OpenCL's sqrt may be three units off, which one step of Newton's method mends.
INLINE real root(real square) {
  const real rough = sqrt(square);
  return rough > 0 && isfinite(rough) ? rough + fma(-rough, rough, square) / (2 * rough) : rough;
}

typedef real Result;
INLINE Result result_of(Partial sum) {
  if (sum.y > 0) return root(sum.y + sum.x * DOWN * DOWN) * UP;
  return sum.x != 0 ? root(sum.x - sum.y * DOWN * DOWN) : root(fabs(sum.y)) * DOWN;
}
#else
typedef vec Sums;
#define NO_SUMS ZEROS

// A step is summed by itself, so that a CPU can work on several at once.
INLINE void add_terms(Sums *sums, const vec *xs, const vec *ys) {
  vec step = ZEROS;
  EACH_LOAD step = vec_times_add(vec_conjugate_if(CONJUGATED, xs[v]), ys[v], step);
  *sums += step;
}

typedef scalar Partial, Result;
#if COMPLEX
INLINE Partial partial_of(Sums sums) { return (Partial)(total_of(sums, 0, 2), total_of(sums, 1, 2)); }
#else
INLINE Partial partial_of(Sums sums) { return total_of(sums, 0, 1); }
#endif
INLINE Partial plus(Partial a, Partial b) { return a + b; }
INLINE Result result_of(Partial sum) { return sum; }
#endif

#define NO_PARTIAL ((Partial)((real)0))
#define EACH_BRANCH UNROLLED for (int branch = 0; branch < 8; branch++)

__kernel void reduce(const Vectors p, const scalar alpha, const scalar beta, __global const scalar *restrict x,
                     __global const scalar *restrict y, __global Result *out, __global Partial *partials) {
  const int item = get_local_id(0), items = get_local_size(0);
  x += p.x.offset, y += p.y.offset;
  long begin = own_span(p) * p.span;
  const long end = min(begin + p.span, p.n);
  Sums sums = NO_SUMS;
  vec xs[LOADS], ys[LOADS];

  if (is_plain(x, p.x.ld) && is_plain(y, p.y.ld)) {
    for (; begin + STEP <= end; begin += STEP) {
      EACH_LOAD xs[v] = vec_load(x + INDEX);
      EACH_LOAD ys[v] = NORM ? ZEROS : vec_load(y + INDEX);
      add_terms(&sums, xs, ys);
    }
  }
  for (; begin < end; begin += STEP) {
    EACH_LOAD xs[v] = vec_gather(x + INDEX * p.x.ld, p.x.ld, end - INDEX);
    EACH_LOAD ys[v] = NORM ? ZEROS : vec_gather(y + INDEX * p.y.ld, p.y.ld, end - INDEX);
    add_terms(&sums, xs, ys);
  }

  // The rest is all waiting: so eight loads are under way at once, and the tree has few barriers.
  Partial sum = partial_of(sums);
  for (int i = item; i < (int)p.partials; i += 8 * items) {
    Partial others[8];
    EACH_BRANCH others[branch] = i + branch * items < (int)p.partials ? partials[i + branch * items] : NO_PARTIAL;
    EACH_BRANCH sum = plus(sum, others[branch]);
  }
#if GROUP > 1
  __local Partial shared[GROUP];
  UNROLLED for (int left = GROUP; left > 1; left = (left + 7) / 8) {
    const int next = (left + 7) / 8;
    if (item >= next && item < left) shared[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_BRANCH {
      const int other = item + branch * next;
      if (branch > 0 && item < next && other < min(left, items)) sum = plus(sum, shared[other]);
    }
  }
#endif
  if (item == 0 && get_num_groups(0) > 1) partials[own_span(p)] = sum;
  if (item == 0 && get_num_groups(0) == 1) out[p.out.offset] = result_of(sum);
}
