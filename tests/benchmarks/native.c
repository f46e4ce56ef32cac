/* The C program that native.py times. For each line such as `s 512` it prints the milliseconds of a GEMM.
 *
 *   native clblast   through CLBlast, followed by the microseconds of a call outside its enqueues
 *   native fortran   on host memory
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
#define GEMM(real) \
  int, int, int, size_t, size_t, size_t, real, void *, size_t, size_t, void *, size_t, size_t, real, void *, \
      size_t, size_t, void **, void **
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

static int compare(const void *a, const void *b) {
  return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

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

static void *context, *queue, *host[3], *m[3];

static void multiply(int n, int size) {
  if (queue && size == 4)
    CLBlastSgemm(102, 111, 111, n, n, n, 1, m[0], 0, n, m[1], 0, n, 0, m[2], 0, n, &queue, NULL);
  if (queue && size == 8)
    CLBlastDgemm(102, 111, 111, n, n, n, 1, m[0], 0, n, m[1], 0, n, 0, m[2], 0, n, &queue, NULL);
  if (!queue && size == 4)
    sgemm_("N", "N", &n, &n, &n, &(float){1}, m[0], &n, m[1], &n, &(float){0}, m[2], &n);
  if (!queue && size == 8)
    dgemm_("N", "N", &n, &n, &n, &(double){1}, m[0], &n, m[1], &n, &(double){0}, m[2], &n);
}

static void prepare(int n, int size) {
  size_t bytes = (size_t)n * n * size;
  for (int i = 0; i < 3; i++) {
    if (queue && m[i]) clReleaseMemObject(m[i]);
    free(host[i]);
    m[i] = host[i] = random_matrix(n, size);
    if (queue) m[i] = clCreateBuffer(context, (uint64_t)33 /* read, write, copy */, bytes, host[i], NULL);
  }
  multiply(n, size);
  if (queue) clEnqueueReadBuffer(queue, m[2], 1, (size_t)0, bytes, host[2], 0, NULL, NULL);
  check(host, n, size);
}

/* With no wait between the calls, in which the processor's caches would go cold. */
static double own_seconds_in_a_row(int n, int size) {
  double own[7];
  for (int i = 0; i < 7; i++) {
    double start = now();
    in_enqueues = 0;
    multiply(n, size);
    own[i] = now() - start - in_enqueues;
  }
  clFinish(queue);
  return median(own, 7);
}

static void time_calls(int n, int size) {
  double times[201], own[201], spent = 0;
  int count = 0, repeats = n == 1 ? 2000 : 1; /* the clock takes longer than such a call */
  /* At least five, or the median could be the first call after the program was stopped. */
  for (; count < 5 || (count < 201 && spent < 0.03); count++) {
    double start = now();
    in_enqueues = 0;
    for (int i = 0; i < repeats; i++) multiply(n, size);
    own[count] = now() - start - in_enqueues;
    if (queue) clFinish(queue);
    spent += times[count] = now() - start;
  }
  printf("%g", 1e3 * median(times, count) / repeats);
  if (queue) printf(" %g %g", 1e6 * median(own, count) / repeats, 1e6 * own_seconds_in_a_row(n, size));
  printf("\n");
  fflush(stdout);
}

int main(int count, char **words) {
  if (count > 1 && strcmp(words[1], "clblast") == 0) queue = open_device(&context);
  char precision;
  for (int n, prepared = 0; scanf(" %c %d", &precision, &n) == 2;) {
    int size = precision == 's' ? 4 : 8;
    if (prepared != 10 * n + size) prepare(n, size);
    prepared = 10 * n + size;
    time_calls(n, size);
  }
}
