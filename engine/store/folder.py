"""Where databases are kept, and what they are called."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

import platformdirs

from tuitune.engine.errors import TuituneError
from tuitune.kernels.model.device import Device

SUFFIX = ".tunedb"
_VARIABLES = ("TUITUNE_DB", "CLBLAS_STORAGE_PATH", "AMD_CLBLAS_STORAGE_PATH")


def database_folder(named: str | os.PathLike[str] | None = None) -> Path:
    chosen = named or next(filter(None, map(os.environ.get, _VARIABLES)), None)
    return Path(os.path.expanduser(chosen or platformdirs.user_data_dir("tuitune"))).absolute()  # noqa: PTH111


def database_path(folder: Path, device: Device, shard: tuple[int, int] | None = None) -> Path:
    name = re.sub(r"[^a-z0-9]+", "-", device.name.lower())[:60].strip("-") or "device"
    digest = hashlib.sha256("\0".join(map(str, device.identity)).encode()).hexdigest()[:8]
    part = f".shard-{shard[0]}-of-{shard[1]}" if shard else ""
    return folder / f"{name}-{digest}{part}{SUFFIX}"


def databases_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == SUFFIX)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise TuituneError(
            f"cannot read the folder {folder}: {error.strerror}; name another with --db"
        ) from None


def ensure_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise TuituneError(f"cannot write to the folder {folder}: {cause}; name another with --db") from None
