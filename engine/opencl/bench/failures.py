"""OpenCL's errors, in words."""

import contextlib
import re
from collections.abc import Iterator

import pyopencl as cl

from tuitune.engine.libraries.building import BuildError, GroupTooLarge
from tuitune.engine.libraries.tunable import Failure

_LIKELY_CAUSES = {
    "OUT_OF_RESOURCES": "too many registers or too much local memory, or an access out of bounds",
    "MEM_OBJECT_ALLOCATION_FAILURE": "the device's memory is full",
    "OUT_OF_HOST_MEMORY": "the host's memory is full",
    "INVALID_BUFFER_SIZE": "a buffer is over the device's limit",
    "INVALID_WORK_GROUP_SIZE": "the work-group is too large for this kernel's registers",
    "INVALID_WORK_ITEM_SIZE": "the work-group is too large for the device",
    "INVALID_GLOBAL_WORK_SIZE": "there are too many work-items for the device",
    "INVALID_KERNEL_ARGS": "the kernel does not take the arguments that it was given",
    "INVALID_PROGRAM_EXECUTABLE": "the driver could not finish compiling the kernel",
    "INVALID_COMMAND_QUEUE": "a kernel faulted, or the driver reset the device",
    "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST": "a kernel faulted",
    "DEVICE_NOT_AVAILABLE": "another program holds the device exclusively",
    "INVALID_DEVICE": "the device is gone, or another program holds it exclusively",
}
_ABOUT_MEMORY = (
    "OUT_OF_RESOURCES",
    "MEM_OBJECT_ALLOCATION_FAILURE",
    "OUT_OF_HOST_MEMORY",
    "INVALID_BUFFER_SIZE",
)


@contextlib.contextmanager
def as_failures(full_size: bool = False) -> Iterator[None]:
    """A want of memory may be the shape's fault only at full size; on a small call it is the variant's."""
    try:
        yield
    except BuildError as error:
        first_error = re.search(r"error\b[: ]*(?:\S+:\d+:\d+(?: <Spelling=.*?\d>)?: )?(.+)", error.log)
        cause = first_error[1] if first_error else error.log.strip().partition("\n")[0]
        heading = f"kernel {error.program.kernel}, options {' '.join(error.program.options)}"
        raise Failure("build", cause[:200], f"{heading}\n\n{error.log}") from None
    except GroupTooLarge as error:
        raise Failure("launch", str(error)) from None
    except cl.Error as error:
        raise status_failure(getattr(error, "code", None), full_size, str(error)) from None


def status_failure(code: int | None, full_size: bool, log: str = "") -> Failure:
    try:
        name = cl.status_code.to_string(code)
        cause = f"CL_{name}: {_LIKELY_CAUSES.get(name, 'the driver refused a call; see its log')}"
    except (ValueError, TypeError):  # such as NVIDIA's -9999, or no code at all
        name, cause = "", f"{log[:200] or code}: the driver's own error, most often after a kernel faulted"
    return Failure("launch", cause, log, too_large=full_size and name in _ABOUT_MEMORY)
