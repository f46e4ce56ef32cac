"""Files of format 1 must open in every later release, so these fixtures are never written again.

The log is that of a run, an import and a check on PoCL, with the host's name replaced, the binaries
cut to 8 bytes, and a case with failures appended. The log of CLBlast's cases has made-up times.
The kernels changed between the first log and the first release. The released log and its exports are
that release's own, with one case for each routine and CPU family. The extended log has what was added
since: the runs are real, and the records of the queue and of a case that was left early are appended.
"""

import re
import shutil
from pathlib import Path

import msgpack
import pytest

from tests.engine.own_specs import EXAMPLES, request_for
from tests.kernels.known_devices import H100
from tuitune.display.grid import Standings
from tuitune.engine import codec
from tuitune.engine.libraries.blas.cases import details_of, problem_of, problems_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.clblast import installed
from tuitune.engine.libraries.clblast.results import results_of
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.libraries.registry import describe, library_of
from tuitune.engine.parameters import parameters_of
from tuitune.engine.planning.plan import Request, Selection, is_satisfied
from tuitune.engine.service import queueing
from tuitune.engine.sharing.imports import read_import_file
from tuitune.engine.store import logfile, records
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.summary import read_summary, summary_path
from tuitune.kernels.clblast import SERVES

LOG = Path(__file__).parents[1] / "fixtures" / "format-1.tunedb"
CLBLAST_LOG = LOG.with_stem("format-1-clblast")
RELEASED_LOG = LOG.with_stem("format-1-released")
EXTENDED_LOG = LOG.with_stem("format-1-extended")
KINDS = """Header Started Planned Resized Mark Trial Disqualified Winner Demoted Offer Seed Closed Binary
Stored Note Ended"""


def test_a_log_of_format_1_opens_whole():
    database = Database(LOG)
    found = list(database.catch_up())
    assert {type(record).__name__ for record in found} == set(KINDS.split())
    assert (len(found), database.damage, database.length) == (45, [], LOG.stat().st_size)
    assert {key: state.standing for key, state in database.cases.items()} == {
        "sgemv N 64x48": "done",
        "sgemm NN 256x256x256": "done",
        "sgemv T 64x48": "done",
        "ssymv L 4096": "failed",
    }
    own, demoted, imported, shrunk = database.cases.values()
    assert own.has_own_winner and own.stored == own.winner.variant and own.case.calls == 10
    assert demoted.demoted and imported.winner.imported and details_of(shrunk.case).shape == (2048,)


def test_the_clblast_results_in_a_log_of_format_1_still_reach_programs():
    database = Database.read(CLBLAST_LOG)
    assert [result.kernel for result in results_of(database)] == list(SERVES)
    shrunk, of_a_workload = database.select(["CLBlast sXgemv", "CLBlast dXgemm"])
    assert (
        str(problems_of(shrunk.case)[0]) == "sgemv N 4050x4050"
        and details_of(of_a_workload.case).mix[0].calls == 12
    )


def payloads(data):
    offset, found = len(logfile.SIGNATURE), []
    while offset < len(data):
        end = offset + 12 + int.from_bytes(data[offset + 4 : offset + 8], "little")
        found.append(msgpack.unpackb(data[offset + 12 : end]))
        offset = end
    return found


def test_no_field_of_format_1_has_been_renamed_or_dropped():
    for path in (LOG, summary_path(LOG), CLBLAST_LOG, RELEASED_LOG, EXTENDED_LOG):
        found = Database(path).catch_up()
        assert payloads(logfile.SIGNATURE + b"".join(map(logfile.frame, found))) == payloads(
            path.read_bytes()
        )


def test_the_additions_to_format_1_open_whole():
    database = Database.read(EXTENDED_LOG)
    assert not database.damage and database.length == EXTENDED_LOG.stat().st_size
    assert all(state.standing == "done" and library_of(state.case) for state in database.cases.values())
    own, stack, left_early = database.select(["scale(n=1000)", "hgemm NN 32x32x32 batch 4", "sgemv N 64x64"])
    assert describe(own.case).facts == {"kernel": "scale", "size": {"n": 1000}, "unit": "GB/s"}
    assert parameters_of(own.winner.variant) == {"GROUP": 32, "INDEX": "unsigned int"}
    assert problem_of(stack.case).batch == 4 and (len(left_early.trials), left_early.variants) == (6, 40)
    assert [request.cases for request in queueing.waiting(database)] == [(own.case,)]


def test_every_case_has_the_keys_without_which_the_first_release_takes_it_for_damage():
    cases = [*request_for(EXAMPLES / "stencil.toml").cases, *Selection().request(H100).cases]
    assert all({"routine", "precision", "form", "shape"} <= codec.to_plain(case).keys() for case in cases)


def test_the_documentation_names_every_kind_and_field():
    lines = (Path(__file__).parents[3] / "docs" / "database.md").read_text().splitlines()
    for name, kind in records.KINDS.items():
        [*_, row] = (line for line in lines if line.startswith(f"| `{name}` |"))
        fields = [*kind._fields[:-1], *Request._fields] if kind is records.Queued else kind._fields
        assert re.findall(r"`(\w+)`", row.split("|")[2]) == list(fields)


def test_a_winners_file_of_format_1_is_read_in_place_of_its_log():
    summary, faults = read_summary(LOG)
    whole = Database.read(LOG)
    assert not faults and not summary.outcomes and summary.binaries == whole.binaries
    assert all(summary.cases[key].winner == state.winner for key, state in whole.cases.items())


def choices(log, db):
    """For each case that has a winner: what a call gets, and whether that is the winner."""
    database = Database.read(log)
    db.mkdir()
    shutil.copy(log, database_path(db, database.device))
    lookup = Lookup(db, database.device)
    winners = filter(None, (state.winner for state in database.cases.values()))
    chosen = [(lookup.choose(problem_of(winner.case)), winner) for winner in winners]
    return [(one.source, one.stale, str(one.variant) == winner.variant) for one, winner in chosen]


def test_the_released_winners_are_served_and_fresh_and_need_no_more_work(db):
    assert choices(RELEASED_LOG, db) == [("tuned", False, True)] * 8
    database = Database.read(RELEASED_LOG)
    states = database.cases.values()
    assert set(map(Standings(database.device).standing, states)) == {"done"}
    assert is_satisfied(
        database, Request(tuple(state.case for state in states)), BuiltinKernels(database.device)
    )


def test_winners_of_older_kernels_are_served_as_stale_as_the_release_did(db):
    """The second is the default, which took the place of a demoted winner."""
    assert choices(LOG, db) == [("tuned", True, True), ("default", False, True), ("tuned", True, True)]


def test_the_clblast_winners_are_fresh_for_the_build_that_they_were_tuned_on(monkeypatch):
    monkeypatch.setattr(installed, "library_path", Path)
    monkeypatch.setattr(installed, "build_of", lambda path: "sha256 23f190d4e8c0")
    database = Database.read(CLBLAST_LOG)
    tuned = [state for state in database.cases.values() if state.winner]
    assert list(map(Standings(database.device).standing, tuned)) == [state.standing for state in tuned] != []


@pytest.mark.parametrize("ending", [".msgpack", ".json", ".csv"])
def test_a_released_export_offers_its_winners_as_fresh(ending):
    [imported] = read_import_file(RELEASED_LOG.with_suffix(ending))
    offers, kernels = [entry.offer for entry in imported.entries], BuiltinKernels(imported.device)
    winners = [state.winner for state in Database.read(RELEASED_LOG).cases.values()]
    assert {one.case: one.variant for one in offers} == {
        one.case._replace(named=False): one.variant for one in winners
    }
    assert all(kernels.is_current(offer.case, offer.variant, offer.stamp) for offer in offers)
