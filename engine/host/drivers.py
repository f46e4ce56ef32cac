"""The installed drivers, as the two usual loaders find them: ocl-icd and Khronos's."""

import contextlib
import importlib.util
import os
import sys
from pathlib import Path


def driver_files() -> list[str]:
    """The .icd files where a loader looks, and the libraries that its variables name."""
    libraries = list(filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)))
    named = os.environ.get("OCL_ICD_VENDORS")
    if named and not Path(named).is_dir():
        return list(dict.fromkeys([named, *libraries]))
    folders = [Path(named or os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors")]
    if not named and Path(sys.prefix, "conda-meta").is_dir():
        folders.append(Path(sys.prefix, "etc/OpenCL/vendors"))
    if (spec := importlib.util.find_spec("pyopencl")) and spec.origin:
        folders.append(Path(spec.origin).with_name(".libs"))
    return [*libraries, *(str(path) for folder in folders for path in sorted(folder.glob("*.icd")))]


def library_of(driver_file: str) -> str:
    """Empty if the file names none. Raises OSError or ValueError."""
    if (path := Path(driver_file)).suffix != ".icd":
        return driver_file
    library = path.read_text(errors="replace").strip().partition("\n")[0]
    beside = path.parent / library  # where pyopencl keeps its own
    return str(beside) if beside.is_file() else library


def variables_for(driver_file: str) -> dict[str, str]:
    """With these, either loader loads that driver and no other.

    ocl-icd takes a library in place of the vendors' folder. Khronos's then has only its list of libraries.
    """
    library = ""
    with contextlib.suppress(OSError, ValueError):
        library = library_of(driver_file).partition("\0")[0]
    return {"OCL_ICD_VENDORS": library or driver_file, "OCL_ICD_FILENAMES": library}
