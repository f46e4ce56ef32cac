/* Calls of CLBlast and clBLAS, which bring their own queue and buffers. */
#include "site.h"

static _Atomic bool is_clblas_set_up;

static const Signature clblas_housekeeping = {.api = CLBLAS};

/* Before this, and after the teardown, clBLAS refuses every call. */
__attribute__((visibility("default"))) int clblasSetup(void) {
  static Symbol symbol = {"clblasSetup", &clblas_housekeeping, NULL};
  int status = ((int (*)(void))real_for(&symbol, __builtin_return_address(0))->function)();
  if (status == 0) is_clblas_set_up = true;
  return status;
}

__attribute__((visibility("default"))) void clblasTeardown(void) {
  static Symbol symbol = {"clblasTeardown", &clblas_housekeeping, NULL};
  is_clblas_set_up = false;
  ((void (*)(void))real_for(&symbol, __builtin_return_address(0))->function)();
}

static Reason check_buffers(const Call *call, Handle context) {
  int (*query)(Handle, INFO) = call->real->cl.GetMemObjectInfo;
  const void *roots[3];
  int64_t origins[3] = {0};
  for (int which = A; which <= C; which++) {
    Handle buffer = call->operands[which].memory, owner, parent;
    uint32_t type;
    int64_t size;
    Span span;
    if (!FACT(query, buffer, CL_MEM_TYPE, type) || type != CL_MEM_OBJECT_BUFFER ||
        !FACT(query, buffer, CL_MEM_CONTEXT, owner) || owner != context ||
        !FACT(query, buffer, CL_MEM_SIZE, size) || !span_of(call, which, &span) ||
        span.end * element_bytes(call) > size || !FACT(query, buffer, CL_MEM_ASSOCIATED_MEMOBJECT, parent) ||
        (parent && !FACT(query, buffer, CL_MEM_OFFSET, origins[which])))
      return INVALID;
    roots[which] = parent ? parent : buffer;
  }
  return output_overlaps(call, roots, origins) ? OVERLAP : SERVED;
}

/* NULL unless they are all valid, and in the same one. */
static Handle context_of(const OpenCL *cl, const Handle *queues, uint32_t count) {
  Handle first = NULL, context;
  for (uint32_t i = 0; queues && i < count; i++, first = context)
    if (!queues[i] || !FACT(cl->GetCommandQueueInfo, queues[i], CL_QUEUE_CONTEXT, context) ||
        (first && context != first))
      return NULL;
  return first;
}

/* clBLAS may share a call among queues. Here the first does the work, and the others wait for it. */
static int follow(const OpenCL *cl, const Handle *queues, uint32_t count, Handle done, Handle *events) {
  int status = cl->Flush(queues[0]);
  for (uint32_t i = 1; !status && i < count; i++)
    status = cl->EnqueueMarkerWithWaitList(queues[i], 1, &done, events ? &events[i] : NULL);
  return status;
}

Reason serve_device_call(Call *call) {
  const OpenCL *cl = &call->real->cl;
  const Handle *queues = (const Handle *)word_of(call, ARG_QUEUES);
  Handle *events = (Handle *)word_of(call, ARG_EVENTS), device, done = NULL;
  uint32_t queue_count = 1;
  Lane lane = {0};
  if (call->signature->api == CLBLAS) {
    queue_count = (uint32_t)word_of(call, ARG_QUEUE_COUNT);
    lane.wait_count = (uint32_t)word_of(call, ARG_WAIT_COUNT);
    lane.waits = (const Handle *)word_of(call, ARG_WAITS);
    if (!is_clblas_set_up || !lane.wait_count != !lane.waits) return INVALID;
  }
  if (!call->real->has_opencl) {
    note_trouble("the program's library does not use OpenCL 1.2 or later");
    return UNAVAILABLE;
  }
  Handle context = context_of(cl, queues, queue_count);
  uint64_t properties;
  if (!context || !FACT(cl->GetCommandQueueInfo, queues[0], CL_QUEUE_DEVICE, device) ||
      !FACT(cl->GetCommandQueueInfo, queues[0], CL_QUEUE_PROPERTIES, properties))
    return INVALID;
  Reason reason = check_buffers(call, context);
  if (reason != SERVED) return reason;

  lock_shim();
  lane.site = site_for(cl, context, device), lane.queue = queues[0];
  lane.is_unordered = properties & CL_OUT_OF_ORDER;
  Key key = key_of(call, lane.site);
  const Recipe *recipe = recipe_for(&key, &lane);
  reason = recipe ? replay(call, &key, recipe, &lane, events || queue_count > 1 ? &done : NULL) : UNAVAILABLE;
  unlock_shim();
  if (done && queue_count > 1) call->status = follow(cl, queues, queue_count, done, events);
  if (done && events) events[0] = done;
  if (done && !events) cl->ReleaseEvent(done);
  return reason;
}
