/* One host call on the device: copies in, launches, and copies back. */
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define MOST_IMAGE_KEPT ((size_t)512 << 20)
#define LONG_FLOPS 1e11 /* any device takes a millisecond for these */

/* Large allocations are slow to make and to free, so those of one call are kept for the next. */
static Handle buffers[3];
static size_t sizes[3], image_size;
static char *image;

static void release(const Host *host, int which) {
  if (buffers[which]) host->cl.ReleaseMemObject(buffers[which]);
  buffers[which] = NULL, sizes[which] = 0;
}

static bool reserve(const Host *host, int which, size_t size) {
  if (size > sizes[which]) {
    release(host, which);
    const OpenCL *cl = &host->cl;
    Handle buffer = buffers[which] = cl->CreateBuffer(host->context, CL_MEM_READ_WRITE, size, NULL, NULL);
    /* A driver finds the memory at the first use, and PoCL crashes if two threads make that together. */
    if (buffer && cl->EnqueueWriteBuffer(host->queue, buffer, true, 0, 1, "", 0, NULL, NULL) == 0)
      sizes[which] = size;
    else
      release(host, which);
  }
  return buffers[which];
}

static bool reserve_image(size_t size) {
  if (size > image_size) {
    free(image);
    image = malloc(size);
    image_size = image ? size : 0;
  }
  return image;
}

static void trim(const Host *host, bool has_failed) {
  if (has_failed || sizes[A] + sizes[B] + sizes[C] > (size_t)host->limits.most_kept)
    for (int which = A; which <= C; which++) release(host, which);
  if (has_failed || image_size > MOST_IMAGE_KEPT) free(image), image = NULL, image_size = 0;
}

static bool reads_output(const Call *call) {
  return !has(call, ARG_BETA) || call->beta[0] != 0 || call->beta[1] != 0;
}

static double bytes_of(const Call *call, int which) {
  return (double)call->shape.lines[which] * call->shape.length[which] * (double)element_bytes(call);
}

double bytes_copied(const Call *call) {
  return bytes_of(call, A) + has(call, ARG_B) * bytes_of(call, B) +
         (1 + reads_output(call)) * bytes_of(call, C);
}

/* The operand whose copy serves as this one's too. */
static int source_of(const Call *call, int which) {
  const Routine *routine = call->signature->routine;
  const Shape *shape = &call->shape;
  if (which != B) return which;
  if (!has(call, ARG_B)) return routine->is_rank_update ? A : C;
  bool is_a = !routine->has_triangle[A] && shape->lines[A] == shape->lines[B] &&
              shape->length[A] == shape->length[B] &&
              memcmp(&call->operands[A], &call->operands[B], sizeof(Operand)) == 0;
  return is_a ? A : B;
}

static bool fits(const Host *host, const Call *call) {
  double total = 0;
  for (int which = A; which <= C; which++) {
    if (bytes_of(call, which) > (double)host->limits.largest_buffer) return false;
    total += bytes_of(call, which);
  }
  return total <= (double)host->limits.most_used;
}

static Reason copy_in(const Host *host, const Call *call, Call *there) {
  View views[3];
  Handle targets[3];
  int count = 0;
  for (int which = A; which <= C; which++) {
    if (source_of(call, which) != which) continue;
    if (!reserve(host, which, (size_t)bytes_of(call, which))) return NO_MEMORY;
    if (which != C || reads_output(call))
      views[count] = view_of(call, which), targets[count++] = buffers[which];
  }
  for (int which = A; which <= C; which++) there->operands[which].memory = buffers[source_of(call, which)];
  return upload(host, views, targets, count) ? SERVED : NO_MEMORY;
}

/* Before the copies this only gets the recipe, since a call that has none should not pay for them. */
static Reason launch(const Host *host, Call *there, Lane *lane, bool is_copied) {
  lock_shim();
  lane->site = site_for(&host->cl, host->context, (Handle)host->limits.device);
  Key key = key_of(there, lane->site);
  if (!known_recipe(&key)) beware_of_driver();
  const Recipe *recipe = recipe_for(&key, lane);
  Reason reason = !recipe ? UNAVAILABLE : is_copied ? replay(there, &key, recipe, lane, NULL) : SERVED;
  unlock_shim();
  return there->status ? UNAVAILABLE : reason;
}

static Reason make_call(const Host *host, const Call *call, Call *there, Lane *lane, Timing *timing) {
  View output = view_of(call, C);
  /* If the device fails while the result comes back, the real library must still find its input. */
  if (reads_output(call) && !reserve_image(image_bytes(&output))) return NO_MEMORY;
  double start = now();
  Reason reason = copy_in(host, call, there);
  double copied = now();
  if (reason != SERVED || (reason = launch(host, there, lane, true)) != SERVED) return reason;
  host->cl.Flush(host->queue);
  if (!reads_output(call) && call->flops > LONG_FLOPS) touch(host, &output); /* while the kernels run */
  bool is_done = host->cl.Finish(host->queue) == 0;
  timing->kernels = now() - copied;
  is_done = is_done && download(host, &output, buffers[C], reads_output(call) ? image : NULL);
  timing->device = now() - start;
  if (!is_done) note_trouble("the device has failed during a call");
  return is_done ? SERVED : UNAVAILABLE;
}

Reason run_on_device(const Call *call, Timing *timing) {
  const Host *host = host_device();
  if (!host) return UNAVAILABLE;
  /* PoCL runs a linker, even at a known kernel's launch, and aborts the program if it gets no status. */
  if (host->limits.is_cpu && may_lose_children()) {
    note_trouble("a CPU's driver is not used while the program handles or ignores SIGCHLD");
    return UNAVAILABLE;
  }
  if (!fits(host, call)) return NO_MEMORY;
  Call there = *call;
  for (int which = A; which <= C; which++) there.operands[which] = (Operand){.ld = call->shape.length[which]};
  Lane lane = {.queue = host->queue};
  Reason reason = launch(host, &there, &lane, false);
  if (reason != SERVED) return reason;
  reason = make_call(host, call, &there, &lane, timing);
  trim(host, reason != SERVED);
  return reason;
}
