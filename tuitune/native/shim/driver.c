/* What the helper has done in the driver, since it has no context of its own. */
#include <stdlib.h>
#include <string.h>

#include "site.h"

#define MOST_DEVICES 64 /* of one context */

Message tell_fact(const OpenCL *cl, const Message *question) {
  const Query *query = (const Query *)question->data;
  int (*ask)(Handle, INFO) = question->kind == DEVICE_INFO ? cl->GetDeviceInfo : cl->GetPlatformInfo;
  size_t size;
  if (ask((Handle)query->object, (uint32_t)query->name, 0, NULL, &size) != 0) return refusal("");
  Message value = message_of(ANSWER, NULL, size);
  if (value.data && ask((Handle)query->object, (uint32_t)query->name, size, value.data, NULL) != 0)
    value.kind = REFUSAL;
  return value;
}

static Message build_log(const Site *site, Handle program) {
  size_t size = 0;
  site->cl->GetProgramBuildInfo(program, site->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  Message log = message_of(REFUSAL, NULL, size);
  if (log.data)
    site->cl->GetProgramBuildInfo(program, site->device, CL_PROGRAM_BUILD_LOG, size, log.data, NULL);
  return log;
}

static Message build(Site *site, const Message *question) {
  const OpenCL *cl = site->cl;
  const char *name = question->data, *options = name + strlen(name) + 1,
             *code = options + strlen(options) + 1;
  size_t size = question->size - (size_t)(code - name);
  if (site->kernel_count == MOST_KERNELS) return refusal("there are too many kernels");
  Handle program =
      question->kind == COMPILE
          ? cl->CreateProgramWithSource(site->context, 1, &code, &size, NULL)
          : cl->CreateProgramWithBinary(site->context, 1, &site->device, &size, &code, NULL, NULL);
  if (!program) return refusal("the driver does not accept the program");
  bool is_built = cl->BuildProgram(program, 1, &site->device, options, NULL, NULL) == 0;
  Handle kernel = is_built ? cl->CreateKernel(program, name, NULL) : NULL;
  if (kernel) site->kernels[site->kernel_count++] = kernel;
  Message reply = kernel ? message_of(ANSWER, &kernel, sizeof kernel) : build_log(site, program);
  cl->ReleaseProgram(program); /* the kernel keeps it */
  return reply;
}

static Message binary_of(const Site *site, Handle kernel) {
  const OpenCL *cl = site->cl;
  Handle program, devices[MOST_DEVICES] = {0};
  size_t sizes[MOST_DEVICES] = {0}, place = 0;
  if (!FACT(cl->GetKernelInfo, kernel, CL_KERNEL_PROGRAM, program) ||
      !FACT(cl->GetProgramInfo, program, CL_PROGRAM_DEVICES, devices) ||
      !FACT(cl->GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizes))
    return refusal("the driver gives no binary");
  while (place < MOST_DEVICES - 1 && devices[place] != site->device) place++;
  Message binary = message_of(ANSWER, NULL, sizes[place]);
  char *places[MOST_DEVICES] = {0};
  places[place] = binary.data;
  if (binary.data && FACT(cl->GetProgramInfo, program, CL_PROGRAM_BINARIES, places)) return binary;
  free(binary.data);
  return refusal("the driver gives no binary");
}

static Message group_limit(const Site *site, Handle kernel) {
  size_t limit = 0;
  site->cl->GetKernelWorkGroupInfo(kernel, site->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit,
                                   NULL);
  return message_of(ANSWER, &limit, sizeof limit);
}

Message work_for_planner(const Message *question, void *lane) {
  Site *site = ((Lane *)lane)->site;
  switch (question->kind) {
    case COMPILE:
    case LOAD: return build(site, question);
    case BINARY: return binary_of(site, *(Handle *)question->data);
    case GROUP_LIMIT: return group_limit(site, *(Handle *)question->data);
    case MAKE_ROOM:
      return message_of(workspace_for(lane, *(size_t *)question->data) ? ANSWER : REFUSAL, NULL, 0);
    default: return tell_fact(site->cl, question);
  }
}
