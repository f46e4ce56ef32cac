/* Calls of a host BLAS: those that are worth it take turns on the device. */
#include <fenv.h>
#include <pthread.h>
#include <time.h>

#include "host.h"

#define LEAST_THREADED_FLOPS (1 << 19) /* OpenBLAS wakes no thread for a smaller product */
#define LEAST_STACK_BYTES (1 << 20)
#define MOST_EXIT_SECONDS 30 /* a first call may be compiling and timing */

static pthread_mutex_t turn = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static _Atomic bool is_exiting;
/* Calls that only crowding keeps on the host do not set this, or they would keep each other there. */
static _Atomic bool has_host_worked;

static bool is_worth_it(const Call *call, bool is_crowded) {
  return pays(&call->real->account, call->flops, bytes_copied(call), now(), is_crowded);
}

/* It reads first, so that threads which make small calls do not fight for the cache line. */
static void note_hosts_work(double flops) {
  if (flops >= LEAST_THREADED_FLOPS && !has_host_worked) has_host_worked = true;
}

bool keep_on_host_if_small(double flops) {
  if (flops < LEAST_FLOPS) note_hosts_work(flops);
  return flops < LEAST_FLOPS;
}

bool may_pay(const Call *call) {
  if (process.always) return true;
  if (keep_on_host_if_small(call->flops)) return false;
  if (call->real->rating != RATED || is_worth_it(call, false)) return true;
  note_hosts_work(call->flops);
  return false;
}

/* Whether the library's threads may still be spinning. */
static bool is_crowded(const Rates *rates) {
  static double until;
  if (atomic_exchange(&has_host_worked, false)) until = now() + rates->spinning;
  return now() < until;
}

static Reason serve_in_turn(const Call *call) {
  Real *real = call->real;
  if (is_exiting) return UNAVAILABLE;
  if (process.always) return run_on_device(call, &(Timing){0});
  if (real->rating == UNRATED) real->rating = learn_rates(call, &real->account.rates) ? RATED : UNRATABLE;
  if (real->rating == UNRATABLE) return UNAVAILABLE;
  if (!is_worth_it(call, is_crowded(&real->account.rates))) return SLOWER;
  Timing timing = {.flops = call->flops, .bytes = bytes_copied(call)};
  Reason reason = run_on_device(call, &timing);
  if (reason == SERVED) settle(&real->account, &timing, now());
  return reason;
}

/* The driver must not be taken down under another thread. If a signal's handler exits during this thread's
 * own call, the lock fails at once. */
void end_host_calls(void) {
  if (atomic_exchange(&is_exiting, true) || process.is_forked) return;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += MOST_EXIT_SECONDS;
  if (pthread_mutex_timedlock(&turn, &deadline) == 0) pthread_mutex_unlock(&turn);
}

/* glibc's way to destroy a C++ thread_local. */
__attribute__((weak)) int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *in_library);

static void on_main_threads_exit(void *unused) {
  (void)unused;
  end_host_calls();
}

/* A thread's destructors run before all exit handlers, even those that a driver is registering just then. */
__attribute__((constructor)) static void watch_main_thread(void) {
  if (__cxa_thread_atexit_impl) __cxa_thread_atexit_impl(on_main_threads_exit, NULL, &turn);
}

/* A driver's compiler needs far more than a BLAS. The size of a coroutine's stack is unknown. */
static bool has_stack_for_a_driver(void) {
  static THREAD_LOCAL void *lowest;
  static THREAD_LOCAL size_t size;
  pthread_attr_t attributes;
  if (!size && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
  }
  size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
  return left >= LEAST_STACK_BYTES && left < size;
}

Reason serve_host_call(Call *call) {
  if (fegetround() != FE_TONEAREST || !has_stack_for_a_driver()) return UNSUITED;
  Span span;
  const void *roots[3] = {0};
  int64_t origins[3];
  for (int which = A; which <= C; which++) {
    if (!span_of(call, which, &span)) return INVALID;
    origins[which] = (int64_t)call->operands[which].memory;
  }
  if (output_overlaps(call, roots, origins)) return OVERLAP;
  /* A thread that waited for its turn would leave its core idle. */
  if (process.always ? pthread_mutex_lock(&turn) : pthread_mutex_trylock(&turn)) return BUSY;
  Reason reason = serve_in_turn(call);
  tidy_after_driver();
  pthread_mutex_unlock(&turn);
  return reason;
}
