import contextlib
import shutil

import numpy as np
import pyopencl as cl
import pytest

from tuitune import blas
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Binary
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model import sources


@pytest.fixture(scope="module")
def stored(tmp_path_factory, tuitune):
    folder = tmp_path_factory.mktemp("stored")
    words = f"tune --symv --float --form L --size 200 --variants 2 --db {folder}".split()
    assert tuitune(*words).returncode == 0
    assert not Database.read(*databases_in(folder)).binaries
    assert tuitune(*words, "--store-kernels").returncode == 0
    return folder


@pytest.fixture
def compiled(stored, db, monkeypatch, fresh_library):
    """Makes a first call with the stored database, and returns how many programs it built from source."""
    shutil.copytree(stored, db)
    sources, program = [], cl.Program
    monkeypatch.setattr(
        cl,
        "Program",
        lambda context, *rest: sources.extend(rest[: len(rest) == 1]) or program(context, *rest),
    )

    def first_call():
        a = np.random.default_rng(0).random((200, 200), np.float32)
        assert np.allclose(blas.symv(a + a.T, a[0].copy()), (a + a.T) @ a[0], rtol=1e-4)
        return len(sources)

    return first_call


def test_kernels_can_be_stored_after_tuning_without_another_trial(stored):
    database = Database.read(*databases_in(stored))
    assert database.binaries and database.outcomes.total() == 2


def test_a_first_call_compiles_nothing(compiled):
    assert compiled() == 0


def test_a_binary_of_another_source_is_not_used(compiled, monkeypatch):
    read = sources.read_source
    monkeypatch.setattr(sources, "read_source", lambda name: read(name) + "\n" * (name == "level2/symv.cl"))
    assert compiled() == 1


def test_a_binary_that_the_driver_refuses_falls_back_to_source(compiled, db, listing):
    with contextlib.closing(DatabaseWriter(*databases_in(db), listing.device)) as writer:
        writer.write(*(Binary(key, b"no binary" * 20) for key in list(writer.database.binaries)))
    assert compiled() == 2
