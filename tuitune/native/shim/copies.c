/* Takes operands to the device and back, in chunks, each thread through its own piece of pinned memory.
 *
 * A driver copies ordinary memory with one thread, at a fraction of the bus's speed. */
#include <string.h>

#include "host.h"

#define PAGE_BYTES 4096

typedef struct Job Job;
typedef bool Action(const Job *job, int operand, size_t start, size_t end, char *pinned);

struct Job {
  const Host *host;
  Action *action;
  const View *views;
  const Handle *buffers;
  int count;
  char *image;
  _Atomic size_t next_chunk, next_thread;
  _Atomic bool has_failed;
};

View view_of(const Call *call, int which) {
  const Operand *operand = &call->operands[which];
  int64_t size = element_bytes(call);
  View view = {(char *)operand->memory + operand->offset * size, call->shape.lines[which],
               call->shape.length[which] * size, operand->ld * size, size, WHOLE};
  if (call->signature->routine->has_triangle[which])
    view.part = (call->shape.uplo == 'L') == (call->shape.layout == 'R') ? UP_TO_DIAGONAL : FROM_DIAGONAL;
  else if (view.ld_bytes == view.line_bytes)
    view.line_bytes *= view.lines, view.lines = 1;
  return view;
}

typedef enum { GATHER, SCATTER, TOUCH } Move;

/* `chunk` holds the bytes from `start` to `end` of the view's image. */
static void move(Move how, const View *view, int64_t start, int64_t end, char *chunk) {
  for (int64_t line = start / view->line_bytes; line * view->line_bytes < end; line++) {
    int64_t origin = line * view->line_bytes, diagonal = origin + line * view->element_bytes;
    int64_t from = view->part == FROM_DIAGONAL ? diagonal : origin;
    int64_t to = view->part == UP_TO_DIAGONAL ? diagonal + view->element_bytes : origin + view->line_bytes;
    from = from > start ? from : start, to = to < end ? to : end;
    if (from >= to) continue;
    char *place = view->start + line * view->ld_bytes + (from - origin);
    if (how == GATHER) memcpy(chunk + (from - start), place, (size_t)(to - from));
    if (how == SCATTER) memcpy(place, chunk + (from - start), (size_t)(to - from));
    for (int64_t at = 0; how == TOUCH && at < to - from; at += PAGE_BYTES)
      __atomic_fetch_or((volatile char *)place + at, 0, __ATOMIC_RELAXED);
  }
}

/* Not a blocking copy: some drivers hold a lock throughout those. */
static bool transfer(const Job *job, bool is_upload, int operand, size_t start, size_t end, char *pinned) {
  const OpenCL *cl = &job->host->cl;
  Handle queue = job->host->queue, buffer = job->buffers[operand], event;
  if (is_upload ? cl->EnqueueWriteBuffer(queue, buffer, false, start, end - start, pinned, 0, NULL, &event)
                : cl->EnqueueReadBuffer(queue, buffer, false, start, end - start, pinned, 0, NULL, &event))
    return false;
  bool is_done = cl->WaitForEvents(1, &event) == 0;
  cl->ReleaseEvent(event);
  return is_done;
}

static bool send_chunk(const Job *job, int operand, size_t start, size_t end, char *pinned) {
  move(GATHER, &job->views[operand], (int64_t)start, (int64_t)end, pinned);
  return transfer(job, true, operand, start, end, pinned);
}

static bool fetch_chunk(const Job *job, int operand, size_t start, size_t end, char *pinned) {
  if (!transfer(job, false, operand, start, end, pinned)) return false;
  if (job->image) memcpy(job->image + start, pinned, end - start);
  else move(SCATTER, &job->views[operand], (int64_t)start, (int64_t)end, pinned);
  return true;
}

static bool deliver_chunk(const Job *job, int operand, size_t start, size_t end, char *pinned) {
  (void)pinned;
  move(SCATTER, &job->views[operand], (int64_t)start, (int64_t)end, job->image + start);
  return true;
}

static bool touch_chunk(const Job *job, int operand, size_t start, size_t end, char *pinned) {
  move(TOUCH, &job->views[operand], (int64_t)start, (int64_t)end, pinned);
  return true;
}

static size_t chunks_in(const View *view) { return (image_bytes(view) + CHUNK_BYTES - 1) / CHUNK_BYTES; }

static void work(void *data) {
  Job *job = data;
  char *pinned = job->host->pinned + job->next_thread++ * CHUNK_BYTES;
  while (!job->has_failed) {
    size_t chunk = job->next_chunk++;
    int operand = 0;
    while (operand < job->count && chunk >= chunks_in(&job->views[operand]))
      chunk -= chunks_in(&job->views[operand++]);
    if (operand == job->count) break;
    size_t start = chunk * CHUNK_BYTES, size = image_bytes(&job->views[operand]);
    if (!job->action(job, operand, start, size - start < CHUNK_BYTES ? size : start + CHUNK_BYTES, pinned))
      job->has_failed = true;
  }
}

static bool run(Job *job, Action *action) {
  job->action = action, job->next_chunk = job->next_thread = 0;
  size_t bytes = 0, threads = (size_t)job->host->limits.threads;
  for (int i = 0; i < job->count; i++) bytes += image_bytes(&job->views[i]);
  if (threads > bytes / CHUNK_BYTES) threads = bytes / CHUNK_BYTES;
  work_together(work, job, threads ? threads - 1 : 0);
  return !job->has_failed;
}

bool upload(const Host *host, const View *views, const Handle *buffers, int count) {
  return run(&(Job){.host = host, .views = views, .buffers = buffers, .count = count}, send_chunk);
}

void touch(const Host *host, const View *view) {
  run(&(Job){.host = host, .views = view, .count = 1}, touch_chunk);
}

bool download(const Host *host, const View *view, Handle buffer, char *image) {
  Job job = {.host = host, .views = view, .buffers = &buffer, .count = 1, .image = image};
  return run(&job, fetch_chunk) && (!image || run(&job, deliver_chunk));
}
