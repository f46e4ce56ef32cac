"""Where databases are kept, and what they are called."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from tuitune.engine.errors import TuituneError
from tuitune.engine.store import logfile
from tuitune.engine.store.records import Header
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.identity import model_words

SUFFIX = ".tunedb"
_VARIABLES = ("TUITUNE_DB", "CLBLAS_STORAGE_PATH", "AMD_CLBLAS_STORAGE_PATH")


def database_folder(named: str | os.PathLike[str] | None = None) -> Path:
    chosen = named or next(filter(None, map(os.environ.get, _VARIABLES)), None)
    return Path(os.path.expanduser(chosen or _usual_folder())).absolute()  # noqa: PTH111


def _usual_folder() -> str:
    try:
        return platformdirs.user_data_dir("tuitune")
    except RuntimeError:  # a user with no home, whose programs must still run on the defaults
        return "/.local/share/tuitune"


def database_path(folder: Path, device: Device, shard: tuple[int, int] | None = None) -> Path:
    """A file is named as the driver of the day described its device, and other drivers find it by its
    header. Of several, the device gets the one with today's name, or else the latest."""
    if not os.path.lexists(path := folder / _file_name(device, shard)):
        for other, owner in _owners(folder, shard):
            if owner.identity == device.identity:
                return other
    return path


def near_match(folder: Path, device: Device) -> str | None:
    """Names a database that a user may take for this device's, and says why it is not used."""
    own = database_path(folder, device)
    for path, owner in _owners(folder, None):
        if path != own and (difference := _slight_difference(owner, device)):
            gives = (
                "brings its winners in" if owner.identity == device.identity else "seeds the search with it"
            )
            return f"{path} is not used, since {difference}; `tuitune import` {gives}"
    return None


def has_shards(folder: Path, device: Device) -> bool:
    owners = map(_owner_of, folder.glob(f"*.shard-*{SUFFIX}"))
    return any(owner and owner.identity == device.identity for owner in owners)


def _slight_difference(owner: Device, device: Device) -> str | None:
    if owner.identity == device.identity:
        return "the device has another database"
    # What stands in brackets, such as a chip's code name, is what drivers are least agreed on.
    theirs, ours = (
        set(model_words(one.platform, re.split(r" [(\[]", one.name)[0])) for one in (owner, device)
    )
    if owner.type != device.type or not (theirs <= ours or ours <= theirs):
        return None
    if owner.identity.platform != device.identity.platform:
        return f"it is for the platform {owner.platform}, not {device.platform}"
    if owner.identity.model != device.identity.model:
        return f"it is for {owner.name}"
    unit = "bytes in a vector" if device.is_cpu else "compute units"
    return f"its device has {owner.identity.size} {unit}, and this one {device.identity.size}"


def _file_name(device: Device, shard: tuple[int, int] | None) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", device.name.lower())[:60].strip("-") or "device"
    reported = f"{device.platform}\0{device.name}\0{device.compute_units}"
    part = f".shard-{shard[0]}-of-{shard[1]}" if shard else ""
    return f"{name}-{hashlib.sha256(reported.encode()).hexdigest()[:8]}{part}{SUFFIX}"


def _owners(folder: Path, shard: tuple[int, int] | None) -> list[tuple[Path, Device]]:
    """The databases with their devices, the latest first. One that a user has renamed is set aside."""
    with contextlib.suppress(TuituneError):
        owners = ((path, _owner_of(path)) for path in latest_first(databases_in(folder)))
        return [(path, owner) for path, owner in owners if owner and path.name == _file_name(owner, shard)]
    return []


def latest_first(paths: Iterable[Path]) -> list[Path]:
    def changed_at(path: Path) -> float:
        with contextlib.suppress(OSError):
            return path.stat().st_mtime
        return 0

    return sorted(paths, key=changed_at, reverse=True)


def _owner_of(path: Path) -> Device | None:
    """By the header alone. None if that cannot be read."""
    with contextlib.suppress(TuituneError):
        if isinstance(header := logfile.read_record(path, len(logfile.SIGNATURE)), Header):
            return header.device
    return None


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
