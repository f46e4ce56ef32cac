/* The part of OpenCL that the shim uses, so that it builds without headers and links with no loader. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *Handle; /* of any OpenCL object */

enum {
  CL_COMPLETE = 0,
  CL_OUT_OF_ORDER = 1,
  CL_MEM_READ_WRITE = 1,
  CL_MAP_READ_WRITE = 3,
  CL_MEM_ALLOC_HOST_PTR = 16,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_PLATFORM = 0x1031,
  CL_CONTEXT_PLATFORM = 0x1084,
  CL_QUEUE_CONTEXT = 0x1090,
  CL_QUEUE_DEVICE = 0x1091,
  CL_QUEUE_PROPERTIES = 0x1093,
  CL_MEM_OBJECT_BUFFER = 0x10F0,
  CL_MEM_TYPE = 0x1100,
  CL_MEM_SIZE = 0x1102,
  CL_MEM_CONTEXT = 0x1106,
  CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
  CL_MEM_OFFSET = 0x1108,
  CL_PROGRAM_DEVICES = 0x1163,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_KERNEL_PROGRAM = 0x1194,
  CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
  CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
};

#define INFO uint32_t, size_t, void *, size_t *
#define EVENTS uint32_t, const Handle *, Handle *

/* Each function with its place in an installable driver's table, its result and its parameters. */
#define OPENCL_FUNCTIONS(F) \
  F(GetPlatformInfo, 1, int, Handle, INFO) \
  F(GetDeviceIDs, 2, int, Handle, uint64_t, uint32_t, Handle *, uint32_t *) \
  F(GetDeviceInfo, 3, int, Handle, INFO) \
  F(CreateContext, 4, Handle, const intptr_t *, uint32_t, const Handle *, void *, void *, int *) \
  F(RetainContext, 6, int, Handle) \
  F(ReleaseContext, 7, int, Handle) \
  F(CreateCommandQueue, 9, Handle, Handle, Handle, uint64_t, int *) \
  F(GetCommandQueueInfo, 12, int, Handle, INFO) \
  F(CreateBuffer, 14, Handle, Handle, uint64_t, size_t, void *, int *) \
  F(ReleaseMemObject, 18, int, Handle) \
  F(GetMemObjectInfo, 20, int, Handle, INFO) \
  F(CreateProgramWithSource, 26, Handle, Handle, uint32_t, const char **, const size_t *, int *) \
  F(CreateProgramWithBinary, 27, Handle, Handle, uint32_t, const Handle *, const size_t *, const char **, \
    int *, int *) \
  F(ReleaseProgram, 29, int, Handle) \
  F(BuildProgram, 30, int, Handle, uint32_t, const Handle *, const char *, void *, void *) \
  F(GetProgramInfo, 32, int, Handle, INFO) \
  F(GetProgramBuildInfo, 33, int, Handle, Handle, INFO) \
  F(CreateKernel, 34, Handle, Handle, const char *, int *) \
  F(ReleaseKernel, 37, int, Handle) \
  F(SetKernelArg, 38, int, Handle, uint32_t, size_t, const void *) \
  F(GetKernelInfo, 39, int, Handle, INFO) \
  F(GetKernelWorkGroupInfo, 40, int, Handle, Handle, INFO) \
  F(WaitForEvents, 41, int, uint32_t, const Handle *) \
  F(GetEventInfo, 42, int, Handle, INFO) \
  F(RetainEvent, 43, int, Handle) \
  F(ReleaseEvent, 44, int, Handle) \
  F(Flush, 46, int, Handle) \
  F(Finish, 47, int, Handle) \
  F(EnqueueReadBuffer, 48, int, Handle, Handle, uint32_t, size_t, size_t, void *, EVENTS) \
  F(EnqueueWriteBuffer, 49, int, Handle, Handle, uint32_t, size_t, size_t, const void *, EVENTS) \
  F(EnqueueCopyBuffer, 50, int, Handle, Handle, Handle, size_t, size_t, size_t, EVENTS) \
  F(EnqueueMapBuffer, 56, void *, Handle, Handle, uint32_t, uint64_t, size_t, size_t, EVENTS, int *) \
  F(EnqueueNDRangeKernel, 59, int, Handle, Handle, uint32_t, const size_t *, const size_t *, \
    const size_t *, EVENTS) \
  F(EnqueueMarkerWithWaitList, 105, int, Handle, EVENTS)

typedef struct {
#define MEMBER(name, place, result, ...) result (*name)(__VA_ARGS__);
  OPENCL_FUNCTIONS(MEMBER)
#undef MEMBER
} OpenCL;

/* Reads one fact into a variable of its size, and says whether that worked. */
#define FACT(query, object, name, variable) ((query)(object, name, sizeof(variable), &(variable), NULL) == 0)

/* As a library finds them: the program's own first, if asked, then those of what `library` has loaded. */
bool opencl_by_name(OpenCL *cl, void *library, bool programs_first);
void opencl_from_table(OpenCL *cl, Handle platform);
