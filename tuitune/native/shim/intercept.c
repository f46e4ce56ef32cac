/* Every stub leads here. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>

#include "shim.h"

/* One interface of a library often calls another, and that is still one call. */
static THREAD_LOCAL bool is_inside;

static Reason serve(Call *call, bool is_on_host) {
  if (is_on_host && !may_pay(call)) return SLOWER;
  if (process.is_forked) return FORKED;
  if (process.is_exiting) return UNAVAILABLE;

  /* A driver's compiler sets errno and floating-point flags, which NumPy would report as the product's. */
  int saved_errno = errno, cancel_state;
  fenv_t saved_flags;
  feholdexcept(&saved_flags);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  Reason reason = is_on_host ? serve_host_call(call) : serve_device_call(call);
  pthread_setcancelstate(cancel_state, NULL);
  fesetenv(&saved_flags);
  errno = saved_errno;
  return reason;
}

int intercept(Symbol *symbol, void *caller, void **arguments) {
  const Signature *signature = symbol->signature;
  Real *real = real_for(symbol, caller);
  if (is_inside) return signature->forward(real->function, arguments);

  Call call;
  call.signature = signature, call.real = real, call.arguments = arguments, call.status = 0;
  Reason reason = read_arguments(&call);
  if (reason == INVALID) { /* the library's error handler may never return, as in R and Octave */
    count_call(&call, reason);
    return signature->forward(real->function, arguments);
  }
  is_inside = true;
  if (reason == SERVED) {
    reason = serve(&call, signature->api == FORTRAN || signature->api == CBLAS);
    if (reason != INVALID) record_call(&call);
  }
  count_call(&call, reason);
  int status = reason == SERVED ? call.status : signature->forward(real->function, arguments);
  is_inside = false;
  return status;
}
