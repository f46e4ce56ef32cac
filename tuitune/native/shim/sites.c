/* The sites that were used last, and their workspaces. */
#include "site.h"

#define MOST_SITES 8

static Site sites[MOST_SITES];
static int64_t last_uses[MOST_SITES], uses, serials;

static void release_workspace(const OpenCL *cl, Workspace *workspace) {
  if (workspace->buffer) cl->ReleaseMemObject(workspace->buffer);
  if (workspace->last_use) cl->ReleaseEvent(workspace->last_use);
  *workspace = (Workspace){0};
}

void trim_workspaces(Site *site, size_t most_bytes) {
  size_t bytes = 0;
  for (size_t i = 0; i < MOST_WORKSPACES; i++) bytes += site->workspaces[i].bytes;
  for (size_t i = 0; bytes > most_bytes && i < MOST_WORKSPACES; i++)
    release_workspace(site->cl, &site->workspaces[i]);
}

/* The driver keeps whatever is still enqueued. The site's recipes are never found again. */
static void renew(Site *site, const OpenCL *cl, Handle context, Handle device) {
  cl->RetainContext(context); /* or another might get its address */
  if (site->context) {
    trim_workspaces(site, 0);
    for (size_t i = 0; i < site->kernel_count; i++) site->cl->ReleaseKernel(site->kernels[i]);
    site->cl->ReleaseContext(site->context);
  }
  *site = (Site){.cl = cl, .context = context, .device = device, .index = site - sites, .serial = ++serials};
  char name[256] = "";
  if (FACT(cl->GetDeviceInfo, device, CL_DEVICE_NAME, name)) note_device(name);
}

Site *site_for(const OpenCL *cl, Handle context, Handle device) {
  size_t chosen = 0;
  bool is_known = false;
  for (size_t i = 0; i < MOST_SITES && !is_known; i++) {
    is_known = sites[i].context == context && sites[i].device == device;
    if (is_known || last_uses[i] < last_uses[chosen]) chosen = i;
  }
  /* One call builds only a few kernels. */
  if (!is_known || sites[chosen].kernel_count > MOST_KERNELS - 64) renew(&sites[chosen], cl, context, device);
  last_uses[chosen] = ++uses;
  return &sites[chosen];
}

static bool is_idle(const OpenCL *cl, const Workspace *workspace) {
  int32_t state;
  return FACT(cl->GetEventInfo, workspace->last_use, CL_EVENT_COMMAND_EXECUTION_STATUS, state) &&
         state == CL_COMPLETE;
}

/* Each queue has its own, since to wait for another queue's could deadlock a program that waits on events.
 * Its user must wait for `last_use`: the queue is not retained, so it may be a new one at the old address. */
Workspace *workspace_for(const Lane *lane, size_t bytes) {
  Site *site = lane->site;
  const OpenCL *cl = site->cl;
  Workspace *workspace = NULL;
  for (size_t i = 0; i < MOST_WORKSPACES; i++)
    if (site->workspaces[i].queue == lane->queue) workspace = &site->workspaces[i];
  if (workspace && workspace->bytes >= bytes && (!lane->is_unordered || is_idle(cl, workspace)))
    return workspace;

  if (!workspace) workspace = &site->workspaces[site->next_workspace++ % MOST_WORKSPACES];
  release_workspace(cl, workspace); /* first, since the new one may need its memory */
  Handle buffer = cl->CreateBuffer(site->context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
  *workspace = (Workspace){lane->queue, buffer, NULL, bytes};
  /* A driver may find the memory only at the first use, and a call must not fail half done. */
  if (buffer &&
      cl->EnqueueCopyBuffer(lane->queue, buffer, buffer, 0, 1, 1, 0, NULL, &workspace->last_use) == 0)
    return workspace;
  release_workspace(cl, workspace);
  return NULL;
}
