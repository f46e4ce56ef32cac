from pathlib import Path

import pytest

from tests.engine.store.test_logfile import DEVICE
from tuitune.engine.host import resources

LARGE_CARD = DEVICE._replace(global_memory=80 * 2**30)


@pytest.fixture
def machine(monkeypatch):
    def with_(cores, memory):
        monkeypatch.setattr(resources, "usable_cores", lambda: cores)
        monkeypatch.setattr(resources, "free_memory", lambda: memory)

    return with_


def test_engines_that_start_together_share_the_cores(machine):
    machine(cores=16, memory=2**37)
    assert [resources.builder_count(LARGE_CARD, engines) for engines in (1, 2, 4, 16)] == [14, 6, 2, 1]


def test_builders_fit_the_memory_of_the_host_and_of_the_device(machine):
    machine(cores=16, memory=4 * 2**30)
    assert resources.builder_count(LARGE_CARD) == 3
    assert resources.builder_count(DEVICE) == 1


def test_a_containers_limits_count(tmp_path, monkeypatch):
    if "0::" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this system has no version 2 cgroups")
    for name, text in {"cpu.max": "100000 100000", "memory.max": "3000", "memory.current": "1000"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    assert (resources.usable_cores(), resources.free_memory()) == (1, 2000)
