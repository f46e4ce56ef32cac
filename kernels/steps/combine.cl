// C = alpha (A_1 + ... + A_slices) + beta C, always added in the same order. With one slice it
// is a scaled copy, and with none it scales C.
//
// A work-group takes SPAN columns of one row. On a GPU, TEAMS teams of LANES items share the slices.

typedef struct {
  long m, n, slices, mode;
  long a_offset, a_down, a_across;  // slices lie m a_down apart
  long c_offset, c_down, c_across;
  Stack stack;
} Combination;

INLINE void finish(Combination p, __global result *to, int row, int column, scalar sum, scalar alpha,
                   scalar beta) {
  const bool is_real = is_real_output(p.mode, row, column);
  to += column * p.c_across;
  if (p.slices == 0)
    store(to, is_zero(beta) ? ZERO : real_if(is_real, times(beta, real_if(is_real, load(to)))));
  else if (is_one(alpha) && is_zero(beta))
    store(to, real_if(is_real, sum));  // a copy keeps complex infinities, which 1 * x would turn into NaN
  else
    update_element(to, sum, alpha_for(p.mode, alpha), beta, is_real);
}

__kernel WORK_GROUP(LANES * TEAMS) void combine(const Combination p, OPERANDS) {
  const int lane = get_local_id(0) % LANES, team = get_local_id(0) / LANES;
  const uint group = within_member(p.stack, p.mode, get_group_id(0));
  const uint spans = max(1, ceil_div(p.n, SPAN)), row = group / spans;
  const int span0 = group % spans * SPAN;
  const int end = min(span0 + SPAN, p.mode & C_LOWER ? (int)row + 1 : (int)p.n);
  int begin = max(span0, p.mode & C_UPPER ? (int)row : 0);
  __global const operand *from = a + p.a_offset + row * p.a_down;
  __global result *to = c + p.c_offset + row * p.c_down;
  if (p.mode & STACKED) {
    const uint4 at = coordinates_of(p.stack, member_at(p.stack, p.mode, get_group_id(0)));
    from += OFFSET_AT(p.stack, at, a);
    to += OFFSET_AT(p.stack, at, c);
  }
  const long slice = p.m * p.a_down;

#if TEAMS > 1
  __local scalar shared[TEAMS][LANES];
  const int j = begin + lane;
  scalar sum = ZERO;
  if (j < end) {
    _Pragma("unroll 8") for (int s = team; s < p.slices; s += TEAMS)
      sum += load(from + s * slice + j * p.a_across);
  }
  shared[team][lane] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (team == 0 && j < end) {
    UNROLLED for (int other = 1; other < TEAMS; other++) sum += shared[other][lane];
    finish(p, to, row, j, sum, alpha, beta);
  }
#else
  if (p.slices > 0 && p.a_across == 1 && p.c_across == 1 && !(p.mode & C_HERMITIAN) &&
      is_aligned(from + begin, slice) && is_aligned(to + begin, 0)) {
    const int whole = max(0, end - begin) / VECTOR * VECTOR;
    for (int j = begin + lane * VECTOR; j < begin + whole; j += LANES * VECTOR) {
      vec sum = vec_load(from + j);
      for (int s = 1; s < p.slices; s++) sum += vec_load(from + s * slice + j);
      if (is_one(alpha) && is_zero(beta)) vec_store(to + j, sum);
      else vec_update(to + j, sum, alpha, beta);
    }
    begin += whole;
  }
  // A copy has a loop of its own, in which a GPU can have many loads under way.
  if (!SIMD && p.slices == 1 && is_one(alpha) && is_zero(beta) && !(p.mode & C_HERMITIAN)) {
    _Pragma("unroll 8") for (int j = begin + lane; j < end; j += LANES)
      store(to + j * p.c_across, load(from + j * p.a_across));
    return;
  }
  for (int j = begin + lane; j < end; j += LANES) {
    scalar sum = ZERO;
    for (int s = 0; s < p.slices; s++) sum += load(from + s * slice + j * p.a_across);
    finish(p, to, row, j, sum, alpha, beta);
  }
#endif
}
