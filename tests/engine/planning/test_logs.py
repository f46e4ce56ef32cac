"""Other libraries' logs as shapes files."""

import pytest

from tests.engine.made_up import GPU
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.planning.shapes import logs, reading
from tuitune.engine.planning.shapes.reading import read_shapes


def mkl(*calls):
    return "".join(
        f"MKL_VERBOSE {call},0x7ffe12,0x55a5c0,9) 4.10us CNR:OFF Dyn:1 FastMM:1\n" for call in calls
    )


def bench(*commands):
    return "".join(f"./rocblas-bench -f {command} --alpha 1 --lda 9\n" for command in commands)


@pytest.fixture
def read(tmp_path):
    """Gives the calls, and the notes after the first, which names the format."""

    def read(content, **flags):
        (path := tmp_path / "calls.log").write_bytes(content if type(content) is bytes else content.encode())
        workload = read_shapes(path, **flags)
        return {str(calls.problem): calls.times for calls in workload.calls}, list(workload.notes[1:])

    return read


# What oneMKL 2026 logs for each of these row-major CBLAS calls, and the same as a command.
ROW_MAJOR = {
    "dgemm TN 5x6x7": ("DGEMM(N,T,6,5,7", "gemm --transposeA N --transposeB T -m 6 -n 5 -k 7"),
    "dgemv N 5x6": ("DGEMV(T,6,5", "gemv --transposeA T -m 6 -n 5"),
    "dsymv L 5": ("DSYMV(U,5", "symv --uplo U -n 5"),
    "dtrsm LLT 5x6": ("DTRSM(R,U,T,N,6,5", "trsm --side R --uplo U --transposeA T --diag N -m 6 -n 5"),
    "dtrmm RLN 5x6": ("DTRMM(L,U,N,U,6,5", "trmm --diag U -m 6 -n 5 -k 99"),
    "dsyrk LN 5x7": ("DSYRK(U,T,5,7", "syrk --uplo U --transposeA T -n 5 -k 7"),
    "dsymm RL 5x6": ("DSYMM(L,U,6,5", "symm --side L --uplo U -m 6 -n 5"),
    "zhemm LL 5x6": ("ZHEMM(R,U,6,5", "hemm --side R --uplo U -m 6 -n 5"),
    "zhemv L 5": ("ZHEMV(U,5", "hemv --uplo U -n 5"),
    "zherk LT 5x7": ("ZHERK(U,N,5,7", "herk --uplo U --transposeA N -n 5 -k 7"),
    "zher2k UN 5x7": ("ZHER2K(L,C,5,7", "her2k --uplo L --transposeA C -n 5 -k 7"),
    "hgemm NT 5x6x7": ("HGEMM(T,N,6,5,7", "gemm --transposeA T --transposeB N -m 6 -n 5 -k 7"),
    "dsyr2k UT 5x7": ("DSYR2K(L,N,5,7", "syr2k --uplo=L --sizen=5 --sizek=7"),
}


@pytest.mark.parametrize("call", ROW_MAJOR)
def test_a_column_major_call_is_read_as_the_row_major_one_on_the_same_memory(read, call):
    line, command = ROW_MAJOR[call]
    trace = "rocblas_{},{},1,0x7f20,9\n".format(line.split("(")[0].lower(), line.split("(")[1])
    assert read(mkl(line)) == read(bench(f"{command} -r {call[0]}")) == read(trace) == ({call: 1}, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_mkls_calls_are_counted_amid_other_output_and_the_rest_is_accounted_for(read, encoding, newline):
    text = (
        "MKL_VERBOSE oneMKL 2026 Update 2 Product build for Intel(R) 64 architecture\nGröße: 5\n"
        + mkl("ZGEMM(C,n,5,6,7", "ZGEMM_64(T,N,5,6,7", "DDOT(5", "DDOT(6", "DPOTRF(L,5", "GEMM_S8U8S32(N,N,5")
        + mkl("STRSM_BATCH_STRIDED(L,U,N,N,5,6", "SGEMM(N,N,0,6,7")
        + f"[1,0]<stdout>:{mkl('ZGEMM(T,N,5,6,7')}   1000 {mkl('SGEMV(N,3,4')}"
        + "MKL_VERBOSE oneapi::mkl::blas::row_major::gemm[float]"
        + "(0x7f,NonTranspose,Transpose,2,3,4,1,0x7f) GPU0\n"
        + "MKL_VERBOSE SGEMM(N,N,5,6,10"
    )
    assert read(text.replace("\n", newline).encode(encoding)) == (
        {"zgemm NT 6x5x7": 3, "sgemv T 4x3": 1000, "sgemm NT 2x3x4": 1},
        [
            "skipped calls: 3 of other routines (ddot, dpotrf), 1 in other precisions (gemm_s8u8s32), "
            "1 batched in other ways, 1 with a size of 0, 1 unreadable (the first on line 14)"
        ],
    )


def test_rocblas_bench_commands(read):
    types = "--a_type {0} --b_type {0} --c_type {1} --d_type {1} --compute_type {1}".format
    gemm = "--transposeA T -m 5 -n 6 -k 7"
    text = (
        bench(f"gemm {gemm}", f"gemm -r s \\\n  {gemm}", f"gemm_ex {gemm} {types('f32_r', 'f32_r')}")
        + bench(f"gemm_ex {gemm} {types('f16_r', 'f32_r')}", f"gemm_ex {gemm} {types('f32_r', 'f64_r')}")
        + bench(f"gemm_strided_batched {gemm} --batch_count 4", "axpy -r f32_r -n 5", "gemm -m $M")
        + f"# {bench('symv -n 1')}     12 {bench(f'gemm -r f64_c {gemm}')}"
    )
    assert read(text) == (
        {"sgemm NT 6x5x7": 3, "zgemm NT 6x5x7": 12, "sgemm NT 6x5x7 batch 4": 1},
        [
            "skipped calls: 1 of other routines (axpy), 2 in other precisions (mixed), "
            "1 unreadable (the first on line 9)"
        ],
    )


@pytest.mark.parametrize(
    "line",
    [
        "MKL_VERBOSE HGEMM_BATCH_STRIDED(T,N,6,5,7,0x7f,0x55,7,42,0x55,7,35,0x7f,0x55,6,30,9) 2.25ms",
        "MKL_VERBOSE HGEMM_BATCH(T,N,6,5,7,0x55,0x7f,7,0x7f,7,0x55,0x7f,6,1,9) 10.59us",
        "rocblas_hgemm_strided_batched,T,N,6,5,7,1,0x7f,7,42,0x7f,7,35,0,0x7f,6,30,9,atomics_allowed",
        "rocblas_gemm_strided_batched_ex,T,N,6,5,7,1,0x7f,f16_r,7,42,0x7f,f16_r,7,35,0,0x7f,f16_r,6,30,"
        "0x7f,f16_r,6,30,9,f32_r,0,0,0,atomics_allowed",
        "rocblas-bench -f gemm_batched_ex --transposeA T -m 6 -n 5 -k 7 --a_type f16_r --c_type f16_r "
        "--batch_count 9 --compute_type f32_r",
        """- { rocblas_function: "rocblas_hgemm_batched", transA: 'T', M: 6, N: 5, K: 7, batch_count: 9 }""",
        "GemmStridedBatchedTunableOp_Half_TN,tn_6_5_7_B_9_ld_7_7_6,Default,0.1",
    ],
)
def test_a_stack_of_half_products_is_read_from_every_log(read, line):
    assert read(line) == ({"hgemm NT 5x6x7 batch 9": 1}, [])


def test_a_batch_whose_count_is_not_logged_is_skipped(read):
    groups = "MKL_VERBOSE SGEMM_BATCH(T,N,6,5,7,0x55,0x7f,7,0x7f,7,0x55,0x7f,6,2,9) 10.59us\n"
    cut_short = "MKL_VERBOSE SGEMM_BATCH_STRIDED(T,N,6,5,7,0x7f,0x55,7,42"
    assert read(mkl("SSYMV(U,8") + groups + cut_short)[1] == ["skipped calls: 2 batched in other ways"]


def test_a_call_that_rocblas_logs_in_three_formats_counts_once(read):
    trace = "rocblas_gemm_ex,N,T,5,6,7,1,0x7f,f64_r,5,0x7f,f64_r,6,0,0x7f,f64_r,5\nrocblas_sdot,5,0x7f,1\n"
    commands = bench("gemm_ex --transposeB T -m 5 -n 6 -k 7 --a_type f64_r", "dot -n 5")
    profile = """- { rocblas_function: "rocblas_dgemm", transB: 'T', M: 5, N: 6, K: 7, call_count: 2 }\n"""
    trace = f"rocblas_create_handle,atomics_allowed\n{trace * 2}"
    for text in (trace, commands * 2, trace + commands * 2 + profile):
        calls, [note] = read(text)
        assert calls == {"dgemm TN 6x5x7": 2} and "2 of other routines" in note
    assert read(profile) == ({"dgemm TN 6x5x7": 2}, [])


GEMM_CSV = "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\nT,N,5,6,7,1,7,0,7,5, 66.4, 2.5\n"
TRSM_CSV = "side,uplo,transA,diag,M,N,alpha,lda,ldb,rocblas-Gflops,us\nL,U,N,N,5,6,1,5,5, 1.5, 2\n"
BANNER = "Query device success: there are 1 devices\nwith 68.7 GB memory, max. SCLK 1700 MHz\n"


def test_rocblas_benchs_csv_takes_what_it_lacks_from_its_command_or_from_flags_and_says_so(read):
    calls, [note] = read((BANNER + GEMM_CSV) * 2)
    assert calls == {"sgemm NT 6x5x7": 2} and "read as float, the default of rocblas-bench" in note
    assert read(GEMM_CSV.replace(",", ";"), precisions=["z"])[0] == {"zgemm NT 6x5x7": 1}
    assert read(bench("trsm -r d -m 5 -n 6") + BANNER + TRSM_CSV) == ({"dtrsm RLN 6x5": 1}, [])
    assert read("rocblas-bench --yaml runs.yaml\n" + GEMM_CSV, precisions=["d"])[0] == {"dgemm NT 6x5x7": 1}
    assert read(TRSM_CSV, routines=["trmm"])[0] == {"strmm RLN 6x5": 1}
    rank_update = "uplo,transA,N,K,alpha,lda,beta,ldc,rocblas-Gflops\nU,N,5,7,1,5,0,5,1.5"
    assert read(rank_update, precisions=["c"])[0] == {"csyrk LT 5x7": 1}
    assert read(rank_update, routines=["herk"], precisions=["c"])[0] == {"cherk LT 5x7": 1}
    with pytest.raises(TuituneError, match=r"1 of an unnamed routine \(choose --trmm or --trsm"):
        read(TRSM_CSV)


def test_rocblas_benchs_csv_with_functions_and_types(read):
    text = "function,a_type,transA,transB,M,N,K,batch_count,rocblas-Gflops\n" + "".join(
        f"{start},T,N,5,6,7,{batch}, 1.5\n"
        for start, batch in [("gemm_ex,f64_r", 1), ("gemm_ex,bf16_r", 1), ("gemm_batched,f32_r", 8)]
    )
    assert read(text + "gemm,f32_r,N,N,5,6,1") == (
        {"dgemm NT 6x5x7": 1, "bgemm NT 6x5x7": 1, "sgemm NT 6x5x7 batch 8": 1},
        ["skipped calls: 1 unreadable (the first on line 5)"],
    )


def test_tunable_ops_csv(read):
    text = """Validator,PT_VERSION,2.6.0
Validator,GCN_ARCH_NAME,gfx942:sramecc+:xnack-
GemmTunableOp_float_TN,tn_200_100_20,Gemm_Rocblas_123,0.006
GemmAndBiasTunableOp_float_TN,tn_200_100_20_ld_20_20_200
GemmTunableOp_c10::complex<double>_NN,nn_5_6_7_ld_5_7_5,Default,0.1
GemmTunableOp_Half_NN,nn_5_6_7,Default,0.1
GemmStridedBatchedTunableOp_float_NN,nn_5_6_7_B_96_ld_5_7_5,Default,0.1
"""
    assert read(text) == (
        {"sgemm NT 100x200x20": 2, "zgemm NN 6x5x7": 1, "hgemm NN 6x5x7": 1, "sgemm NN 6x5x7 batch 96": 1},
        [],
    )


def test_a_garbled_row_is_never_dropped_in_silence(read):
    for text in (GEMM_CSV + "?,N,5,6,7,1,7,0,7,5,1,2", "GemmTunableOp_float_NN,nn_1_2_3\n?,nn_4_5_6,Default"):
        assert "1 unreadable" in read(text)[1][-1]


def test_colours_and_a_column_of_numbers_make_no_difference(read):
    assert read("\x1b[31mMKL_VERBOSE\x1b[m SSYMV(U,8,0x7f)") == ({"ssymv L 8": 1}, [])
    assert read("7,GemmTunableOp_float_NN,nn_1_2_3") == ({"sgemm NN 2x1x3": 1}, [])


def test_a_table_that_mentions_a_log_is_a_table(read):
    text = f"# {mkl('DGEMV(N,3,4')}routine,m,n,rocblas-Gflops,note\nsgemv,3,4,1.5,{bench('symv -n 2')}"
    assert read(text) == ({"sgemv N 3x4": 1}, [])


def test_a_log_may_be_longer_than_a_table_and_keeps_its_most_costly_calls(read, monkeypatch):
    monkeypatch.setattr(reading, "_START_BYTES", 1000)
    monkeypatch.setattr(reading, "_CHUNK_BYTES", 333)
    monkeypatch.setattr(logs, "MOST_ROWS", 2)
    assert read(mkl("SSYMV(U,30", "SSYMV(U,10", "SSYMV(U,20").replace("\n", "\r\n") * 4000) == (
        {"ssymv L 30": 4000, "ssymv L 20": 4000},
        ["skipped all but the 2 most costly of its 3 different calls"],
    )


def test_a_log_beyond_the_limits_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MOST_DISTINCT", 2)
    with pytest.raises(TuituneError, match="line 3: the limit is 2 different calls"):
        read(mkl("SSYMV(U,1", "SSYMV(U,2", "SSYMV(U,3"))
    monkeypatch.setattr(reading, "_START_BYTES", 100)
    with (tmp_path / "calls.log").open("a") as file:
        file.truncate(2**32 + 1)
    with pytest.raises(TuituneError, match="over the limit of 4 GiB"):
        read_shapes(tmp_path / "calls.log")


def test_a_logs_call_that_is_too_large_for_the_device_is_skipped_and_named(read, tmp_path):
    read(mkl("SSYMV(U,99999", "SSYMV(U,8"))
    scope = BlasScope(workload=read_shapes(tmp_path / "calls.log"))
    assert [case.key for case in scope.cases(GPU, 1)] == ["ssymv L 8"]
    assert scope.notes(GPU)[-1] == "skipped calls too large for Tahiti: 1, such as ssymv L 99999"
