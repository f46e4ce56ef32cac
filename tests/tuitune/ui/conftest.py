import asyncio
import inspect

import pytest

from tuitune.engine.host.devices import Inventory


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs the tests that are coroutines."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def devices(monkeypatch):
    """Lets a test of layout say what the drivers report."""

    def report(*listings, troubles=()):
        monkeypatch.setattr("tuitune.ui.app.discover", lambda: Inventory(listings, troubles))

    report()
    return report
