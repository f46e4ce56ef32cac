/* A slow BLAS with one form of one routine. INTEGER is the type of its integers. */
#include <setjmp.h>
#include <stdint.h>
#include <unistd.h>

_Atomic int calls_received;
jmp_buf *on_error;

INTEGER isamax_(const INTEGER *n, const float *x, const INTEGER *increment) { return *n > 0; }

void dgemm_(const char *trans_a, const char *trans_b, const INTEGER *m, const INTEGER *n, const INTEGER *k,
            const double *alpha, const double *a, const INTEGER *lda, const double *b, const INTEGER *ldb,
            const double *beta, double *c, const INTEGER *ldc) {
  calls_received++;
#ifdef SLOW_TO_WAKE
  static INTEGER size, calls_of_size;
  if (*beta == 0) { /* only the calls that rate it */
    calls_of_size = *n == size ? calls_of_size + 1 : 1, size = *n;
    if (calls_of_size <= 4) usleep(10000);
    return;
  }
#endif
  if (*lda < *m) longjmp(*on_error, 1); /* as the error handlers of R and Octave do */
  for (int64_t j = 0; j < *n; j++)
    for (int64_t i = 0; i < *m; i++) {
      double sum = 0;
      for (int64_t l = 0; l < *k; l++) sum += a[i + l * *lda] * b[l + j * *ldb];
      c[i + j * *ldc] = *alpha * sum + *beta * c[i + j * *ldc];
    }
}
