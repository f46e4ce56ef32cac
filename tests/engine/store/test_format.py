"""Files of format 1 must open in every later release, so these fixtures are never written again.

The log is that of a run, an import and a check on PoCL, with the host's name replaced, the binaries
cut to 8 bytes, and a case with failures appended. The log of CLBlast's cases has made-up times.
"""

from pathlib import Path

from tuitune.engine.libraries.clblast.results import results_of
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.summary import read_summary, summary_path
from tuitune.kernels.clblast import SERVES

LOG = Path(__file__).parents[1] / "fixtures" / "format-1.tunedb"
CLBLAST_LOG = LOG.with_stem("format-1-clblast")
KINDS = """Header Started Planned Resized Mark Trial Disqualified Winner Demoted Offer Seed Closed Binary
Stored Note Ended"""


def test_a_log_of_format_1_opens_whole():
    database = Database(LOG)
    records = list(database.catch_up())
    assert {type(record).__name__ for record in records} == set(KINDS.split())
    assert (len(records), database.damage, database.length) == (45, [], LOG.stat().st_size)
    assert {key: state.standing for key, state in database.cases.items()} == {
        "sgemv N 64x48": "done",
        "sgemm NN 256x256x256": "done",
        "sgemv T 64x48": "done",
        "ssymv L 4096": "failed",
    }
    own, demoted, imported, shrunk = database.cases.values()
    assert own.has_own_winner and own.stored == own.winner.variant and own.case.calls == 10
    assert demoted.demoted and imported.winner.imported and shrunk.case.shape == (2048,)


def test_the_clblast_results_in_a_log_of_format_1_still_reach_programs():
    database = Database.read(CLBLAST_LOG)
    assert [result.kernel for result in results_of(database)] == list(SERVES)
    shrunk, of_a_workload = database.select(["CLBlast sXgemv", "CLBlast dXgemm"])
    assert str(shrunk.case.problems[0]) == "sgemv N 4050x4050" and of_a_workload.case.mix[0].calls == 12


def test_no_field_of_format_1_has_been_renamed_or_dropped():
    for path in (LOG, summary_path(LOG), CLBLAST_LOG):
        records = Database(path).catch_up()
        assert logfile.SIGNATURE + b"".join(map(logfile.frame, records)) == path.read_bytes()


def test_a_winners_file_of_format_1_is_read_in_place_of_its_log():
    summary, faults = read_summary(LOG)
    whole = Database.read(LOG)
    assert not faults and not summary.outcomes and summary.binaries == whole.binaries
    assert all(summary.cases[key].winner == state.winner for key, state in whole.cases.items())
