"""Fixtures for tests that run a real engine on the planted family."""

from pathlib import Path

import pytest

from tests.engine.planted import PlantedRuns, find_pocl


@pytest.fixture(scope="session")
def pocl():
    return find_pocl() or pytest.skip("faults are planted on PoCL only, and it is not installed")


@pytest.fixture
def runs(pocl, db, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PLANTED", str(tmp_path / "planted"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # these tests start hundreds of processes
    runs = PlantedRuns(tmp_path / "planted", db, pocl, cache=tmp_path_factory.getbasetemp() / "pocl")
    yield runs
    runs.close()
