/* Opens the device that the helper chooses. Only its driver is loaded, so another's faults cannot matter. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "host.h"

#define MOST_LISTED 64
#define ALL_DEVICE_TYPES 0xFFFFFFFFu

typedef int ListPlatforms(uint32_t, Handle *, uint32_t *);

static Host host;
static bool was_tried, is_wary;
static Handlers programs_handlers;

void beware_of_driver(void) {
  if (!is_wary) save_handlers(&programs_handlers);
  is_wary = true;
}

void tidy_after_driver(void) {
  static int registrations;
  if (is_wary && host.driver) {
    undo_drivers_handlers(&programs_handlers, host.driver);
    /* For an exit on any thread but the main one. The last to be registered runs first. */
    if (registrations++ < 8) atexit(end_host_calls);
  }
  is_wary = false;
}

static ListPlatforms *platform_lister(Kind kind) {
  if (kind == LIST_LOADER)
    return opencl_by_name(&host.cl, host.driver, false) ? dlsym(host.driver, "clGetPlatformIDs") : NULL;
  void *(*extension)(const char *) = dlsym(host.driver, "clGetExtensionFunctionAddress");
  return extension ? extension("clIcdGetPlatformIDsKHR") : NULL;
}

/* Such a process ends with its last thread, and a driver's threads never end. */
static bool has_main_thread_ended(void) {
  char first;
  return readlink("/proc/self/exe", &first, 1) < 0 && readlink("/proc/thread-self/exe", &first, 1) > 0;
}

static Message list_devices(const Message *question) {
  if (has_main_thread_ended()) {
    note_trouble("no driver is started after the program's main thread has ended");
    return refusal("");
  }
  void *driver = dlopen(question->data, RTLD_LAZY);
  if (!driver) return refusal(dlerror());
  host.driver = driver;
  ListPlatforms *list_platforms = platform_lister(question->kind);
  Handle platforms[MOST_LISTED], devices[MOST_LISTED];
  uint32_t platform_count = 0, count = 0, more;
  if (!list_platforms || list_platforms(MOST_LISTED, platforms, &platform_count) != 0 || !platform_count)
    return refusal("it has no platform");
  if (question->kind == LIST_DRIVER) opencl_from_table(&host.cl, platforms[0]);
  for (uint32_t i = 0; i < platform_count && i < MOST_LISTED && count < MOST_LISTED; i++)
    if (!host.cl.GetDeviceIDs(platforms[i], ALL_DEVICE_TYPES, MOST_LISTED - count, devices + count, &more))
      count = count + more < MOST_LISTED ? count + more : MOST_LISTED;
  return message_of(ANSWER, devices, count * sizeof *devices);
}

Message find_devices(const Message *question, void *unused) {
  (void)unused;
  if (question->kind != LIST_DRIVER && question->kind != LIST_LOADER) return tell_fact(&host.cl, question);
  beware_of_driver();
  sigset_t mask = block_signals();
  Message devices = list_devices(question);
  restore_signals(&mask);
  return devices;
}

static char *open_context(void) {
  const OpenCL *cl = &host.cl;
  Handle device = (Handle)host.limits.device, platform;
  if (!FACT(cl->GetDeviceInfo, device, CL_DEVICE_PLATFORM, platform)) return NULL;
  intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform, 0};
  host.context = cl->CreateContext(properties, 1, &device, NULL, NULL, NULL);
  host.queue = host.context ? cl->CreateCommandQueue(host.context, device, 0, NULL) : NULL;
  if (!host.queue) return NULL;
  size_t size = (size_t)host.limits.threads * CHUNK_BYTES;
  Handle buffer = cl->CreateBuffer(host.context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, NULL, NULL);
  if (!buffer) return NULL;
  return cl->EnqueueMapBuffer(host.queue, buffer, true, CL_MAP_READ_WRITE, 0, size, 0, NULL, NULL, NULL);
}

const Host *host_device(void) {
  if (was_tried) return host.pinned ? &host : NULL;
  was_tried = true;
  lock_shim();
  Message answer = ask_helper(CHOOSE, NULL, 0, sizeof(HostDevice), find_devices, NULL);
  unlock_shim();
  if (!answer.data) return NULL;
  host.limits = *(HostDevice *)answer.data;
  free(answer.data);
  if (host.limits.threads > MOST_THREADS) host.limits.threads = MOST_THREADS;
  beware_of_driver();
  sigset_t mask = block_signals();
  host.pinned = open_context();
  restore_signals(&mask);
  if (!host.pinned)
    note_trouble("the device could not be opened; it may be out of memory, or held by another program");
  return host.pinned ? &host : NULL;
}
