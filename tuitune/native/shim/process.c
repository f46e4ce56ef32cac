/* What `tuitune run` has asked for, and what has happened to this process since. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "helper.h"

Process process;

/* The program may change its environment before its first call. */
static char *copy_of(const char *variable) {
  const char *value = secure_getenv(variable);
  return value && *value ? strdup(value) : NULL;
}

/* A child has the driver's objects but not its threads, and locks that nobody will release. */
static void after_fork(void) {
  process.is_forked = true;
  hang_up();
}

static void read_settings(void) {
  const char *always = secure_getenv("TUITUNE_ALWAYS");
  process.always = always && strcmp(always, "1") == 0;
  process.python = copy_of("TUITUNE_PYTHON");
  process.python_path = copy_of("TUITUNE_PYTHONPATH");
  process.records = open_tally(secure_getenv("TUITUNE_TALLY"));
  pthread_atfork(NULL, NULL, after_fork);
}

/* Another library's constructor may make a call before this one has run. */
__attribute__((constructor)) void meet_process(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_settings);
}

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
