/* Applies the header to the device that the arguments describe, and prints the first value of each override. */
#define CL_TARGET_OPENCL_VERSION 120
#include <stdio.h>
#include <stdlib.h>

#include "tuned.h"

static char **facts; /* platform, name, type, compute units, vector bytes */

cl_int clGetPlatformInfo(cl_platform_id id, cl_platform_info name, size_t room, void *value, size_t *size) {
  strcpy(value, facts[0]);
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info name, size_t room, void *value, size_t *size) {
  if (name == CL_DEVICE_NAME)
    sprintf(value, "  %s ", facts[1]);
  else if (name == CL_DEVICE_TYPE)
    *(cl_device_type *)value = strcmp(facts[2], "cpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
  else if (name != CL_DEVICE_PLATFORM)
    *(cl_uint *)value = name == CL_DEVICE_MAX_COMPUTE_UNITS ? atoi(facts[3]) : atoi(facts[4]) / 4;
  return CL_SUCCESS;
}

CLBlastStatusCode CLBlastOverrideParameters(const cl_device_id device, const char *kernel,
                                            const CLBlastPrecision precision, const size_t count,
                                            const char **names, const size_t *values) {
  printf("%zu\n", values[0]);
  return CLBlastSuccess;
}

int main(int count, char **words) {
  facts = words + 1;
  return tuitune_clblast_apply(NULL) != CLBlastSuccess;
}
