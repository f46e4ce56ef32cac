/* Starts the helper so that the program cannot notice: it gets no child, no SIGCHLD and no fork handlers. */
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper.h"

#define LOWEST_DESCRIPTOR 100 /* above those that programs and scripts count on being free */

typedef struct {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  char **environment;
} Start;

/* Runs in a go-between that ends at once, so the helper is an orphan. It shares the program's memory. */
__attribute__((no_sanitize("address"))) static int start_helper(void *data) {
  Start *start = data;
  char *command[] = {process.python, "-P", "-m", "tuitune.native.helper", NULL};
  return posix_spawn(NULL, process.python, &start->files, &start->attributes, command, start->environment);
}

static bool start_unnoticed(Start *start) {
  static _Alignas(16) char stack[1 << 16];
  int status = -1;
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  /* With no signal among its flags, a child ends in silence, and a plain wait() passes over it. */
  pid_t between = clone(start_helper, stack + sizeof stack, CLONE_VM | CLONE_VFORK, start);
  if (between > 0) waitpid(between, &status, __WCLONE);
  restore_signals(&mask);
  return status == 0;
}

/* Without the shim, and without what the program's own Python has been told. The first entry is left free. */
static char **helpers_environment(void) {
  size_t count = 0, kept = 1;
  while (environ && environ[count]) count++;
  char **variables = calloc(count + 2, sizeof *variables);
  for (size_t i = 0; variables && i < count; i++)
    if (strncmp(environ[i], "LD_PRELOAD=", 11) != 0 && strncmp(environ[i], "PYTHON", 6) != 0)
      variables[kept++] = environ[i];
  return variables;
}

static bool start_on(int socket) {
  Start start = {.environment = helpers_environment()};
  if (!start.environment || asprintf(start.environment, "PYTHONPATH=%s", process.python_path) < 0) {
    free(start.environment);
    return false;
  }
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_init(&start.attributes);
  posix_spawnattr_setsigmask(&start.attributes, &none);
  posix_spawnattr_setsigdefault(&start.attributes, &all);
  posix_spawnattr_setflags(&start.attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_init(&start.files);
  bool is_started =
      posix_spawn_file_actions_adddup2(&start.files, socket, STDIN_FILENO) == 0 &&
      posix_spawn_file_actions_addopen(&start.files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
      posix_spawn_file_actions_adddup2(&start.files, STDOUT_FILENO, STDERR_FILENO) == 0 &&
      start_unnoticed(&start);
  posix_spawn_file_actions_destroy(&start.files);
  posix_spawnattr_destroy(&start.attributes);
  free(start.environment[0]);
  free(start.environment);
  return is_started;
}

static int moved_up(int descriptor) {
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
  close(descriptor);
  return moved;
}

int spawn_helper(void) {
  int ends[2] = {-1, -1};
  if (process.python && process.python_path && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
    ends[0] = moved_up(ends[0]), ends[1] = moved_up(ends[1]);
  bool is_started = ends[0] >= 0 && ends[1] >= 0 && start_on(ends[1]);
  if (ends[1] >= 0) close(ends[1]);
  if (is_started) return ends[0];
  if (ends[0] >= 0) close(ends[0]);
  note_trouble("the helper process could not be started");
  return -1;
}
