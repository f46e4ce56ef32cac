/* The two ways to OpenCL's functions. */
#include "opencl.h"

#include <dlfcn.h>

static void *find(void *library, bool programs_first, const char *name) {
  void *found = programs_first ? dlsym(RTLD_DEFAULT, name) : NULL;
  return found || !library ? found : dlsym(library, name);
}

bool opencl_by_name(OpenCL *cl, void *library, bool programs_first) {
  bool complete = true;
#define FIND(name, ...) complete &= (cl->name = find(library, programs_first, "cl" #name)) != NULL;
  OPENCL_FUNCTIONS(FIND)
  return complete;
}

/* Every object of an installable driver starts with a pointer to its table. */
void opencl_from_table(OpenCL *cl, Handle platform) {
  void **table = *(void ***)platform;
#define TAKE(name, place, ...) cl->name = table[place];
  OPENCL_FUNCTIONS(TAKE)
}
