import asyncio
import inspect

import pytest

from tests.tuitune.ui import pretend
from tuitune.engine.host.devices import Inventory


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs the tests that are coroutines."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True


@pytest.fixture
def devices(monkeypatch):
    """Lets a test of layout say what the drivers report."""

    def report(*listings, troubles=()):
        monkeypatch.setattr(
            "tuitune.engine.service.questions.discover", lambda: Inventory(listings, troubles)
        )

    monkeypatch.setattr("tuitune.engine.host.sensors.watch.Sensors", pretend.Sensors)
    report()
    return report


@pytest.fixture
def box(monkeypatch):
    """Makes this machine a box with these devices, on which runs take no work."""
    return lambda *listings: pretend.install(listings, monkeypatch.setattr)


@pytest.fixture
def cold_compiler(monkeypatch):
    """With kernels from the tests' cache, a small run would be over before a key can pause it."""
    monkeypatch.delenv("SHARED_POCL_CACHE")
