/* Threads that help with a task if they get a core in time. They sleep between tasks.
 *
 * A BLAS's threads spin for a while after a call, and a thread that wakes then may not run for many
 * milliseconds. So nobody waits for a thread that has not begun. */
#include <pthread.h>

#include "host.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_vacancy = PTHREAD_COND_INITIALIZER, is_idle = PTHREAD_COND_INITIALIZER;
static struct {
  void (*task)(void *);
  void *data;
  size_t members, vacancies, at_work;
} crew;

static void *be_a_member(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!crew.vacancies) pthread_cond_wait(&has_vacancy, &lock);
    crew.vacancies--, crew.at_work++;
    pthread_mutex_unlock(&lock);
    crew.task(crew.data);
    pthread_mutex_lock(&lock);
    if (--crew.at_work == 0) pthread_cond_signal(&is_idle);
  }
  return unused;
}

static void hire(size_t members) {
  sigset_t mask = block_signals();
  pthread_t thread;
  for (; crew.members < members && pthread_create(&thread, NULL, be_a_member, NULL) == 0; crew.members++)
    pthread_detach(thread);
  restore_signals(&mask);
}

void work_together(void (*task)(void *), void *data, size_t most_others) {
  if (crew.members < most_others) hire(most_others);
  pthread_mutex_lock(&lock);
  crew.task = task, crew.data = data, crew.vacancies = most_others;
  pthread_mutex_unlock(&lock);
  for (size_t i = 0; i < most_others; i++) pthread_cond_signal(&has_vacancy);
  task(data);
  pthread_mutex_lock(&lock);
  crew.vacancies = 0;
  while (crew.at_work) pthread_cond_wait(&is_idle, &lock);
  pthread_mutex_unlock(&lock);
}
