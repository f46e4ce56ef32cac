"""The installed CLBlast, on PoCL. Its cache has a folder for each kernel and work-group size launched."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.libraries.clblast.pretend import won
from tests.engine.made_up import write
from tests.engine.planted import is_gone
from tests.tuitune.cli.test_tune import running, trials_in
from tuitune.engine.host import children
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.clblast import overrides
from tuitune.engine.libraries.clblast.installed import library_path
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.clblast_bench import OneProcess
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Trial
from tuitune.engine.workers.child_bench import ChildBench
from tuitune.kernels.model.variant import Variant

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("real_clblast")]

SMALL_TILES = (
    "Xgemm GEMMK=0 KREG=1 KWG=16 KWI=2 MDIMA=8 MDIMC=8 MWG=16 NDIMB=16 NDIMC=16 NWG=16 SA=0 SB=0 STRM=0 "
    "STRN=0 VWM=1 VWN=1"
)
SMALL_DIRECT = "XgemmDirect KWID=2 MDIMAD=16 MDIMCD=16 NDIMBD=16 NDIMCD=8 PADA=0 PADB=1 VWMD=1 VWND=1 WGD=16"


@pytest.fixture
def launched(tmp_path, monkeypatch):
    cache = tmp_path / "pocl"
    monkeypatch.setenv("POCL_CACHE_DIR", str(cache))

    def launched():
        return {
            f"{path.parent.name} {'x'.join(path.name.split('-')[:2])}"
            for path in cache.glob("*/*/Xge*/[1-9]*")
        }

    return launched


def cases_for(device, routine, size):
    selection = Selection(BlasScope((routine,), ("s",), sizes=((size,),)), library="clblast")
    return {case.row: case for case in selection.request(device).cases}


def test_the_kernel_that_is_timed_is_the_one_being_tuned_and_stock_stays_stock(pocl, launched, tmp_path):
    gemm, fast = cases_for(pocl.device, "gemm", 24), cases_for(pocl.device, "gemv", 64)
    generic = cases_for(pocl.device, "gemv", 65)["Xgemv"]
    bench = ChildBench(CLBlast.bench, pocl, tmp_path)

    def new_launches(case, variant):
        before = launched()
        assert bench.time(case, variant) > 0
        return launched() - before

    try:
        assert new_launches(gemm["Xgemm"], SMALL_TILES) == {"Xgemm 8x16"}
        assert new_launches(gemm["XgemmDirect"], SMALL_DIRECT) == {"XgemmDirectNT 16x8", "XgemmDirectTN 16x8"}
        assert new_launches(fast["XgemvFast"], "XgemvFast VW2=1 WGS2=32 WPT2=1") == {"XgemvFast 32x1"}
        rotated = "XgemvFastRot VW3=2 WGS3=16 WPT3=4"
        assert new_launches(fast["XgemvFastRot"], rotated) == {"XgemvFastRot 16x1"}
        assert new_launches(generic, "Xgemv WGS1=256 WPT1=1") == {"Xgemv 256x1"}
        [stock] = new_launches(generic, "stock")
        assert stock.startswith("Xgemv ")
    finally:
        bench.close()


def test_a_run_that_is_killed_goes_on_with_nothing_lost(runs):
    words = "tune --library clblast --syrk --float --size 96 --variants 2 --json --device"
    command = [sys.executable, "-m", "tuitune", *words.split(), runs.listing.id]
    with running(command) as first:
        lines, engine = [], runs.engine
        while not trials_in(lines):
            lines.append(first.stdout.readline())
        workers = engine.children(recursive=True)
        runs.kill_engine()
        lines += first.stdout.readlines()
        assert first.wait(180) == 3
    with running(command) as second:
        lines += second.stdout.readlines()
        assert second.wait(180) == 0
    database = Database(runs.path)
    stored = [record for record in database.catch_up() if isinstance(record, Trial)]
    assert [seconds for _, seconds in trials_in(lines)] == [trial.seconds for trial in stored]
    assert [trial.outcome for trial in stored] == ["ok"] * 2 and stored[0].variant == "stock"
    assert all(map(is_gone, workers))
    state = database.cases["CLBlast sXgemm"]
    assert not state.banned and state.winner.gain >= 1 and "wrong too" not in "".join(lines)


def test_admission_catches_parameters_that_are_right_for_gemm_alone(pocl, tmp_path, monkeypatch):
    case = cases_for(pocl.device, "gemm", 4096)["Xgemm"]
    if ".so.1.5." not in library_path().resolve().name:
        pytest.skip("this fault is known of CLBlast 1.5")
    checks = CLBlast(pocl.device).admission_checks(case)
    assert list(checks) == ["gemm", "trmm", "trsm", "syrk", "syr2k"]
    in_registers = Variant.parse(SMALL_TILES).parameters | {"GEMMK": 1, "KWG": 1, "KWI": 1}
    monkeypatch.setattr(overrides, "for_trial", lambda *_: {"Xgemm": in_registers})
    with pytest.raises(Failure, match="wrong result at 131x45"):
        OneProcess(pocl, tmp_path).check(checks["syrk"], SMALL_TILES)


@pytest.fixture
def tuned(pocl, db):
    """Winners under which a product of 24 cubed is direct, and one of 67 cubed is not."""
    tunable, cases = CLBlast(pocl.device), cases_for(pocl.device, "gemm", 24)
    switch = cases["GemmRoutine"]._replace(given=(SMALL_TILES, SMALL_DIRECT))
    records = won(cases["Xgemm"], SMALL_TILES, tunable) + won(cases["XgemmDirect"], SMALL_DIRECT, tunable)
    return write(
        db, *records, *won(switch, "GemmRoutine XGEMM_MIN_INDIRECT_SIZE=34", tunable), device=pocl.device
    )


def test_a_c_program_gets_right_results_with_the_headers_overrides_in_force(
    tuned, pocl, tuitune, launched, tmp_path
):
    if not (shutil.which("cc") and Path("/usr/include/clblast_c.h").exists()) or pocl.is_bundled_pocl:
        pytest.skip("it takes a C compiler, libclblast-dev and the system's PoCL")
    assert tuitune("export", "--library", "clblast", tmp_path / "tuned.h").returncode == 0
    flags = [
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        f"-I{tmp_path}",
        Path(__file__).with_name("program.c"),
    ]
    subprocess.run(
        ["cc", "-std=c99", *flags, "-lclblast", "-lOpenCL", "-o", tmp_path / "program"], check=True
    )
    if shutil.which("c++"):
        subprocess.run(["c++", "-x", "c++", "-fsyntax-only", *flags], check=True)
    output = subprocess.check_output([tmp_path / "program"], text=True)
    assert output == "24: 0 wrong\n67: 0 wrong\n"
    assert launched() == {"Xgemm 8x16", "XgemmDirectTN 16x8"}


PYTHON_PROGRAM = """
import numpy as np, pyclblast, pyopencl as cl, pyopencl.array
from tuitune import clblast
from tuitune.library.host_calls import default_queue

queue = default_queue("cpu")
print(clblast.apply(queue.device, "nowhere"), clblast.apply(queue.device))
host = np.arange(67 * 67, dtype=np.float32).reshape(67, 67) % 7
a, c = cl.array.to_device(queue, host), cl.array.zeros(queue, (67, 67), np.float32)
pyclblast.gemm(queue, 67, 67, 67, a, a, c, a_ld=67, b_ld=67, c_ld=67)
assert (c.get() == host @ host).all()
"""


def test_one_call_puts_the_overrides_in_force_for_pyclblast(tuned, launched):
    pytest.importorskip("pyclblast")
    output = subprocess.check_output(
        [sys.executable, "-c", PYTHON_PROGRAM], env=children.environment(), text=True
    )
    assert output == "[] ['sXgemm', 'sXgemmDirect', 'sGemmRoutine']\n"
    assert launched() == {"Xgemm 8x16"}
