import gzip
import struct
import zlib

import pytest

from tests.engine.made_up import write
from tuitune.engine.errors import TuituneError
from tuitune.engine.sharing.clblas_kdb import is_kdb, read_kdb

CACHED = "Cached global memory based "
BLOCK_GEMM, SUBGROUP_GEMM, SYMV = CACHED + "block gemm", CACHED + "subgroup gemm", CACHED + "block symv"
TUNED, UNTUNED = [0.5] * 6, [None] * 6


def block(*fields):
    checksum = 0
    for field in fields:
        checksum = zlib.crc32(field, checksum ^ 0xFFFFFFFF)
    return b"".join(fields) + word(checksum)


def word(number):
    return struct.pack("<I", number)


def record(milliseconds, launch_bytes):
    tiles = [word(0 if milliseconds is None else 8)] * 15
    time = struct.pack("<d", 1e50 if milliseconds is None else milliseconds)
    return block(*tiles, bytes(launch_bytes), bytes(24), bytes(12), time)


def kdb(patterns, launch_bytes=28, version=3):
    """`patterns` maps a name to buckets of (precision, flags, six times). Fillers make them 18."""
    fillers = {f"Image based {n} gemm": [("s", 0, UNTUNED)] * 2 for n in range(18 - len(patterns))}
    data = block(b"CBS", word(version), word(50), bytes(8))
    for name, buckets in (fillers | patterns).items():
        data += block(word(len(name) + 1), name.encode() + b"\0", word(len(buckets)))
        for precision, flags, times in buckets:
            data += block(word("sdcz".index(precision)), word(flags), word(6))
            data += b"".join(record(time, launch_bytes) for time in times)
    return data


SAMPLE = {
    BLOCK_GEMM: [("s", 0, TUNED), ("s", 1, UNTUNED), ("s", 4, UNTUNED), ("s", 2, UNTUNED), ("d", 0, UNTUNED)],
    SUBGROUP_GEMM: [("s", 0, UNTUNED), ("s", 4, TUNED)],
    SYMV: [("s", 0x20, TUNED), ("c", 0x20, UNTUNED)],
}
SAMPLE_CELLS = {("symv", "s"): (1, 1), ("gemm", "s"): (2, 3), ("gemm", "d"): (0, 1)}


@pytest.fixture
def saved(tmp_path):
    def save(data, name="Tahiti.kdb"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("launch_bytes", [16, 24, 28])
def test_only_buckets_that_a_run_can_tune_count_in_the_files_of_every_release(saved, launch_bytes):
    legacy = read_kdb(saved(kdb(SAMPLE, launch_bytes)))
    assert (legacy.device, legacy.cells, legacy.notes) == ("Tahiti", SAMPLE_CELLS, ())


def test_a_gzipped_file_and_one_with_kernels_appended_read_the_same(saved):
    packed = read_kdb(saved(gzip.compress(kdb(SAMPLE)), "Tahiti.kdb.gz"))
    assert (packed.device, packed.cells) == ("Tahiti", SAMPLE_CELLS)
    assert read_kdb(saved(kdb(SAMPLE) + b"\x7fELF" * 99)).cells == SAMPLE_CELLS


def test_a_bucket_is_done_only_if_clblas_would_use_all_six_records(saved):
    buckets = [("s", 0, [0.0] * 6), ("s", 1, [*TUNED[:5], None]), ("s", 5, [*TUNED[:5], 10_001.0])]
    legacy = read_kdb(saved(kdb({BLOCK_GEMM: buckets})))
    assert legacy.cells == {("gemm", "s"): (1, 3)}
    assert legacy.notes == ("partly tuned cases, which count as not done: 2",)


def test_a_forced_pattern_is_reported_apart(saved):
    legacy = read_kdb(saved(kdb(SAMPLE | {"LDS based block gemm": [("s", 0, TUNED)]})))
    assert legacy.cells == SAMPLE_CELLS
    assert "forced" in legacy.notes[0]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"some text", "does not begin"),
        (kdb(SAMPLE)[:-7], "cut short"),
        (kdb(SAMPLE)[:23], "cut short"),
        (gzip.compress(kdb(SAMPLE))[:200], "gzip"),
        (kdb(SAMPLE, version=4), "version is 4"),
        (flipped(kdb(SAMPLE), 9), "header at byte 0"),
        (flipped(kdb(SAMPLE), 30), "pattern at byte 23"),
        (flipped(kdb({BLOCK_GEMM: [("s", 0, TUNED)]}), -9), "record at byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(saved, data, cause):
    path = saved(data)
    assert is_kdb(path)
    with pytest.raises(TuituneError, match=f"damaged .kdb file: .*{cause}"):
        read_kdb(path)


def test_a_file_is_known_by_its_content_whatever_its_name(saved, db):
    assert is_kdb(saved(kdb(SAMPLE), "backup"))
    assert not is_kdb(saved(write(db).path.read_bytes(), "ours.kdb"))
    assert not is_kdb(db / "missing.tunedb")
