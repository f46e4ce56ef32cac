/* CLBlast parameters, from `tuitune export --library clblast`. For C99 and C++.
 *
 * Call tuitune_clblast_apply(device) once, before the first CLBlast routine. The parameters then
 * hold for the whole process. It returns
 *
 *   CLBlastSuccess        they are in force
 *   CLBlastDatabaseError  there are none for this device, which keeps its stock parameters
 *   another status        OpenCL or CLBlast refused
 */
#ifndef TUITUNE_CLBLAST_H
#define TUITUNE_CLBLAST_H

#include <clblast_c.h>
#include <string.h>

static inline CLBlastStatusCode tuitune_clblast_apply(cl_device_id device) {
  static struct {
    const char *platform, *device;
    cl_uint compute_units;
    const char *kernel;
    int precision;
    size_t count;
    const char *names[16];
    size_t values[16];
  } rows[] = {
      /* ROWS */
  };
  char texts[2][1024], *names[2];
  cl_platform_id platform;
  cl_uint units;
  CLBlastStatusCode status = CLBlastDatabaseError;

  cl_int error = clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  if (!error) error = clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof texts[0], texts[0], NULL);
  if (!error) error = clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof texts[1], texts[1], NULL);
  if (!error) error = clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
  if (error) return (CLBlastStatusCode)error;

  /* Some drivers pad their names with spaces. */
  for (int i = 0; i < 2; i++) {
    names[i] = texts[i] + strspn(texts[i], " ");
    for (size_t end = strlen(names[i]); end && names[i][end - 1] == ' '; end--) names[i][end - 1] = 0;
  }

  for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
    if (strcmp(rows[i].platform, names[0]) || strcmp(rows[i].device, names[1])) continue;
    if (rows[i].compute_units != units) continue;
    status = CLBlastOverrideParameters(device, rows[i].kernel, (CLBlastPrecision)rows[i].precision,
                                       rows[i].count, rows[i].names, rows[i].values);
    if (status != CLBlastSuccess) break;
  }
  return status;
}

#endif
