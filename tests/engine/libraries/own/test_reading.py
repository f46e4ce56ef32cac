import contextlib

import numpy as np
import pytest

from tests.engine.own_specs import (
    EXAMPLES,
    KERNEL_TUNER,
    KTT,
    SOURCE,
    SPEC,
    request_for,
    write,
    write_t1,
)
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.own.cases import details_of
from tuitune.engine.libraries.own.reading import read_spec
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.libraries.own.spec import SpecError
from tuitune.engine.libraries.own.tunable import OwnKernel

X = 'x = { type = "float", shape = ["n"] }'
FACTOR = 'factor = { type = "float", value = 2.5 }'
MISTAKES = [
    ("kernel =", "kernal =", "kernal", "did you mean kernel?"),
    ('"scale"', '"scales"', "kernel", "did you mean scale?"),
    ("", 'source = "other.cl"', "source", "check the path"),
    ("", "format = 2", "format", "upgrade tuitune"),
    ("[32, 16, 64]", "[]", "parameters.GROUP", "list some"),
    ("[32, 16, 64]", '["a\\nb"]', "parameters.GROUP", "plain characters"),
    ('["GROUP"]', '["GRUOP"]', "local[0]", "did you mean GROUP?"),
    ('global = ["n"]', "", "global", "either global"),
    ("", 'constraints = ["GROUP > 1 && n > 1"]', "constraints[0]", "write and, or"),
    ("", "default = { GROUP = 8 }", "default.GROUP", "choose from 32, 16, 64"),
    ("n = 1000", "n = 0", "sizes[0].n", "from 1"),
    ("n = 1000", "n = 100000000000", "sizes", "shrink it"),
    (X, X.replace('"n"', '"n / 3"'), "arguments.x.shape", "dividing with //"),
    (X, X.replace('"n"', '"GROUP"'), "arguments.x.shape[0]", "GROUP has no value here"),
    (X, X.replace("float", "flaot"), "arguments.x.type", "did you mean float?"),
    (X, X.replace("float", "double"), "arguments.x", "mend its type"),
    (X, 'x = { file = "x.npy" }', "arguments.x.file", "check the path"),
    (X, 'x = { file = "short.npy", shape = ["n"] }', "arguments.x.file", "has 3 elements, not 1,000"),
    (X, 'x = { file = "objects.npy" }', "arguments.x.file", "numpy.save"),
    (X, X.replace('["n"]', '[1e7], fill = "gcd(i, 6)"'), "arguments.x.fill", "use a .npy file"),
    (X, "", "arguments", "the kernel takes 4"),
    ('"float", value', '"int", value', "arguments.factor", "mend its type"),
    ('value = "n"', 'value = "n ** 4"', "arguments.n.value", "does not fit into int32"),
    (", output = true", "", "arguments", "mark one as an output"),
    ("", "tolerance = 2", "tolerance", "a small number"),
    ("", 'reference = "right.py:rihgt"', "reference", "did you mean right?"),
    ("", 'reference = "right.py:right"', "reference", "asks for z"),
    ("", 'include = ["nowhere"]', "include", "check the path"),
    ("64]", '64]\nconstraints = ["GROUP > 16"]', "parameters.constraints", "move it above"),
    ("64]", "64]\ntolerance = 1e-3", "parameters.tolerance", "move it above"),
    (X, f'{X}\nflops = "2 * n"', "arguments.flops", "move it above"),
    ("", 'constraints = ["GROUP > 16, n > 1"]', "constraints[0]", "list them"),
    ("", 'constraints = ["GROUP = 16"]', "constraints[0]", "compare with =="),
    ("", 'constraints = ["GROUP != float"]', "constraints[0]", "put a word in quotes"),
    ("[32, 16, 64]", '"float"', "parameters.GROUP", 'as in ["float"]'),
    (f"{FACTOR}\n{X}", f"{X}\n{FACTOR}", "arguments", "list them as n, factor, x, y"),
    (X, X.replace(" }", ', fill = "zeros" }'), "arguments.x.fill", 'write a number, "random"'),
    (X, X.replace(" }", ', fill = "normal", range = [0, 9] }'), "arguments.x.range", "no effect"),
    (X, X.replace(" }", ", fill = 1, seed = 3 }"), "arguments.x.seed", "no effect"),
    (X, 'x = { type = "uint", shape = 9, fill = "normal" }', "arguments.x.fill", 'write "random"'),
    (X, 'x = { type = "float", file = "x.csv" }', "arguments.x.file", "numpy.save"),
    (X, 'x = { type = "float", local = true }', "arguments.x.local", "count of elements"),
]


@pytest.mark.parametrize(("old", "new", "key", "remedy"), MISTAKES)
def test_a_mistake_gets_its_file_its_key_and_the_remedy(tmp_path, old, new, key, remedy):
    np.save(tmp_path / "short.npy", np.zeros(3, np.float32))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "right.py").write_text("raise SystemExit\ndef right(x, z): pass")
    with pytest.raises(SpecError) as caught:
        request_for(path := write(tmp_path, (old, new)))
    assert str(caught.value).startswith(f"{path}: {key}: ") and remedy in str(caught.value)


@pytest.mark.parametrize(
    ("ours", "theirs", "fits"),
    [
        ("long", "int", False),
        ("double", "uint", False),
        ("long", "int2", True),
        ("long", "uchar", True),
        ("char", "int", True),
        ("float", "int", True),
        ("unsigned int", "unsigned int", True),
    ],
)
def test_an_array_may_be_read_as_bits_but_not_in_halves(tmp_path, ours, theirs, fits):
    source = SOURCE.replace("const float", f"const {theirs}")
    with contextlib.nullcontext() if fits else pytest.raises(SpecError, match="mend its type"):
        assert read_spec(write(tmp_path, (X, X.replace("float", ours)), source=source)).kernel == "scale"


def test_a_parameter_that_cannot_reach_the_kernel_is_pointed_out(tmp_path):
    def notes(start):
        path = write(tmp_path, ("64]", "64]\nUNROLL = [1, 2]"), source=f"{start}\n{SOURCE}")
        return KernelScope(path).notes(H100)

    assert notes("#ifndef UNROLL\n#define UNROLL 1\n#endif") == []
    assert notes("// UNROLL") == ["neither the source nor the launch uses UNROLL; check the spelling"]
    with pytest.raises(SpecError, match=r"parameters\.UNROLL: .* put it under #ifndef UNROLL"):
        notes("#if 1\n#endif\n#define UNROLL 1")


def test_a_source_stands_for_the_spec_beside_it(tmp_path):
    path = write(tmp_path)
    assert read_spec(path.with_suffix(".cl")) == read_spec(path)
    with pytest.raises(SpecError, match=r"did you mean .*scale\.toml"):
        read_spec(path.with_suffix(""))
    path.unlink()
    with pytest.raises(SpecError, match=r"scale\.cl: this is a source, not a spec; write .*scale\.toml"):
        read_spec(path.with_suffix(".cl"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_the_same_spec(tmp_path, encoding):
    clean = read_spec(path := write(tmp_path))
    for file, text in ((path, SPEC), (path.with_suffix(".cl"), SOURCE)):
        file.write_text(text, encoding, newline="\r\n")
    assert read_spec(path) == clean


def test_results_depend_on_every_file_but_not_on_the_folder_or_the_sizes(tmp_path):
    def digest(name, *changes, header="#define A 1", reference="def right(y): return y", first=0):
        (folder := tmp_path / name).mkdir()
        (folder / "a.h").write_text(header)
        (folder / "right.py").write_text(reference)
        np.save(folder / "x.npy", np.arange(first, first + 1000, dtype=np.float32))
        changes = (X, 'x = { file = "x.npy" }'), ("", 'reference = "right.py:right"'), *changes
        return read_spec(write(folder, *changes, source=f'#include "a.h"\n{SOURCE}')).digest

    same = {digest("a"), digest("b", ("", "# a remark")), digest("c", ("n = 1000", "n = 999"))}
    others = {digest("d", header="#define A 2"), digest("e", reference="def right(x): return x")}
    others |= {digest("f", first=1), digest("g", ("2.5", "3")), digest("h", ("64]", "64, 128]"))}
    assert len(same) == 1 and len(same | others) == 6


def test_the_first_example_fits_in_twenty_lines():
    assert len((EXAMPLES / "stencil.toml").read_text().splitlines()) <= 20


def test_sizes_may_be_chosen_and_are_dealt_out_to_shards():
    sizes = (64,), (128, 32), (256,)
    shards = [request_for(EXAMPLES / "stencil.toml", sizes=sizes, shard=(i, 2)).cases for i in range(2)]
    assert [[case.key for case in cases] for cases in shards] == [
        ["stencil(w=64, h=64)", "stencil(w=256, h=256)"],
        ["stencil(w=128, h=32)"],
    ]


def test_t1_in_the_dialect_of_ktt(tmp_path):
    request = request_for(path := write_t1(tmp_path, KTT))
    [case] = request.cases
    sized = OwnKernel(H100).sized(case)
    assert request.variants == 3 and details_of(case).default == "kernel GROUP=16 WORD=float"
    assert sized.grid({"GROUP": 32}) == ((1024,), (32,)) and sized.options == ["-cl-mad-enable"]
    assert details_of(case).checked == "y against given values, within 0.001 absolute"
    assert "not used: Search" in KernelScope(path).notes(H100)[0]


def test_t1_in_the_dialect_of_kernel_tuner(tmp_path):
    [case] = request_for(write_t1(tmp_path, KERNEL_TUNER)).cases
    sized = OwnKernel(H100).sized(case)
    assert details_of(case).default == "kernel block_size_x=48 tile=1"
    assert sized.grid({"block_size_x": 48, "tile": 1}) == ((1008, 1, 1), (48, 1, 1))
    assert [sized.shape(one) for one in sized.spec.arguments[2:]] == [(1064,), (1000,)]
    assert [one.name for one in sized.spec.outputs] == ["y"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda kernel: kernel.update(Language="CUDA"), "Language: 'CUDA' is not supported"),
        (lambda kernel: kernel.update(Profiling=True), "Profiling: it is not supported"),
        (lambda kernel: kernel.update(Modifiers=[]), "Modifiers: this key is not supported"),
        (lambda kernel: kernel["Arguments"][2].update(FillType="Script"), "Arguments[2].FillType: 'Script'"),
        (lambda kernel: kernel["Arguments"][2].update(FillType="BinaryHDF"), "FillType: 'BinaryHDF' is not"),
        (lambda kernel: kernel["Arguments"][2].update(MemoryType="Symbol"), "MemoryType: 'Symbol' is not"),
        (lambda kernel: kernel["Arguments"][2].update(Type="custom"), "Arguments[2].Type: 'custom' is not"),
        (lambda kernel: kernel["Arguments"][2].update(Size="m"), "Arguments[2].Size: m has no value"),
        (lambda kernel: kernel["LocalSize"].update(X="GRUOP"), "LocalSize: GRUOP has no value"),
    ],
)
def test_what_t1_has_and_we_lack_is_refused_by_its_own_name(tmp_path, change, words):
    with pytest.raises(SpecError) as caught:
        request_for(write_t1(tmp_path, KTT, change))
    assert "scale.json: KernelSpecification." in str(caught.value) and words in str(caught.value)
