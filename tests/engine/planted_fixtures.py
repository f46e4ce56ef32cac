"""Fixtures for tests that run a real engine on the planted family."""

import pytest

from tests.engine.planted import PlantedRuns, find_pocl


@pytest.fixture(scope="session")
def pocl():
    return find_pocl() or pytest.skip("faults are planted on PoCL only, and it is not installed")


@pytest.fixture
def runs(pocl, db, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", str(tmp_path / "planted"))
    runs = PlantedRuns(tmp_path / "planted", db, pocl)
    yield runs
    runs.close()
