import os
import random
from collections import Counter

import pytest

from tuitune.engine.planning.shapes.columns import row_start
from tuitune.engine.planning.shapes.reading import read_shapes
from tuitune.kernels.model.problem import Problem
from tuitune.library import recording
from tuitune.library.recording import Recording

HEADER = "routine,precision,m,n,k,form,calls\n"


def row(size):
    return b"symv,s,,%d,,L," % size


def counts(path):
    header, *rows = path.read_bytes().split()
    found = {line.rstrip(b"0123456789"): int(line.rpartition(b",")[2]) for line in rows}
    assert header == HEADER.strip().encode() and len(found) == len(rows)
    return found


@pytest.mark.parametrize("most_moved", [0, 100, 2**14])
def test_recorders_that_move_each_others_rows_lose_no_call(tmp_path, monkeypatch, most_moved):
    monkeypatch.setattr(recording, "_MOST_MOVED", most_moved)
    path, chance = tmp_path / "shapes.csv", random.Random(0)
    recorders = [Recording(str(path)) for _ in range(3)]
    calls = [row(int(chance.expovariate(0.1))) for _ in range(5000)]
    for call in calls:
        chance.choice(recorders).count(call)
    assert counts(path) == Counter(calls)


@pytest.mark.parametrize("most_moved", [0, 2**14])
def test_the_first_stack_adds_a_column_and_no_recorder_loses_a_call(tmp_path, monkeypatch, most_moved):
    monkeypatch.setattr(recording, "_MOST_MOVED", most_moved)
    path, chance = tmp_path / "shapes.csv", random.Random(0)
    recorders, calls = [Recording(str(path)) for _ in range(3)], Counter()
    for batches in ([1], [1, 2, 12]):
        for _ in range(500):
            problem = Problem("gemm", "h", "NT", (chance.randint(1, 12), 3, 4), chance.choice(batches))
            chance.choice(recorders).count(row_start(problem).encode(), batch=problem.batch)
            calls[problem] += 1
        assert path.read_text().startswith(HEADER if batches == [1] else HEADER.replace("\n", ",batch\n"))
    assert {one.problem: one.times for one in read_shapes(path).calls} == calls
    assert len(path.read_text().split()) == 1 + len(calls)


def test_a_recording_that_is_emptied_starts_again(tmp_path):
    recorder = Recording(str(path := tmp_path / "shapes.csv"))
    recorder.count(row(1))
    path.write_bytes(b"")
    for size in (2, 1, 1):
        recorder.count(row(size))
    assert counts(path) == {row(2): 1, row(1): 2}


def test_neither_a_new_shape_nor_a_longer_count_reads_a_large_recording_again(tmp_path, monkeypatch):
    path = tmp_path / "shapes.csv"
    path.write_bytes(HEADER.encode() + b"".join(row(size) + b"9\n" for size in range(20_000)))
    recorder, asked, pread = Recording(str(path)), [], os.pread
    recorder.count(row(30_000))
    monkeypatch.setattr(
        os, "pread", lambda file, size, offset: asked.append(size) or pread(file, size, offset)
    )
    for size in (*range(50), *range(40_000, 40_050)):
        recorder.count(row(size))
    assert sum(asked) < 20_000
    assert Counter(counts(path).values()) == {9: 19_950, 10: 50, 1: 51}
