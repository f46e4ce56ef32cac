"""Files that are cut, damaged, foreign or absurd."""

import contextlib
import math
import os
import random
import struct
import tracemalloc
import zlib
from itertools import accumulate

import pytest

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command, Live
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.logfile import SIGNATURE, UnreadableDatabase
from tuitune.engine.store.records import (
    Binary,
    Closed,
    Disqualified,
    Ended,
    Header,
    Mark,
    Note,
    Planned,
    Stamp,
    Started,
    Trial,
    Winner,
)
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.engine.workers.messages import Activity, Reply
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem

DEVICE = Device("Platform", "Card", "gpu", 8, 2**30, 2**28, 2**15, 256, True)
CASE, STAMP = case_of(Problem.parse("sgemm NN 8x8x8")), Stamp("1.0", "abc")
RECORDS = [
    Header(DEVICE),
    Started(1.0, DEVICE, "host", 1, "boot", (CASE.key,), 3),
    Planned(CASE, 3, STAMP),
    Mark(CASE.key, "toy a=1"),
    Trial(2.0, CASE.key, "toy a=1", "ok", 0.5),
    Trial(3.0, CASE.key, "toy a=2", "build", None, "a cause", "a log"),
    Note(4.0, "a note"),
    Binary("print", logfile.frame(Note(0.0, "x"))[:8] + b"code"),
    Disqualified(5.0, CASE.key, "toy a=3", "crash"),
    Winner(6.0, CASE, "toy a=1", 0.5, 0.5, STAMP, 3),
    Closed(7.0, "dgemm NN 8x8x8", "unsupported", "a reason"),
    Ended(8.0, "complete", 7.0),
]
FRAMES = list(map(logfile.frame, RECORDS))
WHOLE = SIGNATURE + b"".join(FRAMES)
ENDS = list(accumulate(map(len, FRAMES), initial=len(SIGNATURE)))[1:]
MARKER = FRAMES[0][:4]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "card.tunedb"


def records_in(path):
    return list(Database(path).catch_up())


def framed(payload):
    return MARKER + struct.pack("<II", len(payload), zlib.crc32(payload)) + payload


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        new = rng.choice(
            [rng.randbytes(1), rng.randbytes(9), b"", b"\xdd\0\7\0\0", b"\xff" * 4, data[other:][:40]]
        )
        data[start : start + rng.choice([0, len(new), 7])] = new
    return bytes(data)


@contextlib.contextmanager
def allocating_under(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def test_a_file_cut_at_any_byte_opens_with_every_whole_record_before_the_cut(path):
    path.write_bytes(WHOLE)
    for cut in reversed(range(len(WHOLE) + 1)):
        os.truncate(path, cut)
        assert records_in(path) == RECORDS[: sum(end <= cut for end in ENDS)]


@pytest.mark.parametrize("cut", [0, 5, len(SIGNATURE), ENDS[0] - 1, ENDS[3] + 6, ENDS[5] - 1])
def test_writing_goes_on_after_the_last_whole_record(path, cut):
    path.write_bytes(WHOLE[:cut])
    with contextlib.closing(DatabaseWriter(path, DEVICE)) as writer:
        writer.write(RECORDS[-1])
    assert records_in(path) == [*RECORDS[: max(1, sum(end <= cut for end in ENDS))], RECORDS[-1]]
    assert not Database.read(path).damage


def test_damage_to_any_byte_in_the_middle_loses_only_that_record_and_is_reported(path):
    for at in range(len(SIGNATURE), ENDS[-2]):
        path.write_bytes(WHOLE[:at] + bytes([WHOLE[at] ^ 0x41]) + WHOLE[at + 1 :])
        hit, database = sum(end <= at for end in ENDS), Database(path)
        assert list(database.catch_up()) == RECORDS[:hit] + RECORDS[hit + 1 :]
        assert database.damage == [(ENDS[hit] - len(FRAMES[hit]), len(FRAMES[hit]))]


@pytest.mark.parametrize("hole", [*range(4090, 4104), 200_000])
def test_the_record_after_a_hole_of_any_length_is_found(path, hole):
    path.write_bytes(WHOLE[: ENDS[0]] + bytes(hole) + WHOLE[ENDS[0] :])
    assert records_in(path) == RECORDS


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        (SIGNATURE[:-4] + struct.pack("<I", logfile.FORMAT + 1) + FRAMES[0], "newer tuitune"),
        (b"Somebody's thesis", "not a tuitune database"),
        (SIGNATURE + logfile.frame(Header(DEVICE._replace(name="Other"))) + b"torn", "belongs to Other"),
    ],
    ids=["newer", "foreign", "another device's"],
)
def test_a_file_that_is_not_ours_to_write_is_refused_and_left_untouched(path, content, refusal):
    path.write_bytes(content)
    with pytest.raises(TuituneError, match=refusal):
        DatabaseWriter(path, DEVICE)
    assert path.read_bytes() == content
    assert list(path.parent.iterdir()) == [path]


def test_a_pipe_in_the_place_of_a_database_is_refused_rather_than_waited_for(path):
    os.mkfifo(path)
    with Watch(path) as watch, pytest.raises(UnreadableDatabase, match="not a file"):
        watch.update()


def test_a_viewer_starts_again_on_a_file_that_was_replaced(path):
    path.write_bytes(WHOLE)
    with Watch(path) as watch:
        watch.update()
        path.unlink()
        path.write_bytes(WHOLE[: ENDS[2]])
        assert list(watch.news()) == RECORDS[:3]
        assert not watch.database.outcomes


def test_a_mutated_file_yields_only_records_that_were_written(path):
    rng = random.Random(1)
    with allocating_under(2**22):
        for _ in range(500):
            path.write_bytes(mutated(WHOLE, rng))
            with contextlib.suppress(UnreadableDatabase):
                assert all(record in RECORDS for record in records_in(path))


def test_a_mutated_record_with_a_right_checksum_harms_no_other(path):
    rng = random.Random(2)
    with allocating_under(2**22):
        for _ in range(1500):
            index = rng.randrange(len(FRAMES) - 1)
            changed = framed(mutated(FRAMES[index][12:], rng))
            path.write_bytes(SIGNATURE + b"".join([*FRAMES[:index], changed, *FRAMES[index + 1 :]]))
            database = Database.read(path)
            assert database.ended == RECORDS[-1]
            assert 0 <= database.progress().percent <= 100


@pytest.mark.parametrize("record", RECORDS[3:5], ids=["mark", "trial"])
def test_the_short_cuts_for_common_records_take_just_what_the_codec_takes(path, record):
    kind, usual = codec.unpack(logfile.frame(record)[12:])
    oddities = [None, True, 1, 1e308, math.inf, math.nan, "ok", "wrong", "\x1b[2Jx", "\udc80", b"ok", [], {}]
    changed = [usual | {name: odd} for name in (*Trial._fields, "later") for odd in oddities]
    lacking = [{k: v for k, v in fields.items() if k != name} for fields in changed for name in usual]
    payloads, expected = [], []
    for fields in [usual, *oddities, *changed, *lacking]:
        payloads.append(codec.pack([kind, fields]))
        with contextlib.suppress(codec.Malformed):
            expected.append(codec.from_plain(type(record), fields))
    path.write_bytes(SIGNATURE + b"".join(map(framed, payloads)))
    database = Database(path)
    assert repr(list(database.catch_up())) == repr(expected)  # unlike ==, this tells 1 from 1.0
    assert len(database.damage) == len(payloads) - len(expected) > 0


def test_a_mutated_message_is_refused_or_has_the_declared_types():
    rng, read = random.Random(3), 0
    live = Live("running", 1, 2, 3.0, building=(Activity("case", "variant"),))
    for value in [Command("focus", "gemm"), live, Reply(times=((1.0, 2.0),), binaries={"a": b"b"})] * 3000:
        with contextlib.suppress(codec.Malformed):
            found = codec.from_plain(type(value), codec.unpack(mutated(framing.message(value)[4:], rng)))
            assert codec.from_plain(type(value), codec.to_plain(found)) == found
            read += 1
    assert 0 < read < 9000


@pytest.mark.parametrize(
    "payload",
    [
        b"\xdd\0\7\0\0" * 200,
        b"\xdd\0\7\0\0" * 1000 + bytes(2**19),
        b"\xdc\0\x40" + (b"\xdc\xff\xff" + b"\x90" * 0xFFFF) * 0x40,
        b"\x91" * 5000,
    ],
    ids=["short, claiming much", "long, claiming much", "millions of lists", "deep"],
)
def test_a_message_cannot_claim_much_memory(payload):
    with allocating_under(2**26), pytest.raises(codec.Malformed):
        codec.unpack(payload)


def test_a_file_full_of_false_frames_costs_work_in_proportion_to_its_size(path, monkeypatch):
    false_frames = (MARKER + struct.pack("<II", 2**20, 0)) * 2**17
    path.write_bytes(SIGNATURE + false_frames + WHOLE[len(SIGNATURE) :])
    checksummed, crc32 = [], zlib.crc32
    monkeypatch.setattr(zlib, "crc32", lambda data: checksummed.append(len(data)) or crc32(data))
    assert records_in(path) == RECORDS
    assert sum(checksummed) < 5 * codec.MAX_BYTES


def test_a_viewer_passes_over_only_the_marks_that_their_trials_follow(tmp_path):
    marks = [Mark(case="a", variant=f"f n={number}") for number in range(4)]
    trial = Trial(at=1.0, case="a", variant="f n=1", outcome="build", log="the compiler's words")
    note = Note(at=2.0, text="between")
    path = tmp_path / "some.tunedb"
    records = [marks[0], marks[1], trial, marks[2], note, marks[3]]
    path.write_bytes(logfile.SIGNATURE + b"".join(map(logfile.frame, records)))
    with logfile.open_log(path) as file:
        every, fewer = list(logfile.scan(file, 0)), list(logfile.scan(file, 0, every_mark=False))
    assert [item for _, _, item in every] == records
    assert fewer == every[:1] + every[2:]
