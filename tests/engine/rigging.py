"""Fixtures for tests that run a real engine on the planted family."""

from pathlib import Path

import pytest

from tests.engine.planted import Rig
from tuitune.engine.survey import survey


@pytest.fixture(scope="session")
def pocl():
    """Hangs and wild writes are for PoCL alone: on a GPU they would harm whoever shares it."""
    for listing in survey().usable:
        if listing.device.is_cpu and listing.device.platform == "Portable Computing Language":
            return listing
    pytest.skip("faults are planted on PoCL only, and it is not installed")


@pytest.fixture
def rig(pocl, db, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PLANTED", str(tmp_path / "planted"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    rig = Rig(tmp_path / "planted", db, pocl, cache=tmp_path_factory.getbasetemp() / "pocl")
    yield rig
    rig.close()
