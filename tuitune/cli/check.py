"""`tuitune check`."""

import contextlib
import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_device, add_json
from tuitune.display import formatting
from tuitune.engine.errors import printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.service.stoppable import stoppable
from tuitune.engine.store.folder import database_folder, database_path, databases_in, ensure_writable
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.winner_check import Finding, check
from tuitune.kernels.model.device import Device


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_device(parser, "repeatable; default: each that has a database")


def run(arguments: Namespace) -> int:
    folder, found = database_folder(arguments.db), discover()
    named = found.choose(arguments.device)
    models = {one.device.identity: one for one in reversed(named if arguments.device else found.usable)}
    statuses = []
    for listing in reversed(models.values()):
        if database_path(folder, listing.device) in databases_in(folder):
            with held_database(folder, listing.device) as writer:
                statuses.append(check_and_tell(writer, listing, as_json=arguments.json))
    if not statuses and not arguments.json:
        print(
            f"There is nothing to check: {printable(str(folder))} has no database for {named[0].device.name}."
        )
    return max(statuses, default=Exit.DONE)


@contextlib.contextmanager
def held_database(folder: Path, device: Device) -> Iterator[DatabaseWriter]:
    """The device's database, with this process as its only writer. `tuitune stop` interrupts it."""
    ensure_writable(folder)
    try:
        writer = DatabaseWriter(database_path(folder, device), device)
    except Busy as error:
        raise Busy(f"{error}; wait, or end what holds it with `tuitune stop`") from None
    try:
        with contextlib.closing(writer), stoppable(writer.database.path):
            yield writer
    except KeyboardInterrupt:
        warn("stopped; what was done so far is kept")
        raise


def check_and_tell(
    writer: DatabaseWriter, listing: Listing, offers_only: bool = False, as_json: bool = False
) -> Exit:
    name, verdicts = listing.device.name, Counter[str]()

    def tell(finding: Finding) -> None:
        verdicts[finding.verdict] += 1
        print(json.dumps({"device": name} | _facts(finding)) if as_json else _line(finding))

    check(writer, listing, tell, offers_only)
    if not as_json and (verdicts or not offers_only):
        demoted, skipped = verdicts["slower"] + verdicts["wrong"], verdicts["skipped"]
        tally = f"{verdicts['confirmed']} confirmed, {demoted} demoted" + f", {skipped} skipped" * bool(
            skipped
        )
        print(f"{name}: checked {formatting.count(verdicts.total(), 'winner')}: {tally}.")
        if verdicts["wrong"]:
            print("`tuitune resume` finds other winners for the cases that have lost theirs.")
    return Exit.ERROR if verdicts["wrong"] or verdicts["skipped"] else Exit.DONE


def _gain(finding: Finding) -> float | None:
    return finding.default_seconds / finding.seconds if finding.default_seconds and finding.seconds else None


def _line(finding: Finding) -> str:
    if finding.verdict == "confirmed":
        rate, gain = (
            formatting.rate(finding.case.gflops(finding.seconds)),
            formatting.against_default(_gain(finding)),
        )
        return f"{finding.case.key}: confirmed, {rate} GFLOP/s, {gain}"
    return f"{finding.case.key}: {'skipped' if finding.verdict == 'skipped' else 'demoted'}: {finding.cause}"


def _facts(finding: Finding) -> dict[str, object]:
    return {
        "case": finding.case.key,
        "variant": finding.variant,
        "verdict": finding.verdict,
        "gflops": finding.case.gflops(finding.seconds),
        "gain": _gain(finding),
        "cause": finding.cause or None,
    }
