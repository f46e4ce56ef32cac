/* CLBlast parameters, from `tuitune export --library clblast`. For C99 and C++.
 *
 * Call tuitune_clblast_apply(device) once, before the first CLBlast routine. The parameters then
 * hold for the whole process. It returns
 *
 *   CLBlastSuccess        they are in force
 *   CLBlastDatabaseError  there are none for this device, which keeps its stock parameters
 *   another status        OpenCL or CLBlast refused
 *
 * A device is known by its platform, its name without the driver's versions, and a GPU's compute
 * units or a CPU's vector size. So the parameters outlast an upgrade of the driver.
 */
#ifndef TUITUNE_CLBLAST_H
#define TUITUNE_CLBLAST_H

#include <clblast_c.h>
#include <string.h>

/* Whether `word` is in a list that has a space before and after each entry. */
static inline int tuitune_is_among(const char *word, const char *list) {
  const size_t length = strlen(word);
  for (const char *at = list; (at = strstr(at, word)) != NULL; at++)
    if (at[-1] == ' ' && at[length] == ' ') return 1;
  return 0;
}

/* Writes the words of `name` that are about the hardware. `model` has 16 bytes more than `name`. */
static inline void tuitune_model(const char *platform, char *name, char *model) {
  static const char *const back_ends[] = {"basic-", "cpu-minimal-", "pthread-", "cpu-tbb-", "tbb-", "cpu-"};
  int in_versions = 0;
  *model = 0;
  for (int i = 0; i < 6 && !strcmp(platform, "Portable Computing Language"); i++) {
    if (strncmp(name, back_ends[i], strlen(back_ends[i]))) continue;
    if (i < 2) strcpy(model, "one-thread");
    name += strlen(back_ends[i]);
    /* LLVM's name for the CPU goes too, if a brand name follows. */
    size_t brand = strcspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ");
    if (!name[brand]) break;
    while (brand && name[brand - 1] != '-') brand--;
    name += brand;
    break;
  }
  for (char *at = name; *at; at++)
    if (*at >= 'A' && *at <= 'Z') *at = (char)(*at - 'A' + 'a');
  while (*(name += strspn(name, " ,()/"))) {
    const char *word = name;
    name += strcspn(name, " ,()/");
    if (*name) *name++ = 0;
    in_versions = tuitune_is_among(word, " llvm drm vulkan ") || (in_versions && strchr(word, '.'));
    if (in_versions || tuitune_is_among(word, " aco radeonsi amd nvidia ")) continue;
    if (*model) strcat(model, " ");
    strcat(model, word);
  }
}

/* Some drivers pad their names with spaces. */
static inline char *tuitune_trim(char *text) {
  for (size_t end = strlen(text); end && text[end - 1] == ' '; end--) text[end - 1] = 0;
  return text + strspn(text, " ");
}

static inline cl_int tuitune_size(cl_device_id device, cl_uint *size) {
  cl_device_type type;
  cl_uint preferred = 0, native = 0;
  cl_int error = clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  if (error) return error;
  if ((type & CL_DEVICE_TYPE_GPU) || !(type & CL_DEVICE_TYPE_CPU))
    return clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof *size, size, NULL);
  clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof native, &native, NULL);
  error = clGetDeviceInfo(device, CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, sizeof preferred, &preferred, NULL);
  *size = 4 * (native > preferred ? native : preferred);
  if (*size != 32 && *size != 64) *size = 16;
  return error;
}

static inline CLBlastStatusCode tuitune_clblast_apply(cl_device_id device) {
  static struct {
    const char *platform, *model;
    cl_uint size;
    const char *kernel;
    int precision;
    size_t count;
    const char *names[16];
    size_t values[16];
  } rows[] = {
      /* ROWS */
  };
  char texts[2][1024], model[1024 + 16];
  cl_platform_id platform;
  cl_uint size = 0;
  CLBlastStatusCode status = CLBlastDatabaseError;

  cl_int error = clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  if (!error) error = clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof texts[0], texts[0], NULL);
  if (!error) error = clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof texts[1], texts[1], NULL);
  if (!error) error = tuitune_size(device, &size);
  if (error) return (CLBlastStatusCode)error;

  const char *platform_name = tuitune_trim(texts[0]);
  if (!strcmp(platform_name, "Intel(R) OpenCL HD Graphics")) platform_name = "Intel(R) OpenCL Graphics";
  tuitune_model(platform_name, tuitune_trim(texts[1]), model);

  for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
    if (strcmp(rows[i].platform, platform_name) || strcmp(rows[i].model, model)) continue;
    if (rows[i].size != size) continue;
    status = CLBlastOverrideParameters(device, rows[i].kernel, (CLBlastPrecision)rows[i].precision,
                                       rows[i].count, rows[i].names, rows[i].values);
    if (status != CLBlastSuccess) break;
  }
  return status;
}

#endif
