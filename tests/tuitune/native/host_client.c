/* A program on a host BLAS. Each word of its command line is a step, and a number is a product of that size.
 * It stops at anything that the shim has changed, and prints how many calls the library got. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef const INTEGER *Size;
void dgemm_(const char *, const char *, Size, Size, Size, const double *, const double *, Size,
            const double *, Size, const double *, double *, Size);
extern _Atomic int calls_received;
extern jmp_buf *on_error;

static double a_at(int64_t i, int64_t l) { return (double)((i * 3 + l) % 7); }
static double b_at(int64_t l, int64_t j) { return (double)((l + j * 5) % 3); }

/* c = 2ab + 3c, which a second attempt on a changed c would get wrong. c's last row is not the call's. */
static void multiply_after(void (*prepare)(void), INTEGER n, INTEGER k) {
  INTEGER ldc = n + 1;
  double *a = malloc(8 * n * k), *b = malloc(8 * k * n), *c = malloc(8 * ldc * n);
  for (int64_t i = 0; i < n * k; i++) a[i] = a_at(i % n, i / n), b[i] = b_at(i % k, i / k);
  for (int64_t i = 0; i < ldc * n; i++) c[i] = 1;
  if (prepare) prepare();
  feclearexcept(FE_ALL_EXCEPT);
  errno = EDOM;
  dgemm_("N", "n", &n, &n, &k, &(double){2}, a, &n, b, &k, &(double){3}, c, &ldc);
  assert(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT));
  for (int64_t j = 0; j < n; j++)
    for (int64_t i = j % 5; i <= n; i += 5) {
      double sum = 0;
      for (int64_t l = 0; l < k; l++) sum += a_at(i, l) * b_at(l, j);
      assert(c[i + j * ldc] == (i < n ? 2 * sum + 3 : 1));
    }
  free(a), free(b), free(c);
}

static void multiply(INTEGER n) { multiply_after(NULL, n, n); }

static void *multiply_ten(void *first) {
  for (int i = 0; i < 10; i++) multiply((INTEGER)(intptr_t)first + i % 3);
  return NULL;
}

static void in_threads(void) {
  pthread_t threads[4];
  for (intptr_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, multiply_ten, (void *)(20 + i));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void on_a_small_stack(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, 1 << 16);
  assert(pthread_create(&thread, &attributes, multiply_ten, (void *)30) == 0);
  pthread_join(thread, NULL);
}

static void round_upward(void) { fesetround(FE_UPWARD), multiply(8), fesetround(FE_TONEAREST); }

static void in_a_child(void) {
  int status;
  pid_t child = fork();
  if (!child) multiply(8), exit(0);
  assert(wait(&status) == child && status == 0);
  assert(wait(&status) == -1 && errno == ECHILD);
}

static struct sigaction handlers[NSIG];

/* A thread of the driver's that took this signal would end the program. */
static void check_signals(void) {
  struct sigaction found;
  for (int number = 1; number < NSIG; number++)
    if (sigaction(number, NULL, &found) == 0) assert(found.sa_handler == handlers[number].sa_handler);
  sigset_t awaited, before;
  sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &awaited, &before);
  assert(sigisemptyset(&before));
  kill(getpid(), SIGUSR1);
  usleep(20000);
  assert(sigwaitinfo(&awaited, NULL) == SIGUSR1);
}

/* As a daemon may, it takes every descriptor for a file of its own. */
static void reuse_descriptors(void) {
  int file = open("own", O_RDWR | O_CREAT, 0600);
  for (int number = 100; number < 128; number++) dup2(file, number);
  multiply(13);
  struct stat facts;
  for (int number = 100; number < 128; number++) assert(fstat(number, &facts) == 0 && facts.st_size == 0);
}

static void make_an_invalid_call(void) {
  jmp_buf back;
  on_error = &back;
  INTEGER n = 600, ld = 1;
  double x = 0;
  if (setjmp(back)) return;
  dgemm_("N", "N", &n, &n, &n, &(double){1}, &x, &ld, &x, &n, &x, &x, &n);
  abort();
}

/* The second block of a matrix becomes its first block squared, and then the first is its own input. */
static void share_a_matrix(void) {
  double matrix[] = {1, 2, 0, 0, 3, 4, 0, 0}, one = 1, zero = 0;
  INTEGER n = 2, ld = 4;
  dgemm_("N", "N", &n, &n, &n, &one, matrix, &ld, matrix, &ld, &zero, matrix + 2, &ld);
  assert(memcmp(matrix, (double[]){1, 2, 7, 10, 3, 4, 15, 22}, sizeof matrix) == 0);
  dgemm_("N", "N", &n, &n, &n, &one, matrix, &ld, matrix, &ld, &zero, matrix + 1, &ld);
}

static void leave_no_memory(void) {
  long pages;
  assert(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
  setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)(pages + 256) * 4096, RLIM_INFINITY});
}

static void starve(void) {
  multiply_after(leave_no_memory, 3000, 2);
  setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
}

typedef int Read(void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *);
static Read *drivers_read;

static int read_only_the_start(void *queue, void *buffer, unsigned blocks, size_t offset, size_t size,
                               void *to, unsigned count, void *waits, void *event) {
  if (offset == 0) return drivers_read(queue, buffer, blocks, offset, size, to, count, waits, event);
  usleep(100000);
  return -5;
}

/* From now on the driver fails in the middle of bringing a large result back. */
static void damage_the_driver(void) {
  void *(*extension)(const char *) =
      dlsym(dlopen(getenv("DRIVER"), RTLD_LAZY), "clGetExtensionFunctionAddress");
  void ***platform;
  ((int (*)(unsigned, void ****, void *))extension("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
  void **entry = &(*platform)[48];
  assert(mprotect((void *)((uintptr_t)entry & ~(uintptr_t)4095), 4096, PROT_READ | PROT_WRITE) == 0);
  drivers_read = *entry, *entry = read_only_the_start;
}

static double square;

static void *square_three(void *unused) {
  INTEGER n = 1;
  dgemm_("N", "N", &n, &n, &n, &(double){1}, &(double){3}, &n, &(double){3}, &n, &(double){0}, &square, &n);
  return NULL;
}

static void as_a_drivers_destructor(void) { assert(square == 9); }

/* The program is to end while another thread is in its first call, which has opened the helper's socket. */
static void leave_a_call_running(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, square_three, NULL);
  while (fcntl(100, F_GETFD) < 0) usleep(1000);
  atexit(as_a_drivers_destructor);
}

static void *outlive(void *main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  return square_three(NULL);
}

static void end_the_main_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, outlive, (void *)pthread_self());
  pthread_exit(NULL);
}

static void ignore_children(void) { signal(SIGCHLD, SIG_IGN); }
static void multiply_wide(void) { multiply_after(NULL, 1100, 2); }
static void wait_for_a_line(void) { puts("waiting"), fflush(stdout), getchar(); }

int main(int count, char **words) {
  static const struct {
    const char *name;
    void (*make)(void);
  } steps[] = {{"threads", in_threads},
               {"fork", in_a_child},
               {"signals", check_signals},
               {"descriptors", reuse_descriptors},
               {"invalid", make_an_invalid_call},
               {"overlap", share_a_matrix},
               {"starve", starve},
               {"small-stack", on_a_small_stack},
               {"upward", round_upward},
               {"damage", damage_the_driver},
               {"no-zombies", ignore_children},
               {"leave", leave_a_call_running},
               {"end-main", end_the_main_thread},
               {"wide", multiply_wide},
               {"wait", wait_for_a_line}};
  for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &handlers[number]);
  for (char **word = words + 1; *word; word++) {
    size_t step = 0;
    while (step < sizeof steps / sizeof *steps && strcmp(*word, steps[step].name) != 0) step++;
    if (step < sizeof steps / sizeof *steps) steps[step].make();
    else multiply(atoi(*word));
  }
  printf("%d\n", calls_received);
}
