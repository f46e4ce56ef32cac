"""Which cases a selection comes to, and which variants they may try."""

import math

import pytest

from tests.engine.made_up import GPU
from tests.kernels.known_devices import DEVICES, H100
from tuitune.cli.arguments import parse
from tuitune.cli.selection import selection_of
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.libraries.blas.cases import MixedCall, details_of, problems_of
from tuitune.engine.libraries.clblast import overrides
from tuitune.engine.libraries.clblast.mixes import switch_sizes
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.kernels.clblast import SERVES
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem

pytestmark = pytest.mark.usefixtures("some_build")


def cases(words, device=H100):
    return selection_of(parse(["tune", "--library", "clblast", *words.split()])).request(device).cases


def mixes(words):
    return {case.row: [str(problem) for problem in problems_of(case)] for case in cases(words)}


def test_the_whole_library_is_six_kernels_in_four_precisions():
    assert [(case.column, case.row) for case in cases("--fast")] == [
        (letter, kernel) for letter in "sdcz" for kernel in SERVES
    ]
    assert mixes("--float")["Xgemm"] == [f"sgemm NN {n}x{n}x{n}" for n in (4096, 2048, 1024)]
    assert not any("symv" in name for name in mixes("--complex")["Xgemv"])


def test_each_named_shape_goes_to_the_kernels_that_could_run_it():
    found = mixes("--float --gemm --gemv --size 4096 --size 100")
    switch = found.pop("GemmRoutine")
    assert found == {
        "Xgemm": ["sgemm NN 4096x4096x4096"],
        "XgemmDirect": ["sgemm NN 100x100x100"],
        "Xgemv": ["sgemv N 100x100", "sgemv T 100x100"],
        "XgemvFast": ["sgemv T 4096x4096"],
        "XgemvFastRot": ["sgemv N 4096x4096"],
    }
    assert switch[0] == "sgemm NN 100x100x100" and len(switch) == 8
    assert mixes("--double --gemm --form TN --size 4096") == {"Xgemm": ["dgemm TN 4096x4096x4096"]}
    assert mixes("--float --syrk --size 64") == {"Xgemm": ["ssyrk LN 64x64"]}


def test_a_workload_keeps_its_counts_and_its_costliest_calls(tmp_path):
    rows = [f"gemm,s,NT,{2048 + i},2048,2048,{i + 1}" for i in range(20)]
    (tmp_path / "calls.csv").write_text("\n".join(["routine,precision,form,m,n,k,calls", *rows]))
    [case] = cases(f"--shapes {tmp_path}/calls.csv")
    assert [share.calls for share in details_of(case).mix] == list(range(20, 8, -1))


def test_the_switch_can_part_its_calls_in_every_way():
    [*_, switch] = cases("--float --gemm --size 100x200x400")
    terms = [math.prod(problem.shape) for problem in problems_of(switch)]
    direct = [sum(one < size**3 for one in terms) for size in switch_sizes(switch, H100)]
    assert direct == list(range(len(terms) + 1))


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        ("--store-kernels", UsageError, "--store-kernels is not for CLBlast"),
        ("--shard 0/2", UsageError, "--shard is not for CLBlast"),
        ("--symv --complex", TuituneError, "no complex SYMV"),
        ("--gemm --hemm", UsageError, "--hemm is not for CLBlast, which is tuned for single calls of gemv"),
        ("--float --half", UsageError, "--half is not for CLBlast"),
        ("--batch 1 --batch 8", UsageError, "--batch is not for CLBlast"),
    ],
)
def test_what_clblast_cannot_do_is_refused(words, error, message):
    with pytest.raises(error, match=message):
        cases(words)


def test_a_workloads_calls_that_clblast_is_not_tuned_for_are_skipped_and_counted(tmp_path):
    (path := tmp_path / "shapes.csv").write_text(
        "routine,m,n,k,calls,batch\nsgemm,8,8,8,1\nhgemm,8,8,8,20\nsgemm,8,8,8,300,2\ncsymv,,8,,4000"
    )
    assert {case.column for case in cases(f"--shapes {path}")} == {"s"}
    assert CLBlast(H100).notes(selection_of(parse(["tune", "--shapes", str(path)])).scope) == [
        "skipped calls that CLBlast is not tuned for: 4,320, such as csymv L 8"
    ]


def test_results_say_which_build_they_are_for(some_build, tmp_path, monkeypatch):
    case, tunable = cases("--float")[0], CLBlast(H100)
    stamps = [tunable.stamp(case)]
    for name, content in (
        ("copy.so", some_build.read_bytes()),
        ("other.so", b"CLBlastOverrideParameters, of another build"),
    ):
        (tmp_path / name).write_bytes(content)
        monkeypatch.setenv("TUITUNE_CLBLAST", str(tmp_path / name))
        stamps.append(tunable.stamp(case))
    assert stamps[0] == stamps[1] != stamps[2]
    (tmp_path / "other.so").write_bytes(b"CLBlastOverrideParameters, upgraded in place")
    assert tunable.stamp(case) not in stamps
    (tmp_path / "other.so").write_bytes(b"some other library")
    assert "is not CLBlast" in tunable.why_missing()


def test_sizes_given_one_after_another_come_to_the_same_mixes_as_given_together():
    tunable, together = CLBlast(H100), mixes("--float --gemm --size 1500 --size 64")
    for earlier, later in zip(
        cases("--float --gemm --size 1500"), cases("--float --gemm --size 64"), strict=True
    ):
        assert set(map(str, problems_of(tunable.joined(earlier, later)))) == set(together[earlier.row])


@pytest.mark.parametrize("words", ["--float", "--float --trsm", "--float --size 512"])
def test_asking_again_changes_no_case_not_even_one_that_has_shrunk(words):
    tunable = CLBlast(H100)
    for case in cases(words):
        shrunk = tunable.shrunk(case, 2)
        assert tunable.joined(case, case) == case and tunable.joined(shrunk, case) == shrunk


def test_a_named_size_neither_shrinks_nor_keeps_the_default_ones_from_shrinking():
    tunable = CLBlast(H100)
    both = tunable.joined(cases("--float --gemm")[0], cases("--float --gemm --size 3000")[0])
    assert not both.named and [one.shape[0] for one in problems_of(tunable.shrunk(both, 2))] == [
        2048,
        1024,
        512,
        3000,
    ]


def breaks_a_rule_of_clblast(kernel, p, device, size):
    """Written from its tuners' constraints, apart from the families."""
    if kernel == "Xgemm":
        group, local = p["MDIMC"] * p["NDIMC"], p["KWG"] * (p["SA"] * p["MWG"] + p["SB"] * p["NWG"])
        pairs = [(p[f"{x}DIM{y}"] * p[f"VW{x}"], p[f"{x}WG"]) for x, y in ("MC", "MA", "NC", "NB")]
        pairs += [(part, p["KWG"]) for part in (p["KWI"], group // p["MDIMA"], group // p["NDIMB"])]
    elif kernel == "XgemmDirect":
        group, local = p["MDIMCD"] * p["NDIMCD"], p["WGD"] * (2 * p["WGD"] + p["PADA"] + p["PADB"])
        parts = [p[f"{x}DIM{y}D"] * p[f"VW{x}D"] for x, y in ("MC", "MA", "NC", "NB")]
        pairs = [(part, p["WGD"]) for part in (*parts, p["KWID"], group // p["MDIMAD"], group // p["NDIMBD"])]
    elif kernel == "XgemvFastRot":
        group, local = p["WGS3"], p["WGS3"] * p["WPT3"]
        pairs = [(p["VW3"], p["WPT3"]), (p["WPT3"], p["WGS3"])]
    else:
        group, local, pairs = p.get("WGS1") or p.get("WGS2") or 1, 0, []
    return any(b % a for a, b in pairs) or group > device.max_work_group or local * size > device.local_memory


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_every_variant_keeps_to_the_rules_of_clblast_and_of_the_device(device):
    tunable = CLBlast(device)
    for case in cases("--float --double-complex", device):
        assert not tunable.why_unsupported(case)
        drawn = [space.variant(point) for space in tunable.spaces(case) for point in space.sample[:40]]
        for variant in [*tunable.first_variants(case)[1:], *drawn]:
            for kernel, parameters in overrides.for_trial(case, variant, device).items():
                size = PRECISIONS[case.column].bytes
                assert not breaks_a_rule_of_clblast(kernel, parameters, device, size), variant


def test_a_fast_gemv_variant_that_would_fall_back_in_silence_is_not_in_the_space():
    [case] = cases("--float --gemv --form N --size 96x32")
    [space] = CLBlast(H100).spaces(case)
    tried = [overrides.for_trial(case, space.variant(point), H100)["XgemvFastRot"] for point in space.sample]
    assert {(one["WGS3"], one["WPT3"]) for one in tried} == {(16, 1), (16, 2), (32, 1)}


def test_nothing_from_a_file_reaches_the_library_unchecked():
    tunable, (indirect, _, switch) = CLBlast(GPU), cases("--float --gemm", GPU)
    good = tunable.first_variants(indirect)[1]
    assert tunable.accepts(indirect, good)
    for variant in (good.replace("VWM=4", "VWM=0"), "Xgemv WGS1=64 WPT1=1", "Xgemm MWG=x", ""):
        assert not tunable.accepts(indirect, variant)
    assert not tunable.accepts(switch._replace(given=("Xgemm MWG=3", "")), tunable.first_variants(switch)[1])
    for size, is_valid in (("=777", True), ("=9999999", False), ("=1 MWG=1", False)):
        assert tunable.accepts(switch, f"GemmRoutine XGEMM_MIN_INDIRECT_SIZE{size}") == is_valid
    absurd = MixedCall(Problem("gemm", "s", "NN", (1, 1)))
    odd = [details_of(indirect)._replace(**one) for one in ({"mix": ()}, {"mix": (absurd,)}, {"divisor": 0})]
    for change in (
        *({"details": one.packed} for one in odd),
        {"details": b"?"},
        {"row": "Xgemv"},
        {"column": "q"},
    ):
        assert not tunable.knows(indirect._replace(**change))
