/* Finds the function that a caller would have reached without the shim.
 *
 * That depends on the caller: Python loads each extension's libraries privately, and two may share a name. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

#define MOST_BINDINGS 64 /* of one symbol; the last is for all further callers */

typedef struct Binding {
  uintptr_t start, end; /* of the calling code */
  Real *real;
  _Atomic bool is_unloaded;
  struct Binding *next, *next_private;
} Binding;

static Binding *_Atomic private_bindings; /* of all symbols: those that hold for one caller */

/* Looks for the object that holds `address` or, if that is 0, for the one after `skip` others. */
typedef struct {
  uintptr_t address, start, end;
  int skip;
  char path[PATH_MAX];
} Search;

static int inspect(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  Search *search = data;
  bool is_found = !search->address && search->skip-- == 0;
  for (int i = 0; search->address && !is_found && i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    is_found = segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
    if (is_found) search->start = start, search->end = start + segment->p_memsz;
  }
  if (is_found) snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
  return is_found;
}

static bool is_ours(void *function) {
  Dl_info theirs, ours;
  return dladdr(function, &theirs) && dladdr(&process, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/* In a loaded object, or in one that it needs. */
static void *find_from(const char *path, const char *name) {
  void *object = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!object) return NULL;
  void *function = dlsym(object, name);
  dlclose(object);
  return function && !is_ours(function) ? function : NULL;
}

/* A caller that was handed a pointer, as by ctypes or Cython, need not be linked with the library. */
static void *find_anywhere(const Symbol *symbol, Search *search) {
  for (int skip = 0;; skip++) {
    search->address = 0, search->skip = skip;
    if (!dl_iterate_phdr(inspect, search)) break;
    void *function = find_from(search->path, symbol->name);
    if (function) return function;
  }
  /* Only a program that looks for an optional library by its functions, and has found ours, gets here. */
  static const char *const usual[] = {"libblas.so.3", "libblas.so.3", "libclblast.so.1", "libclBLAS.so.2"};
  void *library = dlopen(usual[symbol->signature->api], RTLD_LAZY);
  return library ? dlsym(library, symbol->name) : NULL;
}

/* Builds with 64-bit integers may keep the plain names. The count is 1 in 32 bits, and negative in 64. */
static bool has_long_integers(const char *name, void *library) {
  if (strstr(name, "64")) return true;
  int32_t (*largest_at)(int64_t *, float *, int64_t *) =
      library ? dlsym(library, strstr(name, "scipy_") ? "scipy_isamax_" : "isamax_") : NULL;
  return largest_at && largest_at(&(int64_t){1 - (1LL << 32)}, &(float){1}, &(int64_t){1}) == 0;
}

static void describe(Real *real, const Symbol *symbol, void *function) {
  Dl_info place;
  real->function = function;
  /* This handle is kept, so the library stays loaded. */
  real->library = dladdr(function, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (is_host_api(symbol->signature->api))
    real->has_long_integers = has_long_integers(symbol->name, real->library);
  else
    real->has_opencl = opencl_by_name(&real->cl, real->library, true);
}

/* From a store of our own, since a call must get through even when the program has no memory left. */
static void *allocate(size_t size) {
  static _Alignas(16) char store[1 << 18];
  static _Atomic size_t used;
  size_t start = atomic_fetch_add(&used, (size + 15) & ~(size_t)15);
  return start + size <= sizeof store ? store + start : calloc(1, size);
}

static void keep_binding(Symbol *symbol, Real *real, const Search *caller, bool is_for_all) {
  int count = 0;
  for (Binding *old = symbol->bindings; old; old = old->next, count++)
    if (old->real == real && old->start == caller->start && old->end == caller->end) {
      old->is_unloaded = false;
      return;
    }
  Binding *binding = allocate(sizeof *binding);
  if (!binding) return;
  is_for_all |= count >= MOST_BINDINGS;
  binding->start = is_for_all ? 0 : caller->start, binding->end = is_for_all ? UINTPTR_MAX : caller->end;
  binding->real = real;
  while (!atomic_compare_exchange_weak(&symbol->bindings, &binding->next, binding)) continue;
  while (!is_for_all && !atomic_compare_exchange_weak(&private_bindings, &binding->next_private, binding))
    continue;
}

__attribute__((noinline)) static Real *bind_caller(Symbol *symbol, uintptr_t caller) {
  int saved_errno = errno;
  meet_process();
  Search search = {.address = caller, .start = caller, .end = caller + 1};
  void *global = dlsym(RTLD_NEXT, symbol->name), *function = global;
  if (!function && dl_iterate_phdr(inspect, &search)) function = find_from(search.path, symbol->name);
  if (!function) function = find_anywhere(symbol, &search);

  Real *real = NULL;
  for (Binding *other = symbol->bindings; other; other = other->next)
    if (other->real->function == function) real = other->real;
  if (function && !real && (real = allocate(sizeof *real))) describe(real, symbol, function);
  if (!real) { /* as the dynamic linker ends a program */
    dprintf(STDERR_FILENO, "%s: symbol lookup error: undefined symbol: %s\n", program_invocation_name,
            symbol->name);
    _exit(127);
  }
  keep_binding(symbol, real, &search, global);
  dlerror();
  errno = saved_errno;
  return real;
}

Real *real_for(Symbol *symbol, void *caller) {
  uintptr_t address = (uintptr_t)caller;
  Real *found = NULL; /* the oldest that fits, so that a binding for all takes no caller's own away */
  for (Binding *binding = symbol->bindings; binding; binding = binding->next)
    if (binding->start <= address && address < binding->end && !binding->is_unloaded) found = binding->real;
  return found ? found : bind_caller(symbol, address);
}

__attribute__((noinline)) static void mark_unloaded_callers(void) {
  for (Binding *binding = private_bindings; binding; binding = binding->next_private)
    if (!dl_iterate_phdr(inspect, &(Search){.address = binding->start})) binding->is_unloaded = true;
}

/* The next plugin may get this one's addresses, and be linked with another library. */
__attribute__((visibility("default"))) int dlclose(void *object) {
  int status = ((int (*)(void *))dlsym(RTLD_NEXT, "dlclose"))(object);
  if (private_bindings) mark_unloaded_callers();
  return status;
}
