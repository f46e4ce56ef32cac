import pytest

from tests.engine.made_up import GPU, KERNELS, case, tuned, variants, write
from tuitune.cli.arguments import parse
from tuitune.cli.selection import selection_of
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.planning.plan import Request, is_satisfied, plan_records, unfinished
from tuitune.engine.planning.workload import untimed_cases, workload_times
from tuitune.engine.store.records import Planned, Started, Trial

CASE = case()


def request(*words, device=GPU):
    return selection_of(parse(["tune", *map(str, words)])).request(device)


def keys(*words):
    return [one.key for one in request(*words).cases]


@pytest.fixture
def shapes(tmp_path):
    path = tmp_path / "shapes.csv"
    path.write_text("routine,m,n,k,form,calls\nsgemv,64,32,,T,2\ndgemm,64,64,64,NT,10\nsgemm,8,8,8,,1\n")
    return path


def test_each_effort_has_its_sizes_and_variants():
    for flag, sizes, count in [("--fast", 1, 6), ("--float", 9, 40), ("--effort=thorough", 11, 200)]:
        asked = request("--gemm", "--float", "--form", "NN", flag)
        assert (len(asked.cases), asked.variants) == (sizes, count)


def test_only_a_named_count_of_variants_keeps_cases_from_being_left_early():
    assert request().may_leave and not request("--variants", 40).may_leave


def test_the_default_plan_has_the_squares_and_then_the_shapes_of_programs():
    assert [key.split()[-1] for key in keys("--gemm", "--float", "--form", "NT")] == [
        *("4096x4096x4096", "1024x1024x1024", "256x256x256"),
        *("16x4096x4096", "4096x16x4096", "128x4096x2048", "128x128x65536", "4096x4096x128"),
        "1537x1537x1537",
    ]
    assert keys("--trsm", "--double", "--form", "RLT")[3:] == ["dtrsm RLT 4096x128"]
    assert keys("--gemm", "--float", "--form", "NT", "--size", 64) == ["sgemm NT 64x64x64"]


def test_the_default_plan_takes_the_costliest_routines_first():
    cells = list(dict.fromkeys(one.cell for one in request().cases))
    assert cells[:4] == ["sgemm", "dgemm", "strsm", "dtrsm"]
    assert cells[13:15] == ["dsymv", "cgemm"]


def test_the_old_tuners_flags_select_what_they_did():
    asked = request("--gemm", "--syr2k", "--double-complex", "--fast", "--rebuild", "--store-kernel")
    assert {(one.row, one.column) for one in asked.cases} == {("gemm", "z"), ("syr2k", "z")}
    assert asked.rebuild and asked.store_kernels


@pytest.mark.parametrize("count", [2, 7])
def test_shards_are_disjoint_and_together_the_whole_plan(count):
    shards = [keys("--shard", f"{index}/{count}") for index in range(count)]
    assert all(shards)
    assert sorted(key for shard in shards for key in shard) == sorted(keys())


def test_a_shapes_file_gives_exactly_its_cases_with_their_counts(shapes):
    cases = request("--shapes", shapes).cases
    assert [(one.key, one.calls, one.named) for one in cases] == [
        ("dgemm NT 64x64x64", 10, True),
        ("sgemv T 64x32", 2, True),
        ("sgemm NN 8x8x8", 1, True),
    ]


def test_other_flags_filter_a_shapes_file(shapes):
    assert keys("--shapes", shapes, "--gemm", "--float") == ["sgemm NN 8x8x8"]
    assert keys("--shapes", shapes, "--form", "T") == ["sgemv T 64x32"]
    assert keys("--shapes", shapes, "--size", "64") == ["dgemm NT 64x64x64"]
    with pytest.raises(UsageError, match="no row"):
        keys("--shapes", shapes, "--trsm")
    with pytest.raises(UsageError, match="twice"):
        keys("--shapes", shapes, "--shapes", shapes)


def test_a_row_that_the_device_cannot_hold_is_refused_with_its_line(shapes):
    shapes.write_text(shapes.read_text() + "sgemm,100000,100000,8\n")
    with pytest.raises(TuituneError, match=r"line 5: .* too large for Tahiti"):
        keys("--shapes", shapes)


def test_double_rows_are_unsupported_on_a_device_without_them(shapes, db):
    single = GPU._replace(has_double=False)
    records = plan_records(write(db), request("--shapes", shapes, device=single), BuiltinKernels(single))
    assert [state.standing for state in write(db, *records).cases.values()] == [
        "unsupported",
        "waiting",
        "waiting",
    ]


def test_a_settled_case_has_work_only_for_more_variants_a_rebuild_or_a_new_driver(db):
    database, same = write(db, *tuned(CASE)), Request((CASE,), 2)
    assert is_satisfied(database, same, KERNELS)
    assert is_satisfied(database, Request((CASE._replace(calls=9),), 1), KERNELS)
    assert not is_satisfied(database, same._replace(variants=3), KERNELS)
    assert not is_satisfied(database, same._replace(rebuild=True), KERNELS)
    assert not is_satisfied(database, same, BuiltinKernels(GPU._replace(driver="2.0")))


def test_a_resumed_run_has_the_selection_and_counts_of_the_stopped_one(db):
    asked = Request((CASE._replace(calls=9), case("sgemv N 64x64", calls=3)), 2)
    started = Started(0, GPU, "host", 1, "boot", tuple(one.key for one in asked.cases), 2)
    database = write(db, started, *plan_records(write(db, *tuned(CASE)), asked, KERNELS))
    assert unfinished(database) == asked


def test_a_workloads_time_is_its_calls_with_the_defaults_and_with_the_winners(db):
    begun, waiting = case("sgemv N 64x64", calls=100), case("sgemv T 64x64", calls=7)
    first_trial = Trial(0, begun.key, variants(begun)[0], "ok", 0.25)
    database = write(db, *tuned(CASE, seconds=0.5), Planned(begun, 2, KERNELS.stamp(begun)), first_trial)
    asked = Request((CASE._replace(calls=10), begun, waiting))
    assert workload_times(database, asked) == (10 * 2 + 25, 10 * 0.5 + 25)
    assert untimed_cases(database, asked) == 1
    assert workload_times(database, Request((CASE,))) is None
    assert workload_times(database, Request((waiting,))) is None
