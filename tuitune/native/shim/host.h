/* Host calls: the device that serves them, and the copies to it. One thread at a time is in all this. */
#pragma once
#include "site.h"

#define MOST_THREADS 16
#define CHUNK_BYTES (2 << 20)

typedef struct {
  OpenCL cl;
  void *driver;
  HostDevice limits;
  Handle context, queue;
  char *pinned; /* a chunk for each thread */
} Host;

/* host_device.c: NULL if there is none to be had */
const Host *host_device(void);
/* A driver that starts or compiles sets handlers for signals and for the exit. These go round it. */
void beware_of_driver(void);
void tidy_after_driver(void);
Message find_devices(const Message *question, void *unused);

/* host_front.c */
void end_host_calls(void);

/* host_call.c */
double bytes_copied(const Call *call);
Reason run_on_device(const Call *call, Timing *timing);

/* crew.c: runs `task` on this thread, and on those of up to `most_others` that begin before it ends here */
void work_together(void (*task)(void *), void *data, size_t most_others);

/* rates.c */
bool learn_rates(const Call *call, Rates *rates);

/* copies.c. An image is an operand without its gaps, as it lies on the device. */
typedef struct {
  char *start;
  int64_t lines, line_bytes, ld_bytes, element_bytes;
  enum { WHOLE, UP_TO_DIAGONAL, FROM_DIAGONAL } part; /* of each line that may be touched */
} View;
View view_of(const Call *call, int operand);
static inline size_t image_bytes(const View *view) { return (size_t)(view->lines * view->line_bytes); }
bool upload(const Host *host, const View *views, const Handle *buffers, int count);
/* Makes the system find the pages of a new array, and changes nothing in it. */
void touch(const Host *host, const View *view);
/* With room for an `image`, the view gets nothing until all has arrived there. */
bool download(const Host *host, const View *view, Handle buffer, char *image);
