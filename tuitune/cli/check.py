"""`tuitune check`."""

import asyncio
import contextlib
import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_device, add_json
from tuitune.cli.own_kernel import add_kernel, named_kernel
from tuitune.display import formatting
from tuitune.engine.benchmark.comparison import Trend, ratio_of
from tuitune.engine.errors import printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.host.sensors.witness import Witness
from tuitune.engine.service.stoppable import stoppable
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.folder import database_folder, database_path, databases_in, ensure_writable
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.tuning.winner_check import Finding, check
from tuitune.kernels.model.device import Device


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_device(parser, "repeatable; default: each that has a database")
    add_kernel(parser, "check only your own kernel")


def run(arguments: Namespace) -> int:
    kernel = named_kernel(arguments, to_run=True)
    folder, found = database_folder(arguments.db), discover()
    named = found.choose(arguments.device)
    models = {one.device.identity: one for one in reversed(named if arguments.device else found.usable)}
    statuses = []
    for listing in reversed(models.values()):
        if database_path(folder, listing.device) in databases_in(folder):
            with held_database(folder, listing.device) as writer:
                states = kernel.states_to_check(writer.database) if kernel else None
                statuses.append(check_and_tell(writer, listing, as_json=arguments.json, only=states))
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
    writer: DatabaseWriter,
    listing: Listing,
    offers_only: bool = False,
    as_json: bool = False,
    only: Sequence[CaseState] | None = None,
) -> Exit:
    name, findings = listing.device.name, list[Finding]()

    def tell(finding: Finding) -> None:
        findings.append(finding)
        witness.observe()
        print(json.dumps({"device": name} | _facts(finding)) if as_json else _line(finding))

    with contextlib.closing(Witness(listing)) as witness:
        witness.observe()
        check(writer, listing, tell, offers_only, only)
        slowdown = _slowdown(findings, listing.device, witness)
    verdicts = Counter(finding.verdict for finding in findings)
    if not as_json and (verdicts or not offers_only):
        demoted, skipped = verdicts["slower"] + verdicts["wrong"], verdicts["skipped"]
        tally = f"{verdicts['confirmed']} confirmed, {demoted} demoted"
        tally += f", {skipped} skipped" * bool(skipped)
        print(f"{name}: checked {formatting.count(verdicts.total(), 'winner')}: {tally}.")
        if verdicts["wrong"]:
            print("`tuitune resume` finds other winners for the cases that have lost theirs.")
    if slowdown:
        (warn if as_json else print)(f"{name}: {slowdown}")
    return Exit.ERROR if verdicts["wrong"] or verdicts["skipped"] else Exit.DONE


def _slowdown(findings: Sequence[Finding], device: Device, witness: Witness) -> str | None:
    """No winner is demoted for it, since the default is raced under the same conditions."""
    trend = Trend.of(list(filter(None, map(_ratio, findings))))
    if not (trend and trend.has_all_slowed):
        return None
    causes = [asyncio.run(witness.cause())]
    if drivers := {one.before.stamp.driver for one in findings if one.before} - {device.driver}:
        causes.append(f"they were tuned under driver {max(drivers)}, and this is {device.driver}")
    cause = ", and ".join(filter(None, causes)) or "look for another job, throttling or a power limit"
    return (
        f"everything has slowed, to {formatting.gain(trend.mean)} the old rate on average "
        f"({trend.slower:,} of {trend.cases:,} winners): {cause}."
    )


def _gain(finding: Finding) -> float | None:
    return finding.default_seconds / finding.seconds if finding.default_seconds and finding.seconds else None


def _old_rate(finding: Finding) -> float | None:
    return finding.before.case.gflops(finding.before.seconds) if finding.before else None


def _ratio(finding: Finding) -> float | None:
    """Of rates, new over old."""
    return ratio_of(finding.seconds, finding.before.seconds) if finding.before else None


def _line(finding: Finding) -> str:
    rate = f"{formatting.rate(finding.case.gflops(finding.seconds))} {finding.case.unit}"
    if _ratio(finding):
        rate += f" (was {formatting.rate(_old_rate(finding))})"
    if finding.verdict == "confirmed":
        return f"{finding.case.key}: confirmed, {rate}, {formatting.against_default(_gain(finding))}"
    verdict = "skipped" if finding.verdict == "skipped" else "demoted"
    return f"{finding.case.key}: {verdict}: {finding.cause}" + f"; {rate}" * bool(finding.seconds)


def _facts(finding: Finding) -> dict[str, object]:
    return {
        "case": finding.case.key,
        "variant": finding.variant,
        "verdict": finding.verdict,
        "gflops": finding.case.gflops(finding.seconds),
        "before": _old_rate(finding),
        "ratio": _ratio(finding),
        "gain": _gain(finding),
        "cause": finding.cause or None,
    }
