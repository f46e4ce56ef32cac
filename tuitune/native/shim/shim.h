/* A call on its way from a stub to the device, or on to the real library.
 *
 * wire.h and stubs.c are made by generated.py. The types in wire.h are explained in wire.py. */
#pragma once
#include <stdatomic.h>

#include "account.h"
#include "opencl.h"
#include "wire.h"

#if !defined(__linux__) || !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tuitune run needs Linux on a 64-bit little-endian processor"
#endif

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MOST_ARGUMENTS 32

enum { A, B, C, WORKSPACE };

typedef struct { float real, imaginary; } ComplexFloat;
typedef struct { double real, imaginary; } ComplexDouble;

typedef struct {
  int8_t index;
  /* Which of m, n, k and 1 are the result's rows, its columns and the length of its sums. The second
   * three hold from the right, and for a transposed matrix times a vector. */
  int8_t extents[2][3];
  int8_t flops_per_term;
  bool has_vectors, is_rank_update, has_triangle[3];
  const char *complex_transposes;
} Routine;

typedef struct {
  Api api;
  const Routine *routine;
  char precision;
  int8_t precision_index, real_bytes, parts;
  int8_t scalar_parts[2]; /* of alpha and beta */
  bool scalar_is_by_value[2];
  int8_t count, place[ROLES]; /* -1 for an argument that it lacks */
  int (*forward)(void *real, void **arguments);
} Signature;

/* A function in the library that the program would have called. */
typedef struct {
  void *function, *library;
  bool has_long_integers, has_opencl;
  OpenCL cl;
  _Atomic enum { UNRATED, RATED, UNRATABLE } rating;
  Account account;
} Real;

typedef struct {
  const char *name;
  const Signature *signature;
  struct Binding *_Atomic bindings;
} Symbol;

/* In elements. `memory` is a host address or a buffer. */
typedef struct {
  void *memory;
  int64_t offset, ld, stride;
} Operand;

typedef struct {
  const Signature *signature;
  Real *real;
  void **arguments; /* the address of each */
  Shape shape;
  Operand operands[3];
  double alpha[2], beta[2], flops;
  int status; /* for the caller, once it is served */
} Call;

static inline bool is_host_api(Api api) { return api == FORTRAN || api == CBLAS; }
static inline bool has(const Call *call, Role role) { return call->signature->place[role] >= 0; }
static inline int64_t element_bytes(const Call *call) {
  return call->signature->real_bytes * call->signature->parts;
}

/* intercept.c */
int intercept(Symbol *symbol, void *caller, void **arguments);

#define STUB(name, signature, parameters, ...) \
  __attribute__((visibility("default"))) int name parameters { \
    static Symbol symbol = {#name, &signature, NULL}; \
    return intercept(&symbol, __builtin_return_address(0), (void *[]){__VA_ARGS__}); \
  }

/* process.c */
typedef struct {
  bool always, records;
  char *python, *python_path;
  _Atomic bool is_forked;
} Process;
extern Process process;
void meet_process(void);
double now(void);

/* symbols.c */
Real *real_for(Symbol *symbol, void *caller);

/* arguments.c */
int64_t word_of(const Call *call, Role role);
double most_flops(const Call *call);
Reason read_arguments(Call *call);

/* overlap.c: the first and one past the last element of an operand, counted from its memory's start */
typedef struct { int64_t start, end; } Span;
bool span_of(const Call *call, int operand, Span *span);
bool output_overlaps(const Call *call, const void *roots[3], const int64_t byte_origins[3]);

/* tally.c */
bool open_tally(const char *path); /* says whether it takes a recording */
void count_call(const Call *call, Reason reason);
void record_call(const Call *call);
void note_device(const char *name);
void note_trouble(const char *text);
uint64_t hash_of(const void *words, size_t bytes);

/* host_front.c and device_front.c. Unless they return SERVED, the output is as it was. */
bool keep_on_host_if_small(double flops);
bool may_pay(const Call *call);
Reason serve_host_call(Call *call);
Reason serve_device_call(Call *call);
