/* A user's program: it applies the exported parameters, and multiplies at two sizes. */
#define CL_TARGET_OPENCL_VERSION 120
#include <stdio.h>

#include "tuned.h"

enum { MOST = 67 };

static int count_wrong(cl_context context, cl_command_queue queue, size_t n) {
  static float a[MOST * MOST], c[MOST * MOST];
  for (size_t i = 0; i < n * n; i++) a[i] = (float)(i % 7), c[i] = 1;
  cl_mem on_a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
  cl_mem on_c = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof c, c, NULL);
  if (CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1, on_a, 0, n, on_a,
                   0, n, 2, on_c, 0, n, &queue, NULL))
    return -1;
  clEnqueueReadBuffer(queue, on_c, CL_TRUE, 0, sizeof c, c, 0, NULL, NULL);
  int wrong = 0;
  for (size_t i = 0; i < n * n; i++) {
    float sum = 2;
    for (size_t k = 0; k < n; k++) sum += a[i / n * n + k] * a[k * n + i % n];
    wrong += sum != c[i];
  }
  return wrong;
}

int main(void) {
  cl_platform_id platforms[8];
  cl_uint count = 0;
  clGetPlatformIDs(8, platforms, &count);
  for (cl_uint i = 0; i < count && i < 8; i++) {
    cl_device_id device;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL)) continue;
    if (tuitune_clblast_apply(device) != CLBlastSuccess) continue;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    printf("24: %d wrong\n", count_wrong(context, queue, 24));
    printf("%d: %d wrong\n", MOST, count_wrong(context, queue, MOST));
    return 0;
  }
  return 1;
}
