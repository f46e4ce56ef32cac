"""The real pynvml on made-up cards, for a reader that has this folder on its path.

$PRETEND_CARDS has, by PCI address, what each query answers: a value, or "hang", "crash" or "lost".
"""

import ctypes
import json
import os
import signal
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace

_others = [folder for folder in sys.path if folder != str(Path(__file__).parent)]
PathFinder.find_spec("pynvml", _others).loader.exec_module(_real := sys.modules[__name__])
_cards = json.loads(os.environ["PRETEND_CARDS"], object_hook=lambda fields: SimpleNamespace(**fields))


def _answering(query):
    def answer(card, *arguments):
        name = query + "_v2" * (_real.nvmlMemory_v2 in arguments)
        match value := getattr(card, name, None):
            case "hang":
                signal.pause()
            case "crash":
                ctypes.string_at(0)
            case "lost":
                raise _real.NVMLError(_real.NVML_ERROR_GPU_IS_LOST)
            case None:
                raise _real.NVMLError(_real.NVML_ERROR_NOT_SUPPORTED)
        return value

    return answer


for _name in [name for name in globals() if name.startswith("nvmlDeviceGet")]:
    globals()[_name] = _answering(_name.removeprefix("nvmlDeviceGet"))


def nvmlInit():
    pass


def nvmlDeviceGetHandleByPciBusId(address):
    if not hasattr(_cards, address):
        raise _real.NVMLError(_real.NVML_ERROR_NOT_FOUND)
    return getattr(_cards, address)
