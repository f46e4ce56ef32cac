/* A site is one device in one context, with what has been built and allocated there.
 * All here needs lock_shim. */
#pragma once
#include "helper.h"

#define MOST_KERNELS 512
#define MOST_WORKSPACES 8

typedef struct {
  Handle queue, buffer, last_use;
  size_t bytes;
} Workspace;

typedef struct {
  const OpenCL *cl;
  Handle context, device;
  int64_t index, serial;
  Handle kernels[MOST_KERNELS];
  size_t kernel_count, next_workspace;
  Workspace workspaces[MOST_WORKSPACES];
} Site;

/* Where a call runs, and what it waits for. */
typedef struct {
  Site *site;
  Handle queue;
  bool is_unordered;
  uint32_t wait_count;
  const Handle *waits;
} Lane;

/* sites.c */
Site *site_for(const OpenCL *cl, Handle context, Handle device);
void trim_workspaces(Site *site, size_t most_bytes); /* releases all, if together they have more */
Workspace *workspace_for(const Lane *lane, size_t bytes);

/* driver.c */
Message tell_fact(const OpenCL *cl, const Message *question);
Message work_for_planner(const Message *question, void *lane);

/* recipes.c: the recipe's steps follow it. Without one, the helper has refused or failed. */
Key key_of(const Call *call, const Site *site);
const Recipe *known_recipe(const Key *key);
const Recipe *recipe_for(const Key *key, Lane *lane);

/* replay.c. After a failure with the output already changed, it returns SERVED and sets the call's status. */
Reason replay(Call *call, const Key *key, const Recipe *recipe, const Lane *lane, Handle *done);
