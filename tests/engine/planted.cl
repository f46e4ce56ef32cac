// y = alpha A x + beta y, one work-item a row, with whatever fault a test has planted.

#if MISSPELT
#error planted misspelling
#endif
#if COMPILER_CRASH
#pragma clang __debug crash
#endif

typedef struct {
  long m, n, spins;
  Place a, x, y;
} Planted;

__kernel WORK_GROUP(1) void gemv(const Planted p, OPERANDS) {
  const long row = get_global_id(0);
  if (row >= p.m) return;
  scalar sum = ZERO;
  for (long j = 0; j < p.n - WRONG; j++) sum += a[p.a.offset + row * p.a.ld + j] * b[p.x.offset + j * p.x.ld];
  for (volatile long spin = 0; spin < p.spins && row == 0; spin++) {}
  for (volatile int forever = ENDLESS; forever;) {}
#if WILD
  c[1L << 44] = sum;
#endif
#if STRAY
  c[p.y.offset - 1] = sum;
#endif
  update(c + p.y.offset + row * p.y.ld, sum, alpha, beta);
}
