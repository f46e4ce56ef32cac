/* A program on clBLAS. With an argument it makes one product, and without one all its checks. */
#define _GNU_SOURCE
#include <assert.h>
#include <complex.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "stand_in_clblas.h"

#define N 48

static cl_device_id device;
static cl_context context;
static bool refuses_launches, refuses_buffers;

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint count, const cl_event *waits,
                              cl_event *event) {
  typeof(clEnqueueNDRangeKernel) *real = dlsym(RTLD_NEXT, __func__);
  return refuses_launches ? CL_OUT_OF_RESOURCES
                          : real(queue, kernel, axes, offset, global, local, count, waits, event);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *values, cl_int *status) {
  typeof(clCreateBuffer) *real = dlsym(RTLD_NEXT, __func__);
  return refuses_buffers && !values ? NULL : real(context, flags, size, values, status);
}

static cl_mem buffer_of(void *values, size_t size) {
  return clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, size, values, NULL);
}

static cl_mem filled_with(float value) {
  float values[N * N + 3];
  for (int i = 0; i < N * N + 3; i++) values[i] = value;
  return buffer_of(values, sizeof values);
}

static cl_command_queue new_queue(cl_command_queue_properties properties) {
  return clCreateCommandQueue(context, device, properties, NULL);
}

static void read_back(cl_mem buffer, void *values, size_t size) {
  assert(clEnqueueReadBuffer(new_queue(0), buffer, CL_TRUE, 0, size, values, 0, NULL, NULL) == CL_SUCCESS);
}

/* The three elements before the matrix must still be ones. */
static void expect(cl_mem c, float value) {
  float values[N * N + 3];
  read_back(c, values, sizeof values);
  for (int i = 0; i < N * N + 3; i++) assert(values[i] == (i < 3 ? 1 : value));
}

static int add_square(cl_mem a, cl_mem c, size_t offset, QUEUES) {
  return clblasSgemm(COLUMN_MAJOR, NO_TRANS, TRANS, N, N, N, 1, a, 0, N, a, 1, N, 1, c, offset, N,
                     queue_count, queues, wait_count, waits, events);
}

static void *multiply(void *unused) {
  cl_command_queue queue = new_queue(0);
  cl_mem a = filled_with(2), c = filled_with(1);
  for (int i = 0; i < 5; i++) assert(add_square(a, c, 3, 1, &queue, 0, NULL, NULL) == CL_SUCCESS);
  clFinish(queue);
  expect(c, 1 + 5 * 4 * N);
  return NULL;
}

static void check_waits_and_events(cl_command_queue_properties properties) {
  cl_command_queue queues[] = {new_queue(properties), new_queue(properties)};
  cl_mem a = filled_with(2), c = filled_with(1);
  cl_event gate = clCreateUserEvent(context, NULL), events[2], second;
  assert(add_square(a, c, 3, 2, queues, 1, &gate, events) == CL_SUCCESS);
  assert(add_square(a, c, 3, 1, queues, 1, &events[1], &second) == CL_SUCCESS);
  usleep(100000);
  expect(c, 1);
  clSetUserEventStatus(gate, CL_COMPLETE);
  assert(clWaitForEvents(2, events) == CL_SUCCESS && clWaitForEvents(1, &second) == CL_SUCCESS);
  expect(c, 1 + 2 * 4 * N);
  assert(clReleaseEvent(events[0]) == CL_SUCCESS && clReleaseEvent(events[1]) == CL_SUCCESS);
}

static void check_other_kinds_of_argument(cl_command_queue queue) {
  float triangle[] = {9, 9, 3, 9}, x[] = {9, 5, 9, 2}; /* x is (2, 5), backwards */
  cl_mem vector = buffer_of(x, sizeof x);
  assert(clblasStrmv(ROW_MAJOR, LOWER, NO_TRANS, UNIT, 2, buffer_of(triangle, sizeof triangle), 0, 2, vector,
                     1, -2, filled_with(0), 1, &queue, 0, NULL, NULL) == CL_SUCCESS);
  double complex a[] = {1, I}, b[] = {2, 3}, c[] = {2, 9, 4, 6};
  cl_mem result = buffer_of(c, sizeof c);
  assert(clblasZher2k(COLUMN_MAJOR, UPPER, NO_TRANS, 2, 1, (cl_double2){{1, 2}}, buffer_of(a, sizeof a), 0, 2,
                      buffer_of(b, sizeof b), 0, 2, 0.5, result, 0, 2, 1, &queue, 0, NULL,
                      NULL) == CL_SUCCESS);
  clFinish(queue);
  read_back(vector, x, sizeof x), read_back(result, c, sizeof c);
  assert(memcmp(x, (float[]){9, 11, 9, 2}, sizeof x) == 0);
  assert(c[0] == 5 && c[1] == 9 && c[2] == 1 + 4 * I && c[3] == -9);
}

static void check_what_is_passed_on(cl_command_queue queue) {
  cl_mem a = filled_with(2), c = filled_with(1);
  assert(clblasSscal(N, 2, c, 0, 1, 1, &queue, 0, NULL, NULL) == STAND_IN);
  assert(add_square(a, c, 4, 1, &queue, 0, NULL, NULL) == STAND_IN); /* one element too far */
  assert(add_square(a, c, 3, 0, NULL, 0, NULL, NULL) == STAND_IN);
  assert(add_square(a, c, 3, 1, &queue, 1, NULL, NULL) == STAND_IN);
  assert(add_square(c, c, 3, 1, &queue, 0, NULL, NULL) == STAND_IN);
  refuses_launches = true;
  assert(add_square(a, c, 3, 1, &queue, 0, NULL, NULL) == STAND_IN);
  refuses_launches = false, refuses_buffers = true;
  assert(clblasStrmv(ROW_MAJOR, LOWER, NO_TRANS, UNIT, N, a, 0, N, c, 3, 1, a, 1, &queue, 0, NULL, NULL) ==
         STAND_IN);
  refuses_buffers = false;
  clblasTeardown();
  assert(add_square(a, c, 3, 1, &queue, 0, NULL, NULL) == STAND_IN);
  clFinish(queue);
  expect(c, 1);
}

int main(int count, char **words) {
  cl_platform_id platform;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  clblasSetup();
  if (count > 1) return multiply(NULL), 0;

  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, multiply, NULL);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  check_waits_and_events(0);
  check_waits_and_events(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  check_other_kinds_of_argument(new_queue(0));
  cl_context first = context;
  for (int i = 0; i < 9; i++) /* more than are kept */
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL), multiply(NULL);
  context = first;
  check_what_is_passed_on(new_queue(0));
}
