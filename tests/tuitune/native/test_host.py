"""A C program on a host BLAS, and all that may go wrong under it."""

import json
import os
import sys
from functools import partial

import psutil
import pytest

from tuitune.engine.host.resources import usable_cores

ALWAYS = ["--always"]
PRODUCTS = "import sys, numpy\nfor n in map(int, sys.argv[1:]): numpy.ones((n, n)) @ numpy.ones((n, n))"
LOADING_PLUGINS = """
import _ctypes, ctypes, sys
for path in sys.argv[2:]:
    ctypes.CDLL(path.replace("client", "libblas") + ".so")  # so that a plugin finds the last one's place free
for count, path in enumerate(sys.argv[2:], 1):
    (plugin := ctypes.CDLL(path)).main(0, (ctypes.c_char_p * 5)(b"", b"9", *[b"invalid"] * count))
    if sys.argv[1] == "unload":
        _ctypes.dlclose(plugin._handle)
"""


def build_client(run, *flags, bits=32, library_flags=()):
    integer = f"-DINTEGER=int{bits}_t"
    run.compile("stand_in_blas.c", "-shared", "-fPIC", integer, *library_flags, name=f"libblas{bits}.so")
    return run.compile("host_client.c", f"-lblas{bits}", "-ldl", integer, *flags, name=f"client{bits}")


def outcome(ran):
    """The calls served, those passed on by reason, and those that the first process's library got."""
    return ran.facts["served"], ran.facts["reasons"], int(ran.stdout.split()[-1])


def helpers_on(db):
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "tuitune.native.helper" in (process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("TUITUNE_DB") == str(db)
    ]


def test_threads_children_signals_and_descriptors_stay_the_programs_own(run_c):
    steps = "small-stack upward threads signals fork 8 invalid wide overlap 0 descriptors 8"
    ran = run_c(build_client(run_c), *steps.split(), flags=ALWAYS)
    passed_on = {"unsuited": 11, "forked": 1, "invalid": 2, "overlap": 1, "unavailable": 1}
    assert outcome(ran) == (44, passed_on, 15)
    assert ran.stderr.startswith("tuitune: served 44 calls on ") and ran.stderr.count("\n") == 1


@pytest.mark.parametrize("afterwards", ["keep", "unload"])
def test_each_plugin_keeps_its_own_library_and_size_of_integer_under_the_same_names(run, afterwards):
    plugins = [build_client(run, "-shared", "-fPIC", bits=bits) for bits in (32, 64)]
    ran = run(sys.executable, "-c", LOADING_PLUGINS, afterwards, *plugins, flags=ALWAYS)
    assert (ran.facts["served"], ran.facts["reasons"]) == (2, {"invalid": 3})
    assert ran.stdout.split() == ["1", "2"]


def test_when_the_helper_dies_known_calls_are_served_and_new_ones_passed_on(run_c, db):
    process = run_c.start(build_client(run_c), 8, "wait", 8, 9, flags=ALWAYS)
    assert process.stdout.readline() == "waiting\n"
    (helper,) = helpers_on(db)
    helper.kill()
    ran = run_c.finish(process, "\n")
    assert ran.status == 0 and outcome(ran) == (2, {"unavailable": 1}, 1)
    assert "the helper process has ended" in ran.stderr


def test_the_helper_ends_with_a_killed_program(run, db):
    process = run.start(build_client(run), 8, "wait", flags=ALWAYS)
    assert process.stdout.readline() == "waiting\n"
    (helper,) = helpers_on(db)
    psutil.Process(process.pid).children()[0].kill()
    ran = run.finish(process)
    assert ran.status == -9 and ran.facts["served"] == 1
    assert not psutil.wait_procs([helper], 20)[1] or helper.status() == psutil.STATUS_ZOMBIE


def test_an_exit_takes_no_driver_down_under_another_threads_first_call(run_c):
    assert run_c(build_client(run_c), "leave", flags=ALWAYS).stdout == "0\n"


def test_no_drivers_threads_keep_alive_a_program_whose_main_thread_has_ended(run):
    ran = run(build_client(run), "end-main", flags=ALWAYS)
    assert ran.facts["reasons"] == {"unavailable": 1} and "main thread has ended" in ran.stderr


def test_without_a_driver_calls_are_passed_on(run, tmp_path):
    ran = run(build_client(run), 8, 9, flags=ALWAYS, OCL_ICD_VENDORS=tmp_path / "missing.so")
    assert outcome(ran) == (0, {"unavailable": 2}, 2)
    assert "nothing was served" in ran.stderr and "OpenCL" in ran.facts["trouble"]


def test_a_call_without_memory_is_passed_on_and_the_next_is_served(run):
    ran = run(build_client(run), "wide", "starve", "wide", flags=ALWAYS)
    assert outcome(ran) == (2, {"no_memory": 1}, 1)


def test_the_output_is_untouched_when_the_device_fails_while_it_comes_back(run_c, listing):
    driver = listing.details["driver_library"]
    ran = run_c(build_client(run_c), "damage", "wide", 8, flags=ALWAYS, DRIVER=driver)
    assert outcome(ran) == (1, {"unavailable": 1}, 1)


def test_a_cpu_gets_no_host_call_by_default(run, listing):
    if not listing.device.is_cpu:
        pytest.skip("there is a better device")
    ran = run(build_client(run), 8, 330)
    assert outcome(ran) == (0, {"slower": 1, "unavailable": 1}, 2)
    assert "the only device is a CPU" in ran.stderr


def test_a_cpus_driver_builds_nothing_while_the_program_would_take_its_linkers_status(run, listing):
    if not listing.device.is_cpu:
        pytest.skip("there is a better device")
    ran = run(build_client(run), 8, "no-zombies", 9, flags=ALWAYS)
    assert outcome(ran) == (1, {"unavailable": 1}, 1) and "SIGCHLD" in ran.stderr


@pytest.fixture
def run_rated(run, listing, tmp_path):
    """Lets the device be rated for host calls, in a cache that starts empty."""
    caches = {"XDG_CACHE_HOME": tmp_path / "cache", "POCL_CACHE_DIR": os.environ["SHARED_POCL_CACHE"]}
    return partial(run, TUITUNE_DEVICE=listing.id, **caches)


def rewrite_rates(tmp_path, **seconds):
    """Leaves only the first size."""
    for path in tmp_path.glob("cache/tuitune/rates/*"):
        first = json.loads(path.read_text())["timings"][0]
        path.write_text(json.dumps({"timings": [first | seconds]}))


@pytest.mark.slow
def test_rates_are_measured_once_and_decide_where_a_call_goes(run, run_rated, tmp_path):
    client = build_client(run)

    def run_with(host, device):
        """In seconds at the first size. The stand-in takes some hundredths."""
        if host:
            rewrite_rates(tmp_path, host=host, device=device, kernels=device / 2)
        ran = run_rated(client, 8, 330, TUITUNE_LOG=1)
        return ran.facts["served"], "timing dgemm in" in ran.stderr

    assert run_with(None, None)[1]
    assert run_with(host=1e-3, device=1e-4) == (1, False)
    assert run_with(host=1e-3, device=1e-3) == (0, False)
    assert run_with(host=100, device=1e-4)[1], "rates from a busy moment are measured again"


@pytest.mark.slow
def test_a_library_whose_threads_wake_slowly_is_rated_once_they_are_awake(run, run_rated, tmp_path):
    client = build_client(run, library_flags=["-DSLOW_TO_WAKE"])
    ran = run_rated(client, 330)
    (path,) = tmp_path.glob("cache/tuitune/rates/*")
    assert max(one["host"] for one in json.loads(path.read_text())["timings"]) < 0.01, "that is its sleep"
    assert ran.facts["reasons"] == {"slower": 1}


@pytest.fixture
def run_overrated(run_rated, tmp_path):
    """Runs NumPy's products of the given sizes, with rates by which 400 pays, but not by a millisecond."""

    def run_products(sizes, threads=2):
        run_rated(sys.executable, "-c", PRODUCTS, 400, OPENBLAS_NUM_THREADS=threads)
        rewrite_rates(tmp_path, host=1e-9, device=1e-10, kernels=1e-11)
        return run_rated(sys.executable, "-c", PRODUCTS, *sizes, OPENBLAS_NUM_THREADS=threads).facts

    return run_products


@pytest.mark.slow
def test_calls_go_back_to_the_host_when_the_device_does_not_keep_to_its_rates(run_overrated):
    facts = run_overrated([400] * 2000)
    assert facts["served"] >= 3 and facts["reasons"] == {"slower": 2000 - facts["served"]}


@pytest.mark.slow
@pytest.mark.skipif(usable_cores() < 2, reason="OpenBLAS would start no thread")
@pytest.mark.parametrize(("before", "threads", "served"), [(128, 2, 0), (16, 2, 2), (128, 1, 2)])
def test_a_short_call_stays_on_the_host_after_one_that_woke_its_threads(
    run_overrated, before, threads, served
):
    assert run_overrated([before, 400] * 2, threads)["served"] == served
