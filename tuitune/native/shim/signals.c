/* Keeps a program's signals its own, though the shim brings threads and a driver into it. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "helper.h"

/* Threads that start meanwhile inherit the mask, so they never take a signal that the program waits for. */
sigset_t block_signals(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  return before;
}

void restore_signals(const sigset_t *mask) { pthread_sigmask(SIG_SETMASK, mask, NULL); }

/* Whether a child's status may be gone before the one who started it asks. */
bool may_lose_children(void) {
  struct sigaction found;
  sigaction(SIGCHLD, NULL, &found);
  return found.sa_handler != SIG_DFL || found.sa_flags & SA_NOCLDWAIT;
}

void save_handlers(Handlers *saved) {
  sigaltstack(NULL, &saved->stack);
  for (int number = 1; number < NSIG; number++)
    if (sigaction(number, NULL, &saved->of[number]) != 0) saved->of[number].sa_handler = SIG_DFL;
}

static bool came_with(void *driver, void *function) {
  struct link_map *loaded, *owner;
  Dl_info place;
  if (dlinfo(driver, RTLD_DI_LINKMAP, &loaded) != 0 ||
      !dladdr1(function, &place, (void **)&owner, RTLD_DL_LINKMAP))
    return false;
  while (owner && owner != loaded) owner = owner->l_prev;
  return owner;
}

/* PoCL swallows SIGFPE, and LLVM takes a dozen signals and their stack.
 * What another thread has set meanwhile stays. */
void undo_drivers_handlers(const Handlers *saved, void *driver) {
  sigaltstack(&saved->stack, NULL);
  struct sigaction found;
  for (int number = 1; driver && number < NSIG; number++)
    if (sigaction(number, NULL, &found) == 0 && found.sa_handler != saved->of[number].sa_handler &&
        came_with(driver, (void *)found.sa_handler))
      sigaction(number, &saved->of[number], NULL);
}
