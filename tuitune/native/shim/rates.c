/* Times the program's own library and the device on the same calls, at sizes that the helper names. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define REPEATS 3
#define ENOUGH_SECONDS 0.3 /* after which a call is not repeated */
#define WAKING_SECONDS 0.4 /* while a library's threads wake, its calls can take forty times as long */

/* The program's call with other arguments. */
typedef struct {
  Call call;
  void *arguments[MOST_ARGUMENTS];
  union Value {
    int64_t integer;
    void *address;
    float floats[2];
    double doubles[2];
  } values[ROLES], words[ROLES];
} Trial;

static void set(Trial *trial, Role role, union Value value, bool is_by_value) {
  if (!has(&trial->call, role)) return;
  trial->values[role] = value;
  trial->words[role].address = &trial->values[role];
  trial->arguments[trial->call.signature->place[role]] =
      is_by_value ? &trial->values[role] : &trial->words[role];
}

/* Nearly a unit diagonal, so that a solve neither overflows nor vanishes. */
static void fill(const Call *call, void *memory, int64_t lines, int64_t length) {
  int parts = call->signature->parts;
  for (int64_t line = 0, at = 0; line < lines; line++)
    for (int64_t place = 0; place < length * parts; place++, at++) {
      double value = place == line * parts ? 1 : (double)(1 + (place * 37 + line * 11) % 61) / (1 << 22);
      if (call->signature->real_bytes == 8) ((double *)memory)[at] = value;
      else ((float *)memory)[at] = (float)value;
    }
}

static bool make_trial(Trial *trial, const Call *model, int64_t size, void *memory[3]) {
  const Signature *signature = model->signature;
  bool integers_by_value = signature->api != FORTRAN;
  trial->call = *model;
  trial->call.arguments =
      memcpy(trial->arguments, model->arguments, (size_t)signature->count * sizeof(void *));
  for (Role role = ARG_M; role <= ARG_K; role++) set(trial, role, (union Value){size}, integers_by_value);
  union Value one =
      signature->real_bytes == 8 ? (union Value){.doubles = {1, 0}} : (union Value){.floats = {1, 0}};
  set(trial, ARG_ALPHA, one, signature->scalar_is_by_value[0]);
  set(trial, ARG_BETA, (union Value){.doubles = {0, 0}}, signature->scalar_is_by_value[1]);
  for (int which = A; which <= C; which++) {
    int64_t length = which != A && signature->routine->has_vectors ? 1 : size;
    if (!has(model, ARG_A + which)) continue;
    if (!(memory[which] = malloc((size_t)(size * length * element_bytes(model))))) return false;
    fill(model, memory[which], size, length);
    set(trial, ARG_A + which, (union Value){.address = memory[which]}, true);
    set(trial, ARG_LD_A + which, (union Value){length}, integers_by_value);
  }
  return read_arguments(&trial->call) == SERVED;
}

static bool time_device(const Call *call, Timing *best) {
  for (int repeat = 0; repeat <= REPEATS; repeat++) { /* the first one allocates, and may compile */
    Timing timing = {0};
    if (run_on_device(call, &timing) != SERVED) return false;
    if (timing.device < best->device) best->device = timing.device, best->kernels = timing.kernels;
    if (repeat && timing.device > ENOUGH_SECONDS) break;
  }
  return true;
}

static void time_host(const Call *call, Timing *best, double least_seconds) {
  double end = now() + least_seconds;
  for (int calls = 0; !calls || now() < end || (calls < REPEATS && best->host < ENOUGH_SECONDS); calls++) {
    double start = now();
    call->signature->forward(call->real->function, call->arguments);
    best->host = fmin(best->host, now() - start);
  }
}

static Message time_size(const Message *question, void *model) {
  if (question->kind != TIME && question->kind != TIME_HOST) return find_devices(question, NULL);
  Trial trial;
  Timing timing = {.host = INFINITY, .device = INFINITY};
  void *memory[3] = {0};
  bool is_timed = make_trial(&trial, model, *(int64_t *)question->data, memory);
  /* The device comes first, since a library's threads go on spinning after a call. */
  if (is_timed && question->kind == TIME) is_timed = time_device(&trial.call, &timing);
  if (is_timed) {
    time_host(&trial.call, &timing, question->kind == TIME ? WAKING_SECONDS : 0);
    timing.flops = trial.call.flops, timing.bytes = bytes_copied(&trial.call);
  }
  for (int which = A; which <= C; which++) free(memory[which]);
  return is_timed ? message_of(ANSWER, &timing, sizeof timing) : refusal("");
}

/* 0 if the library does not say. */
static int64_t threads_of(void *library) {
  static const char *const names[] = {
      "openblas_get_num_threads",       "openblas_get_num_threads64_",       "MKL_Get_Max_Threads",
      "scipy_openblas_get_num_threads", "scipy_openblas_get_num_threads64_", "bli_thread_get_num_threads"};
  int (*count)(void) = NULL;
  for (size_t i = 0; library && !count && i < COUNT(names); i++) count = dlsym(library, names[i]);
  dlerror();
  return count ? count() : 0;
}

bool learn_rates(const Call *call, Rates *rates) {
  HostLibrary library = {.shape = call->shape, .threads = threads_of(call->real->library)};
  Dl_info place;
  if (!dladdr(call->real->function, &place) || !realpath(place.dli_fname, library.path)) *library.path = 0;
  lock_shim();
  Message answer = ask_helper(RATE, &library, sizeof library, sizeof *rates, time_size, (void *)call);
  unlock_shim();
  if (!answer.data) return false;
  *rates = *(Rates *)answer.data;
  free(answer.data);
  return true;
}
