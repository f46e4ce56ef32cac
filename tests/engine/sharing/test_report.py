import json

from tests.engine.made_up import GPU, KERNELS, case, tuned, variants, write
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.sharing.anonymity import Anonymiser
from tuitune.engine.sharing.report import gather
from tuitune.engine.store.records import Note, Started, Trial

CASE = case()
_, _, SECOND, THIRD, FOURTH = variants(CASE, 5)
FOUND = Inventory((Listing("0:0", GPU, {"opencl_c": "1.2"}),))


def test_each_kind_of_failure_comes_once_with_its_count_log_and_source(db):
    failures = [
        Trial(0, CASE.key, SECOND, "build", None, "error in line 3", "an early log"),
        Trial(0, CASE.key, THIRD, "build", None, "error in line 41", "the compiler's words"),
        Trial(0, CASE.key, FOURTH, "wrong", None, "wrong result", "row 5"),
    ]
    write(db, *tuned(CASE), *failures)
    report = gather(db, FOUND)
    [database] = report["databases"]
    build, wrong = database["failures"]
    assert (build["count"], build["log"], wrong["count"], wrong["log"]) == (
        2,
        "the compiler's words",
        1,
        "row 5",
    )
    given = [(one["options"], report["sources"][one["source"]]) for one in build["programs"]]
    assert given == [(" ".join(options), source) for options, source in KERNELS.sources(CASE, THIRD)]
    assert database["plan"][0].startswith(f"{CASE.key}: done")
    assert report["devices"][0]["driver"] == "1.0" and report["versions"]["pyopencl"]


def test_a_report_names_no_user_host_home_or_variable(db, monkeypatch):
    for name, value in {"HOME": "/data/Some One", "USER": "someone", "TOKEN": "s3cret"}.items():
        monkeypatch.setenv(name, value)
    log = "/data/Some One/.cache/a.cl:3: someone@node7 in /scratch/project9/b.py and /home/colleague"
    started = Started(0, GPU, "node7.lab.example", 1, "boot", ())
    write(db, started, *tuned(CASE), Trial(0, CASE.key, THIRD, "crash", None, log, log), Note(0, log, log))
    (db / "junk.tunedb").write_text("not a database")
    text = json.dumps(gather(db, FOUND))
    assert ".../a.cl:3" in text and "junk.tunedb" in text
    for private in ("Some One", "someone", "node7", "project9", "colleague", "s3cret", str(db.parent)):
        assert private not in text


def test_system_paths_and_arithmetic_are_left_as_they_are():
    text = "/usr/lib/libOpenCL.so: a[i]/b[j] and n / 2 at 3 GFLOP/s"
    assert Anonymiser()(text) == text


def test_a_machine_without_opencl_or_databases_still_gets_a_report(db):
    report = gather(db, Inventory())
    assert "no usable OpenCL device" in report["troubles"][0] and report["databases"] == []
