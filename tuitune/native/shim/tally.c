/* Counts calls in the file that `tuitune run` reads at the end.
 *
 * It is mapped and changed without locks, so forked children count too, and a killed one loses nothing. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim.h"

#define MOST_PROBES 128
#define ADD_ONE(counter) __atomic_fetch_add(&(counter), 1, __ATOMIC_RELAXED)

enum { FREE, TAKEN, COMPLETE };

static Tally *tally;
static size_t capacity;

bool open_tally(const char *path) {
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return false;
  struct stat facts;
  if (fstat(file, &facts) == 0 && (size_t)facts.st_size >= sizeof(Tally)) {
    size_t size = (size_t)facts.st_size, rows = (size - sizeof(Tally)) / sizeof(Row);
    Tally *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED && size == sizeof(Tally) + (size_t)mapped->capacity * sizeof(Row))
      tally = mapped, capacity = rows;
  }
  close(file);
  return capacity;
}

void count_call(const Call *call, Reason reason) {
  static THREAD_LOCAL int64_t *counts;
  if (!tally) return;
  if (!counts) counts = tally->counts[(uint64_t)ADD_ONE(tally->threads) % STRIPES];
  ADD_ONE(counts[reason]);
  if (reason == SERVED) ADD_ONE(tally->served[call->shape.routine][call->signature->precision_index]);
}

uint64_t hash_of(const void *words, size_t bytes) {
  uint64_t hash = 0, word;
  for (size_t at = 0; at < bytes; at += sizeof word) {
    memcpy(&word, (const char *)words + at, sizeof word);
    hash = (hash ^ hash >> 29 ^ word) * 0x9E3779B97F4A7C15u;
  }
  return hash >> 32;
}

/* Two threads that meet a new shape together may each take a row for it. The reader adds those up. */
void record_call(const Call *call) {
  if (!capacity) return;
  Row *rows = (Row *)(tally + 1);
  uint64_t hash = hash_of(&call->shape, sizeof call->shape);
  for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
    Row *row = &rows[(hash + probe) & (capacity - 1)];
    int64_t state = __atomic_load_n(&row->state, __ATOMIC_ACQUIRE);
    if (state == FREE &&
        __atomic_compare_exchange_n(&row->state, &state, TAKEN, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
      row->shape = call->shape;
      __atomic_store_n(&row->state, state = COMPLETE, __ATOMIC_RELEASE);
    }
    if (state == COMPLETE && memcmp(&row->shape, &call->shape, sizeof call->shape) == 0) {
      ADD_ONE(row->calls);
      return;
    }
  }
  ADD_ONE(tally->unrecorded);
}

/* The first text stays. Whoever sets its first character may write the rest. */
static void note(char *place, size_t room, const char *text) {
  if (*text &&
      __atomic_compare_exchange_n(place, &(char){0}, *text, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    memcpy(place + 1, text + 1, strnlen(text + 1, room - 2));
}

void note_device(const char *name) {
  if (tally) note(tally->device, sizeof tally->device, name);
}

void note_trouble(const char *text) {
  if (tally) note(tally->trouble, sizeof tally->trouble, text);
}
