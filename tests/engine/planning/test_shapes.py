import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.planning.shapes.reading import read_shapes
from tuitune.engine.planning.shapes.tally import MOST_ROWS

HEADER = "routine,precision,m,n,k,form,calls\n"
PLAIN = HEADER + "gemv,d,512,2048,,T,3\ngemm,s,4096,1024,256,NN,12000\nsyrk,z,,128,64,LN,1\n"
CALLS = [("sgemm NN 4096x1024x256", 12000), ("dgemv T 512x2048", 3), ("zsyrk LN 128x64", 1)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "shapes.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(str(calls.problem), calls.times) for calls in read_shapes(path).calls]

    return read


SPELLINGS = {
    "plain": PLAIN,
    "capitals": PLAIN.upper(),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": PLAIN.replace(",", ";").replace("4096", "4096,0"),
    "tabs": PLAIN.replace(",", "\t"),
    "padding": PLAIN.replace(",", " , "),
    "quotes": "".join(f'"{line}"\n'.replace(",", '","') for line in PLAIN.splitlines()),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": PLAIN.encode("utf-16-be"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "blank rows": PLAIN.replace("\n", "\n\n,,,,,,\n"),
    "title": ("Größen, by routine; n and k\n\n" + PLAIN).encode("cp1252"),
    "curly quotes": ("\N{MICRO SIGN}s \N{EN DASH} “q” \n" * 9 + PLAIN).encode("cp1252"),
    "a japanese title": ("行列のサイズ\n" * 9 + PLAIN).encode("shift_jis"),
    "comment": PLAIN + "# from the solver\n",
    "decimals": PLAIN.replace("4096", "4096.0").replace("12000", "1.2E+04"),
    "thousands": PLAIN.replace("4096", '"4,096"').replace("12000", "12\N{NO-BREAK SPACE}000"),
    "two files joined": PLAIN.replace("12000", "5000") + HEADER + "sgemm,,4096,1024,256,,7000\n",
    "other columns": "Note,K,Calls,N,Routine,M,Form\n"
    '"a, b",256,12000,1024,SGEMM,4096\n,-,3,2048,dgemv,512,C\nx,64,,128,zsyrk,128,\n',
    "named precisions": PLAIN.replace(",d,", ",float64,").replace(",z,", ",Double Complex,"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_calls_with_the_most_costly_first(read, name):
    assert read(SPELLINGS[name]) == CALLS


def test_columns_that_nothing_needs_may_be_absent(read):
    assert read("routine,n\nssymv,64") == [("ssymv L 64", 1)]


def test_many_small_calls_come_before_one_large_call(read):
    rows = "sgemm,,256,256,256,,1\nsgemm,,64,64,64,,1000\n"
    assert read(HEADER + rows)[0] == ("sgemm NN 64x64x64", 1000)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gemx,s,1,1,1", "no routine 'gemx'"),
        ("#REF!,s,1,1,1", "no routine '#REF!'"),
        (",s,1,1,1", "routine is missing"),
        ("gemm,,1,1,1", "no precision"),
        ("gemm,fp8,1,1,1", "no precision 'fp8'"),
        ("trsm,half,1,1", "trsm does not exist in half; choose from s, d, c, z"),
        ("shemm,,1,1", "hemm does not exist in float; choose from c, z"),
        ("sgemm_batched,,1,1,1", "give the count of products in a column called batch"),
        ("sgemm,d,1,1,1", "contradicts"),
        ("sgemm,,8,8,", "k is missing"),
        ("sgemm,,0,8,8", "m is '0'"),
        ("sgemm,,-8,8,8", "m is '-8'"),
        ("sgemm,,8,8.5,8", "n is '8.5'"),
        ("sgemm,,8,8,1e99", "k is '1e99'"),
        ("sgemm,,1.000,8,8", "decimals or for thousands"),
        ("sgemm,,4,096,8,8,NN,1", "more cells than the header"),
        ("sgemm,,8,8,8,LN", "no form 'LN'"),
        ("sgemm,,8,8,8,NN,many", "calls is 'many'"),
        ("ssyrk,,16,8,4", "m is 16, but syrk has only n, k"),
        ('sgemm,,8,8,8,"NN\nsgemm,,9,9,9', "quotes"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused_with_its_line(read, row, cause):
    with pytest.raises(TuituneError, match=f"line 5: .*{cause}"):
        read(f"A title\n{HEADER}sgemm,,1,1,1\n\n{row}\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("sgemm,8,8,8\n", "no header"),
        (HEADER, "no row"),
        ("routine,n,N\nssymv,8,9\n", "line 1: two columns are called n"),
        (b"PK\3\4", "save it as CSV"),
    ],
)
def test_a_file_that_is_no_table_of_calls_is_refused(read, content, cause):
    with pytest.raises(TuituneError, match=cause):
        read(content)


def test_the_limit_on_rows_is_exact(read):
    rows = [f"ssymv,,,{n + 1}\n" for n in range(MOST_ROWS + 1)]
    assert len(read(HEADER + "".join(rows[:-1]))) == MOST_ROWS
    with pytest.raises(TuituneError, match="the limit is 10,000 rows"):
        read(HEADER + "".join(rows))


@pytest.mark.parametrize(
    ("columns", "cells", "call"),
    [
        ("transA,transB", "T,N", "sgemm TN"),
        ("Trans_A (N/T),trans b", "n,c", "sgemm NT"),
        ("transpose_a,transpose_b", "True,FALSE", "sgemm TN"),
        ("op(A),op(B)", "CUBLAS_OP_N,CUBLAS_OP_T", "sgemm NT"),
        ("ta,tb", "CblasTrans,112", "sgemm TT"),
        ("is_b_transposed", "1", "sgemm NT"),
        ("trans", "TN", "sgemm TN"),
        ("layout", "NT", "sgemm NT"),
        ("form,transa", "TN,T", "sgemm TN"),
        ("dtype,batch_count", "torch.float32,1", "sgemm NN"),
        ("order,type,batch,ok,lower,precision@1", "2,attention,monday,Y,0.3,0.9", "sgemm NN"),
        ("alpha,beta,transfer_ms,note,tx,lang", "2,0,1,fp16,16,C", "sgemm NN"),
    ],
)
def test_a_gemms_further_columns_are_read(read, columns, cells, call):
    assert read(f"routine,m,n,k,{columns}\nsgemm,8,4,2,{cells}\n") == [(f"{call} 8x4x2", 1)]


def test_stacks_half_and_the_hermitian_routines_are_read(read):
    table = """routine,dtype,compute_type,m,n,k,form,calls,batch
        gemm,torch.float16,fp32,64,32,16,NT,900,12
        gemm_strided_batched,bf16,,64,32,16,NT,90,12
        hgemm,,,64,32,16,NT,9
        hemm,c,,8,4,,RU,2,1
        zherk,,,,4,2,LC"""
    assert read(table) == [
        ("hgemm NT 64x32x16 batch 12", 900),
        ("bgemm NT 64x32x16 batch 12", 90),
        ("hgemm NT 64x32x16", 9),
        ("chemm RU 8x4", 2),
        ("zherk LT 4x2", 1),
    ]
    with pytest.raises(TuituneError, match="batch is '3', and trsm takes no stacks"):
        read("routine,m,n,batch\nstrsm,8,8,3")


def test_one_table_may_hold_the_arguments_of_every_routine(read):
    table = """function,type,side,uplo,trans,diag,m,n,k,call_count
        trsm,d,R,U,T,U,64,32,,900
        syrk,z,,Upper,T,,,16,8,20
        gemv,s,,,T,,8,4,,3
        symv,s,,U,,,,2,,"""
    expected = [("dtrsm RUT 64x32", 900), ("zsyrk UT 16x8", 20), ("sgemv T 8x4", 3), ("ssymv U 2", 1)]
    assert read(table) == expected
    assert read("routine,n,lower\nssymv,8,false\nssymv,4,true") == [("ssymv U 8", 1), ("ssymv L 4", 1)]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("layout", "Column"),
        ("order", "F"),
        ("order", "CblasColMajor"),
        ("row_major", "no"),
        ("anything", "col-major"),
        ("lda,ldb,ldc", "64,64,75"),
        ("lda,ldb,ldc", "64,64,80"),
    ],
)
def test_a_column_major_table_becomes_row_major(read, columns, cells):
    table = f"routine,transA,transB,M,N,K,call_count,{columns}\nsgemm,T,N,75,37,64,500,{cells}\n"
    assert read(table) == [("sgemm NT 37x75x64", 500)]


@pytest.mark.parametrize(
    ("table", "calls", "note"),
    [
        ("transa,lda,ldb,ldc\nsgemm,8,4,2,T,8,4,4", ("sgemm TN 8x4x2", 1), None),
        ("transa,lda,ldb,ldc\nsgemm,8,4,2,T,2,2,8", ("sgemm NT 4x8x2", 1), "read as column-major"),
        ("transa\nsgemm,8,4,2,T", ("sgemm TN 8x4x2", 1), "read as row-major; if it is not"),
        ("form,lda,ldb,ldc\nsgemm,8,4,2,TN,2,2,8", ("sgemm TN 8x4x2", 1), "leading dimensions say otherwise"),
        ("count\nsgemm,8,4,2,5", ("sgemm NN 8x4x2", 1), "the column count is not read"),
    ],
)
def test_what_a_table_leaves_open_is_said(read, tmp_path, table, calls, note):
    assert read(f"routine,m,n,k,{table}") == [calls]
    notes = read_shapes(tmp_path / "shapes.csv").notes
    assert [note in one for one in notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("transa", "maybe", "line 2: transa is 'maybe'; write N or T"),
        ("form,transb", "NN,T", "form is 'NN', but transb is 'T'"),
        ("trans", "T", "gemm has no form 'T'"),
        ("first,second", "N,T", "second is 'T', which may change the call"),
        ("mode", "TN", "mode is 'TN', which may change the call"),
        ("weights_transposed", "true", "which may change the call"),
        ("batch_count", "8.5", "batch_count is '8.5'; use a whole number"),
        ("batch,B", "8,16", "batch is '8', but b is '16'"),
        ("batched", "yes", "batched is 'yes'; give the count"),
        ("dtype", "float64", "sgemm contradicts the dtype 'float64'"),
        ("a_type", "i8_r", "no precision 'i8_r', as the column a_type has it"),
        ("compute_type", "f64_r", "sgemm contradicts the compute_type 'f64_r'"),
        ("math", "tf32", "no precision 'tf32'"),
        ("order", "C", "order is 'C'; write row or column"),
        ("layout", "tiled", "layout is 'tiled'; write row or column"),
        ("layout_a", "row", "line 1: the column layout_a gives one operand a layout"),
        ("transa,lda,ldb,ldc", "N,1,1,1", "fit neither layout"),
    ],
)
def test_a_column_that_changes_a_call_and_cannot_be_followed_is_refused(read, columns, cells, cause):
    with pytest.raises(TuituneError, match=cause):
        read(f"routine,m,n,k,{columns}\nsgemm,8,4,2,{cells}\n")
