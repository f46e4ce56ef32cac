"""The user's command for the end of a run. The engine runs it, since no viewer need be there."""

import contextlib
import os
import subprocess
from pathlib import Path
from typing import NamedTuple, Self

from tuitune.engine.host.config import read_config
from tuitune.engine.store.database import Database

OUTPUT_SUFFIX = ".on-end.log"


class Hook(NamedTuple):
    """It is never stored, so that a database from elsewhere cannot bring one."""

    command: bytes
    environment: dict[bytes, bytes]  # the user's own: an engine's holds NumPy to one thread
    folder: bytes = b""

    @classmethod
    def wanted(cls, flag: bytes | None = None) -> Self | None:
        """That of `--on-end`, or else that of this machine's config file."""
        if not (command := os.fsencode(read_config().on_end) if flag is None else flag):
            return None
        with contextlib.suppress(FileNotFoundError):
            return cls(command, dict(os.environb), bytes(Path.cwd()))
        return cls(command, dict(os.environb))

    def run(self, database: Database, reason: str, message: str) -> None:
        """Does not wait for it."""
        progress = database.run_progress()
        facts = {
            "REASON": reason,
            "MESSAGE": message,
            "DEVICE": database.device.name if database.device else "",
            "DATABASE": database.path,
            "PERCENT": f"{progress.percent:g}",
            "FAILED": progress.failed,
        }
        variables = {f"TUITUNE_RUN_{name}".encode(): os.fsencode(str(value)) for name, value in facts.items()}
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            output = subprocess.DEVNULL
            with contextlib.suppress(OSError):  # a full disk may be the very thing to report
                output = stack.enter_context(database.path.with_suffix(OUTPUT_SUFFIX).open("ab")).fileno()
            subprocess.Popen(
                self.command,
                shell=True,
                env=self.environment | variables,
                cwd=self.folder if Path(os.fsdecode(self.folder)).is_dir() and self.folder else None,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
