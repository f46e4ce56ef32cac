/* Every stub leads here. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>

#include "shim.h"

/* One interface of a library often calls another, and that is still one call. */
static THREAD_LOCAL bool is_inside;

static Reason serve(Call *call) {
  bool is_on_host = is_host_api(call->signature->api);
  if (is_on_host && !may_pay(call)) return SLOWER;
  if (process.is_forked) return FORKED;

  /* A driver's compiler sets errno and floating-point flags, which NumPy would report as the product's. */
  int saved_errno = errno, cancel_state;
  fenv_t saved_flags;
  feholdexcept(&saved_flags);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  is_inside = true;
  Reason reason = is_on_host ? serve_host_call(call) : serve_device_call(call);
  is_inside = false;
  pthread_setcancelstate(cancel_state, NULL);
  fesetenv(&saved_flags);
  errno = saved_errno;
  return reason;
}

static Reason consider(Call *call) {
  bool may_be_unread = is_host_api(call->signature->api) && !process.always && !process.records;
  if (may_be_unread && keep_on_host_if_small(most_flops(call))) return SLOWER;
  Reason reason = read_arguments(call);
  if (reason != SERVED) return reason;
  reason = serve(call);
  if (reason != INVALID) record_call(call);
  return reason;
}

int intercept(Symbol *symbol, void *caller, void **arguments) {
  const Signature *signature = symbol->signature;
  Real *real = real_for(symbol, caller);
  if (is_inside) return signature->forward(real->function, arguments);

  Call call;
  call.signature = signature, call.real = real, call.arguments = arguments, call.status = 0;
  Reason reason = consider(&call);
  count_call(&call, reason);
  if (reason == SERVED) return call.status;
  /* A Fortran routine calls no other interface, and its error handler may never return, as in R. */
  is_inside = signature->api != FORTRAN;
  int status = signature->forward(real->function, arguments);
  is_inside = false;
  return status;
}
