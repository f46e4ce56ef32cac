// An OpenCL driver with one platform, as broken as its macro says: EMPTY, MUTE, CRASHING or HANGING.
#ifndef NAME
#define NAME "Bad"
#endif

#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { DEVICE_NOT_FOUND = -1, OUT_OF_RESOURCES = -5, PLATFORM_VERSION = 0x901, PLATFORM_EXTENSIONS = 0x904 };

static void *functions[256];
static struct {
  void **functions;
} platform = {functions}, device = {functions};

static int platform_info(void *unused, unsigned name, size_t room, void *value, size_t *size) {
  const char *text = name == PLATFORM_VERSION ? "OpenCL 1.1 " : name == PLATFORM_EXTENSIONS ? "cl_khr_icd" : NAME;
  if (size) *size = strlen(text) + 1;
  if (value) strncpy(value, text, room);
  return 0;
}

static int list_devices(void *unused, uint64_t type, unsigned room, void **devices, unsigned *count) {
#if CRASHING
  *(volatile int *)0 = 0;
#elif HANGING
  for (;;) pause();
#elif MUTE
  if (count) *count = 1;
  if (devices) *devices = &device;
  return 0;
#endif
  if (count) *count = 0;
  return DEVICE_NOT_FOUND;
}

static int refuse(void) { return OUT_OF_RESOURCES; }

static int list_platforms(unsigned room, void **platforms, unsigned *count) {
  for (int i = 0; i < 256; i++) functions[i] = refuse;
  functions[1] = platform_info;
  functions[2] = list_devices;
  if (count) *count = 1;
  if (platforms) *platforms = &platform;
  return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
  return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}
