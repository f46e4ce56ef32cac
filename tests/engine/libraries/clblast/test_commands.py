"""Export and status, from made-up results."""

import json
import re

import pytest

from tests.engine.libraries.clblast.pretend import all_won
from tests.engine.made_up import GPU, OTHER_GPU, case, tuned, write
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.clblast.tunable import CLBlast
from tuitune.engine.store.records import Disqualified, Trial

pytestmark = pytest.mark.usefixtures("some_build")


def test_a_folder_gets_the_json_of_its_tuners_with_a_word_on_the_times(db, tuitune, tmp_path):
    state = all_won(db, H100, "c").cases["CLBlast cXgemm"]
    _, _, slower, passed_over, *_ = CLBlast(H100).first_variants(state.case)
    times = {slower: 0.004, passed_over: 0.0001}
    write(db, *(Trial(4.0, state.case.key, one, "ok", time) for one, time in times.items()), device=H100)
    result = tuitune("export", "--library", "clblast", tmp_path / "out")
    assert result.returncode == 0 and "whole routine calls" in result.stdout
    families = "gemm_routine xgemm_1 xgemm_direct_1 xgemv xgemv_fast xgemv_fast_rot"
    names = {f"clblast_{family}_3232.json" for family in families.split()} | {"tuitune-times.txt"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names

    text = (tmp_path / "out/clblast_xgemm_1_3232.json").read_text()
    document = json.loads(text)
    best, second = document.pop("results")
    assert re.match(r'\{\n  "kernel_family": "xgemm_1",\n(.*\n)*  "best_parameters": "GEMMK=0 KREG=1 ', text)
    assert document["best_parameters"] == " ".join(f"{k}={v}" for k, v in sorted(best["parameters"].items()))
    assert 0 < best["time"] < second["time"] and best["parameters"].keys() == second["parameters"].keys()
    assert best["parameters"]["PRECISION"] == 3232 and len(best["parameters"]) == 17
    expected = {"arg_m": "4096", "arg_beta": "2.00+0.50i", "clblast_device_architecture": "SM9.0"}
    assert document.items() >= expected.items() and all(type(value) is str for value in document.values())


def test_an_export_warns_of_stale_results_an_unfinished_switch_and_files_left_over(
    db, some_build, tuitune, tmp_path
):
    winner, folder = all_won(db, GPU).cases["CLBlast sXgemm"].winner, tmp_path / "clblast-1.5"
    assert tuitune("export", "--library", "clblast", folder).stderr == ""
    write(db, Disqualified(5.0, winner.case.key, winner.variant, "wrong"))
    some_build.write_bytes(b"CLBlastOverrideParameters, upgraded")
    stale, switch, left = tuitune("export", "--library", "clblast", folder).stderr.splitlines()
    assert "another build" in stale and "sGemmRoutine is not tuned to the end" in switch
    assert "also holds clblast_gemm_routine_32.json, clblast_xgemm_1_32.json;" in left


def test_no_text_of_a_database_becomes_code_in_the_header(db, tuitune, tmp_path):
    all_won(db, GPU._replace(name='a"}; evil(); \\ ??/ é', driver="*/ evil(); /*"))
    assert tuitune("export", "--library", "clblast", tmp_path / "tuned.h").returncode == 0
    text = (tmp_path / "tuned.h").read_text(encoding="ascii")
    assert r'"a\042}; evil ; \134 \077\077 \303\251"' in text
    assert "evil" not in re.sub(r'(?s)/\*.*?\*/|"[^"]*"', "", text)


def test_a_header_holds_several_devices_and_a_folder_one(db, tuitune, tmp_path):
    all_won(db, GPU), all_won(db, OTHER_GPU)
    assert "6 kernels for Cayman" in tuitune("export", "--library", "clblast", tmp_path / "both.h").stdout
    assert (tmp_path / "both.h").read_text().count('"Xgemm", 32, 16') == 2
    refused = tuitune("export", "--library", "clblast", tmp_path / "out")
    assert refused.returncode == 2 and "choose with --device" in refused.stderr
    assert tuitune("export", "--library", "clblast", "--device", "cayman", tmp_path / "out").returncode == 0


def test_an_export_that_cannot_be_made_says_what_to_do(db, tuitune, tmp_path):
    write(db, *tuned(case()))
    assert "tune --library clblast" in tuitune("export", "--library", "clblast", tmp_path / "a.h").stderr
    assert "neither a header nor" in tuitune("export", "--library", "clblast", tmp_path / "a.json").stderr
    all_won(tmp_path / "other", GPU)
    assert (
        "add --library clblast" in tuitune("export", "--db", tmp_path / "other", tmp_path / "a.json").stderr
    )
    assert not list(tmp_path.glob("a.*"))


def test_import_says_what_it_leaves_out(tuitune, tmp_path):
    result = tuitune("import", all_won(tmp_path / "other", GPU).path)
    assert "has 6 cases of another library, which import leaves out" in result.stderr


def test_status_shows_kernels_beside_routines_even_where_clblast_is_missing(db, tuitune):
    write(db, *tuned(case()))
    all_won(db, GPU)
    missing = {"TUITUNE_CLBLAST": "/nowhere/libclblast.so.1", "COLUMNS": "200"}
    text = tuitune("status", env=missing).stdout
    assert re.search(r"\ngemm +✓ done", text) and re.search(r"\nXgemvFastRot +✓ done", text)
    assert "Xgemm: gemm trmm trsm syrk syr2k" in text
    [facts] = json.loads(tuitune("status", "--json", env=missing).stdout)["databases"]
    assert facts["routines"]["Xgemv"]["serves"] == ["gemv", "symv"] and facts["complete"]
    refused = tuitune("tune", "--library", "clblast", env=missing)
    assert refused.returncode == 1 and "TUITUNE_CLBLAST names /nowhere" in refused.stderr
