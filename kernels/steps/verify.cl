// The fixed kernels that check a trial's output where it lies: reading it back would cost far
// more than the trial. One work-item takes one row.

typedef struct {
  long m, n, mode;
  long offset, down, across;
} Checked;

// c = A b, over the part of A that the routine had to write. Should anything else in a row have
// lost the NaN that it was filled with, that row's result is NaN.
__kernel void project(const Checked p, const scalar alpha, const scalar beta, __global const operand *a,
                      __global const scalar *b, __global scalar *c) {
  const long row = get_global_id(0);
  if (row >= p.m) return;
  scalar sum = ZERO;
  for (int column = 0; column < p.n; column++) {
    const scalar value = load(a + p.offset + row * p.down + column * p.across);
    if (in_output(p.mode, row, column))
      sum = times_add(value, b[column], sum);
    else if (!isnan(*(const real *)&value))
      sum += (real)NAN;
  }
  c[row] = sum;
}

// Fills c[0 .. m) with NaN. A work-group takes n elements.
__kernel void poison(const Checked p, OPERANDS) {
  const long begin = get_group_id(0) * p.n;
  for (long i = begin + get_local_id(0); i < min(begin + p.n, p.m); i += get_local_size(0))
    store(c + i, (scalar)((real)NAN));
}
