"""The specs that this user has named, each kept as it then was, in the user's own state folder.

A database holds only a token for one of these. So it can bring no code and no path, and a run's workers
all get the same source, however its files are edited meanwhile.
"""

import contextlib
import hashlib
import os
import re
import tempfile
from functools import lru_cache
from pathlib import Path

import platformdirs

from tuitune.engine import codec
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.own.spec import Spec

_TOKEN = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")
_readings: dict[tuple[Path, Path], tuple[Spec, object]] = {}  # by the path as named, and where that led


def token_of(spec: Spec) -> str:
    """Its digest, and a hash of where its files lie."""
    places = spec.circumstances.path, spec.circumstances.files, spec.circumstances.include_folders
    return f"{spec.digest}-{hashlib.sha256(codec.pack(places)).hexdigest()[:8]}"


def digest_in(token: str) -> str:
    return token.partition("-")[0]


def keep(spec: Spec, token: str = "") -> str:
    """For a spec that the user has just named. Returns its token."""
    path, data = _folder() / (token or token_of(spec)), codec.pack(codec.to_plain(spec))
    try:
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(data)
            Path(draft.name).replace(path)
    except OSError as error:
        raise TuituneError(
            f"cannot keep the spec in {path.parent}: {error.strerror}; set XDG_STATE_HOME to another folder"
        ) from None
    return path.name


def kept(token: str) -> Spec | None:
    """That very spec. If the token is from another machine, or the spec's file has gone, then the same spec
    as it has been named elsewhere here, so that results follow a folder that was moved."""
    if not _TOKEN.fullmatch(token):
        return None
    exact = _copy_at(_folder() / token)
    if exact and (not exact.path or _has_file(exact)):
        return exact
    copies = sorted(_folder().glob(f"{digest_in(token)}-*"), key=lambda path: _condition(path)[:1])
    alike = filter(None, map(_copy_at, reversed(copies)))
    newest_first = [one for one in alike if not exact or one.name == exact.name]
    return next(filter(None, [*filter(_has_file, newest_first), exact, *newest_first]), None)


def read(path: Path) -> Spec:
    """As its files are now. They are parsed again only if one has changed. Raises SpecError."""
    from tuitune.engine.libraries.own.reading import read_spec  # it brings NumPy

    spec, conditions = _readings.get(key := (path, path.absolute()), (None, None))
    if not spec or conditions != list(map(_condition, spec.circumstances.files)):
        spec = read_spec(path)
        _readings[key] = spec, list(map(_condition, spec.circumstances.files))
    return spec


def as_now(spec: Spec) -> Spec:
    """Read again, if it has a file. Raises SpecError."""
    return read(spec.path) if spec.path else spec


def at_hand(spec: Spec) -> Spec:
    """As it is now or, if its file has gone, as it was. Raises SpecError."""
    return as_now(spec) if _has_file(spec) else spec


def _folder() -> Path:
    return Path(platformdirs.user_state_dir("tuitune"), "specs")


def _has_file(spec: Spec) -> bool:
    return os.path.exists(spec.circumstances.path)  # noqa: PTH110


def _copy_at(path: Path) -> Spec | None:
    with contextlib.suppress(OSError, ValueError):
        return _load(path, _condition(path))
    return None


def _condition(file: bytes | Path) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        found = os.stat(file)  # noqa: PTH116
        return found.st_mtime_ns, found.st_ino, found.st_size
    return ()


@lru_cache(maxsize=32)
def _load(path: Path, condition: object) -> Spec:
    return codec.from_plain(Spec, codec.unpack(path.read_bytes()))
