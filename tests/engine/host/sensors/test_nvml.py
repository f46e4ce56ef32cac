"""The real reader, in its own process, on made-up NVIDIA cards."""

import asyncio
import contextlib
import json
import os
from pathlib import Path

import pytest

from tests.engine.made_up import case, tuned, writer_in
from tests.engine.planted import wait_for
from tests.kernels.known_devices import H100
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.sensors.reading import HEAT, POWER_LIMIT, Reading
from tuitune.engine.host.sensors.watch import Examination, Sensors
from tuitune.engine.store.records import Note
from tuitune.engine.tuning import disturbance

MIB = 2**20
BUSY = {
    "Temperature": 84,
    "TemperatureThreshold": 89,
    "ClockInfo": 1200,
    "MaxClockInfo": 1980,
    "PowerUsage": 612_500,
    "EnforcedPowerLimit": 700_000,
    "MemoryInfo": {"used": 1500 * MIB, "total": 8000 * MIB},
    "MemoryInfo_v2": {"used": 1000 * MIB, "total": 8000 * MIB},
    "UtilizationRates": {"gpu": 97},
    "CurrentClocksThrottleReasons": 0x20 | 0x4,
    "ComputeRunningProcesses": [{"pid": 1, "usedGpuMemory": 900 * MIB}],
}


def card(bus):
    return Listing(f"0:{bus}", H100, {"vendor_id": 0x10DE, "pci_address": f"fffe:{bus:02x}:00.0"})


@pytest.fixture
def cards(monkeypatch):
    """Puts each of the given cards on the next bus, and returns their listings."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("pretend")), prepend=os.pathsep)

    def install(*answers):
        listings = [card(bus) for bus in range(len(answers))]
        by_address = {one.details["pci_address"]: its for one, its in zip(listings, answers, strict=True)}
        monkeypatch.setenv("PRETEND_CARDS", json.dumps(by_address))
        return listings

    return install


def test_each_card_gets_the_figures_at_its_own_address_and_none_that_it_lacks(cards, db):
    busy, old, lost = cards(
        BUSY, {"Temperature": 40, "MemoryInfo": BUSY["MemoryInfo"]}, {"PowerUsage": "lost"}
    )
    unknown, without_address = card(9), Listing("1:0", H100, {})
    [answer] = Examination((old, unknown, lost, without_address, busy)).answer(db)
    found = {reading.device: reading._replace(device="", at=0) for reading in answer.readings}

    assert found.keys() == {busy.id, old.id, lost.id}
    figures = 84, 89, 1200, 1980, 612.5, 700, 1000 * MIB, 8000 * MIB, 97
    assert found[busy.id]._replace(processes=()) == Reading("", 0, *figures, (HEAT, POWER_LIMIT))
    assert [(one.pid, one.memory) for one in found[busy.id].others] == [(1, 900 * MIB)]
    assert found[old.id] == Reading(temperature=40, memory=1500 * MIB, memory_limit=8000 * MIB)
    assert found[lost.id] == Reading(trouble="the driver says: GPU is lost")


def test_a_card_that_hangs_is_named_and_holds_up_no_other(cards):
    stuck, sound = cards({"Temperature": "hang"}, BUSY)
    with contextlib.closing(Sensors([stuck, sound], interval=0.05, patience=1)) as sensors:
        wait_for(lambda: stuck.id in sensors.latest())
        assert sensors.latest()[stuck.id].trouble == "the sensors do not answer"
        since = sensors.latest()[stuck.id].at
        wait_for(lambda: (now := sensors.latest().get(sound.id)) and now.at > since and now.load == 97)


def test_a_crash_in_the_drivers_library_ends_only_the_reader(cards, db):
    [answer] = Examination(tuple(cards({"Temperature": "crash"}))).answer(db)
    assert "reader was killed by signal 11" in answer.readings[0].trouble


class SlowedSupervisor:
    async def time(self, case, variant):
        return (3.0,)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (BUSY, "throttled by heat and the power limit (1,200 MHz, 84 C, 612 W), and shared with "),
        ({"Temperature": 40}, "another job, or throttling"),
    ],
)
def test_the_log_names_what_has_slowed_a_card(cards, db, monkeypatch, answers, cause):
    monkeypatch.setattr(disturbance, "_LOOK_EVERY", 0)
    monkeypatch.setattr(disturbance, "_WAITS", (0.01,))
    monkeypatch.setattr("tuitune.engine.host.sensors.witness._LONGEST_WAIT", 60)
    with writer_in(db) as writer:
        writer.write(*tuned(case()))
        monitor = disturbance.DisturbanceMonitor(SlowedSupervisor(), writer, *cards(answers))
        with contextlib.closing(monitor):
            assert asyncio.run(monitor.was_disturbed(writer.database.cases[case().key]))
    [note] = [event.text for _, event in writer.database.events if isinstance(event, Note)]
    assert note.startswith(f"the best {case().key} is 3.0 times slower now: {cause}")
    assert ("(process 1)" in note) == (answers is BUSY)
