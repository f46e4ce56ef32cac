"""Which devices are the same model, whatever release of its driver describes each.

`engine/libraries/clblast/header.h` has the same rules in C, and a test holds the two together.
"""

import re
from functools import lru_cache
from typing import NamedTuple

POCL = "Portable Computing Language"

_RENAMED_PLATFORMS = {"Intel(R) OpenCL HD Graphics": "Intel(R) OpenCL Graphics"}
# PoCL's back end, then LLVM's name for the CPU if a brand name follows. The brand keeps the model.
_POCL_PREFIX = re.compile(r"(?:(basic|cpu-minimal)|pthread|cpu-tbb|tbb|cpu)-(?:[^A-Z ]*-(?=[^-]*[A-Z ]))?")
_VERSIONED = ("llvm", "drm", "vulkan")  # Mesa follows these with versions, its own and that of Linux
_INCIDENTAL = ("aco", "radeonsi", "amd", "nvidia")  # some releases have them, and others do not


class Identity(NamedTuple):
    platform: str
    model: str
    # A GPU's compute units, which tell cut-down chips of one name apart. A CPU's vector bytes
    # instead, since its units are only the cores that the process may use.
    size: int


@lru_cache(maxsize=256)
def identity_of(platform: str, name: str, size: int) -> Identity:
    return Identity(_RENAMED_PLATFORMS.get(platform, platform), " ".join(model_words(platform, name)), size)


def model_words(platform: str, name: str) -> list[str]:
    """The words of a device's name that are about the hardware."""
    words, in_versions = [], False
    if platform == POCL and (prefix := _POCL_PREFIX.match(name)):
        words += ["one-thread"] * bool(prefix[1])  # PoCL lists that as a device of its own
        name = name[prefix.end() :]
    for word in re.findall(r"[^ ,()/]+", re.sub(r"[A-Z]", lambda capital: capital[0].lower(), name)):
        in_versions = word in _VERSIONED or (in_versions and "." in word)
        if not in_versions and word not in _INCIDENTAL:
            words.append(word)
    return words
