/* The programs that native.py times with and without `tuitune run`. Each prints `label: value` lines.
 *
 *   native clblast SIZE...   milliseconds for GEMM, and microseconds of a call outside its enqueues
 *   native fortran SIZE...   milliseconds for GEMM on host memory
 *   native tiny              nanoseconds for a DGEMM of one element
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Declared without parameters, since a GPU's machine may lack the headers. All are integers and pointers. */
int clGetPlatformIDs(), clGetDeviceIDs(), clFinish(), clEnqueueReadBuffer(), clReleaseMemObject();
void *clCreateContext(), *clCreateCommandQueue(), *clCreateBuffer();
void sgemm_(), dgemm_();
#define GEMM(real) int, int, int, size_t, size_t, size_t, real, void *, size_t, size_t, void *, size_t, size_t, \
                   real, void *, size_t, size_t, void **, void **
int CLBlastSgemm(GEMM(float)), CLBlastDgemm(GEMM(double));

static double in_enqueues;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned axes, void *offset, void *global, void *local,
                           unsigned count, void *waits, void *event) {
  static int (*real)();
  if (!real) real = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
  double start = now();
  int status = real(queue, kernel, axes, offset, global, local, count, waits, event);
  in_enqueues += now() - start;
  return status;
}

static int compare(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double *values, int count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

static double element(const void *matrix, int size, size_t at) {
  return size == 4 ? ((float *)matrix)[at] : ((double *)matrix)[at];
}

static void *random_matrix(size_t n, int size) {
  void *matrix = malloc(n * n * size);
  uint64_t state = (uintptr_t)matrix;
  for (size_t i = 0; i < n * n; i++) {
    double value = ((state = state * 6364136223846793005u + 1) >> 40) / 16777216.0;
    if (size == 4) ((float *)matrix)[i] = value;
    else ((double *)matrix)[i] = value;
  }
  return matrix;
}

static void check(void *matrices[3], size_t n, int size) {
  for (size_t row = n - 1, column = 0; column < n; column += n / 7 + 1, row = (row * 5 + 1) % n) {
    double sum = 0;
    for (size_t k = 0; k < n; k++)
      sum += element(matrices[0], size, row + k * n) * element(matrices[1], size, k + column * n);
    if (!(fabs(element(matrices[2], size, row + column * n) / sum - 1) < (size == 4 ? 1e-4 : 1e-12))) exit(3);
  }
}

static void *open_device(void **context) {
  void *platforms[16], *device = NULL;
  unsigned count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (uint64_t type = 4; type && !device; type /= 2) /* a GPU, else a CPU */
    for (unsigned i = 0; i < count && !device; i++) clGetDeviceIDs(platforms[i], type, 1, &device, NULL);
  *context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  return clCreateCommandQueue(*context, device, (uint64_t)0, NULL);
}

static void time_gemm(int n, int size, void *context, void *queue) {
  size_t bytes = (size_t)n * n * size;
  void *host[3], *m[3];
  for (int i = 0; i < 3; i++) {
    m[i] = host[i] = random_matrix(n, size);
    if (queue) m[i] = clCreateBuffer(context, (uint64_t)33 /* read, write, copy */, bytes, host[i], NULL);
  }
  double times[201], own[201], spent = 0;
  int count = -1; /* the first call warms up */
  for (; count < 3 || (count < 201 && spent < 0.3); count++) {
    double start = now();
    in_enqueues = 0;
    if (queue && size == 4) CLBlastSgemm(102, 111, 111, n, n, n, 1, m[0], 0, n, m[1], 0, n, 0, m[2], 0, n, &queue, NULL);
    if (queue && size == 8) CLBlastDgemm(102, 111, 111, n, n, n, 1, m[0], 0, n, m[1], 0, n, 0, m[2], 0, n, &queue, NULL);
    if (!queue && size == 4) sgemm_("N", "N", &n, &n, &n, &(float){1}, m[0], &n, m[1], &n, &(float){0}, m[2], &n);
    if (!queue && size == 8) dgemm_("N", "N", &n, &n, &n, &(double){1}, m[0], &n, m[1], &n, &(double){0}, m[2], &n);
    double outside = now() - start - in_enqueues;
    if (queue) clFinish(queue);
    if (count >= 0) own[count] = outside, spent += times[count] = now() - start;
  }
  if (queue) clEnqueueReadBuffer(queue, m[2], 1, (size_t)0, bytes, host[2], 0, NULL, NULL);
  check(host, n, size);
  printf("%cgemm %d, ms: %g\n", size == 4 ? 's' : 'd', n, 1e3 * median(times, count));
  if (queue) printf("%cgemm %d, us outside the enqueues: %g\n", size == 4 ? 's' : 'd', n, 1e6 * median(own, count));
  for (int i = 0; i < 3; i++) free(host[i]), (void)(queue && clReleaseMemObject(m[i]));
}

static void time_tiny(void) {
  double times[101], one = 1, zero = 0, result;
  for (int round = 0, n = 1; round < 101; round++) {
    double start = now();
    for (int i = 0; i < 2000; i++) dgemm_("N", "N", &n, &n, &n, &one, &one, &n, &one, &n, &zero, &result, &n);
    times[round] = (now() - start) / 2000;
  }
  printf("dgemm 1, ns: %g\n", 1e9 * median(times, 101));
}

int main(int count, char **words) {
  void *context = NULL, *queue = strcmp(words[1], "clblast") == 0 ? open_device(&context) : NULL;
  if (strcmp(words[1], "tiny") == 0) time_tiny();
  for (int size = 4; size <= 8; size += 4)
    for (int i = 2; i < count; i++) time_gemm(atoi(words[i]), size, context, queue);
}
