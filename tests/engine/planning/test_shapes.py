import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.planning.shapes import MOST_ROWS, read_shapes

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
        ("gemm,half,1,1,1", "no precision 'half'"),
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
