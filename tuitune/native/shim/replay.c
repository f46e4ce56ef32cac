/* Enqueues a recipe with one call's buffers, offsets and scalars. */
#include <stdlib.h>
#include <string.h>

#include "site.h"

/* Kernels take their scalars in the precision of their sums. */
static int set_scalar(const OpenCL *cl, Handle kernel, uint32_t place, const Signature *signature,
                      int64_t own, const double callers[2]) {
  double wide[2] = {own == CALLERS ? callers[0] : (double)own, own == CALLERS ? callers[1] : 0};
  float narrow[2] = {(float)wide[0], (float)wide[1]};
  size_t parts = (size_t)signature->parts;
  return signature->real_bytes == 8 ? cl->SetKernelArg(kernel, place, parts * sizeof *wide, wide)
                                    : cl->SetKernelArg(kernel, place, parts * sizeof *narrow, narrow);
}

static int set_arguments(const OpenCL *cl, const Step *step, const Call *call, const Key *key,
                         const Handle buffers[4]) {
  Handle kernel = (Handle)step->kernel;
  int64_t integers[MOST_INTEGERS];
  for (int64_t i = 0; i < step->integer_count; i++) {
    int which = step->follows[i];
    integers[i] = step->integers[i] + (which < 0 ? 0 : call->operands[which].offset - key->alignment[which]);
  }
  int status = cl->SetKernelArg(kernel, 0, (size_t)step->integer_count * sizeof *integers, integers);
  if (!status) status = set_scalar(cl, kernel, 1, call->signature, step->alpha, call->alpha);
  if (!status) status = set_scalar(cl, kernel, 2, call->signature, step->beta, call->beta);
  for (uint32_t i = 0; !status && i < step->slot_count; i++)
    status = cl->SetKernelArg(kernel, 3 + i, sizeof(Handle), &buffers[step->slots[i]]);
  return status;
}

/* `*last` gets the event of the last step that was enqueued, if that is wanted or needed for the order. */
static Reason enqueue_steps(Call *call, const Key *key, const Recipe *recipe, Lane lane, Handle workspace,
                            bool wants_event, Handle *last) {
  const OpenCL *cl = lane.site->cl;
  const Step *steps = (const Step *)(recipe + 1);
  Handle buffers[] = {call->operands[A].memory, call->operands[B].memory, call->operands[C].memory,
                      workspace};
  bool has_written = false;
  for (const Step *step = steps, *end = steps + recipe->step_count; step < end; step++) {
    Handle event = NULL;
    bool needs_event = lane.is_unordered || (wants_event && step + 1 == end);
    int status = set_arguments(cl, step, call, key, buffers);
    if (!status)
      status = cl->EnqueueNDRangeKernel(lane.queue, (Handle)step->kernel, (uint32_t)step->axes, NULL,
                                        step->global_size, step->local_size, lane.wait_count,
                                        lane.wait_count ? lane.waits : NULL, needs_event ? &event : NULL);
    if (status) {
      call->status = status;
      note_trouble("the driver has refused a launch");
      return has_written ? SERVED : UNAVAILABLE;
    }
    has_written |= step->slots[2] == C;
    if (*last) cl->ReleaseEvent(*last);
    *last = event;
    lane.wait_count = lane.is_unordered, lane.waits = last;
  }
  return SERVED;
}

Reason replay(Call *call, const Key *key, const Recipe *recipe, const Lane *lane, Handle *done) {
  const OpenCL *cl = lane->site->cl;
  Lane first = *lane;
  Workspace *workspace = NULL;
  Handle last = NULL, *waits = NULL;
  if (recipe->workspace_bytes) {
    workspace = workspace_for(lane, (size_t)recipe->workspace_bytes);
    if (!workspace || !(waits = malloc((lane->wait_count + 1u) * sizeof *waits))) return NO_MEMORY;
    if (lane->wait_count) memcpy(waits, lane->waits, lane->wait_count * sizeof *waits);
    waits[first.wait_count++] = workspace->last_use;
    first.waits = waits;
  }
  Reason reason =
      enqueue_steps(call, key, recipe, first, workspace ? workspace->buffer : NULL, done || workspace, &last);
  free(waits);
  if (call->status) {
    trim_workspaces(lane->site, 0); /* no event tells when the enqueued steps are through with theirs */
  } else {
    if (workspace) {
      cl->ReleaseEvent(workspace->last_use);
      cl->RetainEvent(workspace->last_use = last);
      trim_workspaces(lane->site, (size_t)recipe->most_kept);
    }
    if (done) cl->RetainEvent(*done = last);
  }
  if (last) cl->ReleaseEvent(last);
  return reason;
}
