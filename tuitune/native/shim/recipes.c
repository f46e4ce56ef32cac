/* The launches of the calls that have been met, and the calls that have none. */
#include <stdlib.h>
#include <string.h>

#include "site.h"

#define BUCKETS 8192
#define MOST_BYTES (32 << 20) /* beyond which all are forgotten */

typedef struct Entry {
  Key key;
  Recipe *recipe;
  struct Entry *next;
} Entry;

static Entry *buckets[BUCKETS];
static size_t bytes_kept;

/* Offsets are left out, so the blocks of a blocked algorithm share their recipes. */
Key key_of(const Call *call, const Site *site) {
  Key key = {.shape = call->shape, .alpha_is_one = call->alpha[0] == 1 && call->alpha[1] == 0,
             .site = site->index, .serial = site->serial, .device = (int64_t)site->device};
  for (int which = A; which <= C; which++) {
    const Operand *operand = &call->operands[which];
    key.ld[which] = operand->ld, key.stride[which] = operand->stride;
    key.alignment[which] = (operand->offset & -operand->offset) % ALIGNMENT;
  }
  return key;
}

static Entry **bucket_of(const Key *key) { return &buckets[hash_of(key, sizeof *key) % BUCKETS]; }

static Entry *find(const Key *key) {
  Entry *entry = *bucket_of(key);
  while (entry && memcmp(&entry->key, key, sizeof *key) != 0) entry = entry->next;
  return entry;
}

static void forget_all(void) {
  for (size_t i = 0; i < BUCKETS; i++)
    for (Entry *entry; (entry = buckets[i]);) {
      buckets[i] = entry->next;
      free(entry->recipe);
      free(entry);
    }
  bytes_kept = 0;
}

const Recipe *known_recipe(const Key *key) {
  Entry *entry = find(key);
  return entry ? entry->recipe : NULL;
}

const Recipe *recipe_for(const Key *key, Lane *lane) {
  Entry *entry = find(key);
  if (entry) return entry->recipe;
  if (!(entry = malloc(sizeof *entry))) return NULL;
  Message answer = ask_helper(PLAN, key, sizeof *key, sizeof(Recipe), work_for_planner, lane);
  if (bytes_kept + answer.size > MOST_BYTES) forget_all();
  bytes_kept += sizeof *entry + answer.size;
  *entry = (Entry){*key, (Recipe *)answer.data, *bucket_of(key)};
  *bucket_of(key) = entry;
  return entry->recipe;
}
