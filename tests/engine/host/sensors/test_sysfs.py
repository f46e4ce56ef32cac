"""On made-up trees, laid out as Linux documents the files of amdgpu, i915 and xe."""

import os

import pytest

from tuitune.engine.host.sensors import sysfs
from tuitune.engine.host.sensors.reading import HEAT, POWER_LIMIT, Reading

ADDRESS, MIB = "0000:03:00.0", 2**20
AMD = {
    "drm/card1/dev": "226:1",
    "hwmon/hwmon4/temp1_input": 61_000,
    "hwmon/hwmon4/temp1_crit": 100_000,
    "hwmon/hwmon4/temp2_input": 75_000,
    "hwmon/hwmon4/freq1_input": 2_100_000_000,
    "hwmon/hwmon4/power1_average": 180_000_000,
    "hwmon/hwmon4/power1_cap": 255_000_000,
    "pp_dpm_sclk": "0: 500Mhz\n1: 2100Mhz *\n2: 2575Mhz",
    "mem_info_vram_used": 512 * MIB,
    "mem_info_vram_total": 16384 * MIB,
    "gpu_busy_percent": 88,
}
INTEL = {  # each with its counters of energy and of idleness, and its flag for the first power limit
    "i915": (
        {"drm/card0/gt_act_freq_mhz": 2050, "drm/card0/gt_RP0_freq_mhz": 2400},
        ("hwmon/hwmon2/energy1_input", "drm/card0/gt/gt0/rc6_residency_ms"),
        "drm/card0/gt/gt0/throttle_reason_pl1",
    ),
    "xe": (
        {"drm/card0/dev": "226:0", "tile0/gt0/freq0/act_freq": 2050, "tile0/gt0/freq0/rp0_freq": 2400},
        ("hwmon/hwmon2/energy2_input", "tile0/gt0/gtidle/idle_residency_ms"),
        "tile0/gt0/freq0/throttle/reason_pl1",
    ),
}


@pytest.fixture
def card(tmp_path):
    """Writes a card's files, and returns a reader of them."""

    def write(files, address=ADDRESS):
        for name, value in files.items():
            path = tmp_path / "sys/bus/pci/devices" / address / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")
        return sysfs.Card(address, tmp_path)

    return write


def test_an_amd_card_is_read_in_our_units_at_its_own_address(card):
    card(AMD | {"gpu_busy_percent": 1}, "0000:04:00.0")
    assert card(AMD).read() == Reading("", 0, 61, 100, 2100, 2575, 180, 255, 512 * MIB, 16384 * MIB, 88)
    assert card({}, "0000:05:00.0").read().is_empty


def test_an_amd_card_at_a_limit_counts_as_throttled(card):
    assert card(AMD | {"hwmon/hwmon4/power1_average": 254_000_000}).read().throttled_by == (POWER_LIMIT,)
    assert card(AMD | {"hwmon/hwmon4/temp1_input": 99_000}).read().throttled_by == (HEAT,)


@pytest.mark.parametrize("driver", INTEL)
def test_an_intel_cards_power_and_load_come_from_the_pace_of_its_counters(card, monkeypatch, driver):
    files, (energy, idleness), flag = INTEL[driver]
    reader = card(files | {energy: 5_000_000, idleness: 1000, flag: 0})
    monkeypatch.setattr(sysfs.time, "monotonic", lambda: 100.0)
    assert reader.read() == Reading(clock=2050, clock_limit=2400)

    card({energy: 185_000_000, idleness: 1500, flag: 1})
    monkeypatch.setattr(sysfs.time, "monotonic", lambda: 102.0)
    assert reader.read() == Reading(
        clock=2050, clock_limit=2400, power=90, load=75, throttled_by=(POWER_LIMIT,)
    )

    card({energy: 7})
    monkeypatch.setattr(sysfs.time, "monotonic", lambda: 104.0)
    assert reader.read().power is None, "a counter that has wrapped round gives no figure"


def test_a_sensor_that_gives_nonsense_is_left_out_and_a_sleeping_card_is_not_woken(card):
    reading = card(AMD | {"gpu_busy_percent": "N/A", "hwmon/hwmon4/power1_average": ""}).read()
    assert (reading.load, reading.power, reading.temperature) == (None, None, 61)
    assert card({"power/runtime_status": "suspended"}).read() == Reading(load=0)


def test_a_process_counts_with_the_memory_that_it_holds_on_this_card(card, tmp_path):
    def opened(pid, descriptor, address, client, target="/dev/dri/renderD128"):
        folder = tmp_path / f"proc/{pid}"
        for name in ("fd", "fdinfo"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / f"fd/{descriptor}").symlink_to(target)
        memory = "drm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2 MiB\ndrm-memory-gtt:\t1024 KiB"
        (folder / f"fdinfo/{descriptor}").write_text(
            f"drm-pdev:\t{address}\ndrm-client-id:\t{client}\n{memory}\n"
        )

    for descriptor, client in ((3, 7), (4, 7), (5, 8)):
        opened(os.getpid(), descriptor, ADDRESS, client)
    opened(1, 3, "0000:04:00.0", 9)
    opened(1, 4, ADDRESS, 10, target="/etc/hostname")
    [process] = card(AMD).read().processes
    assert (process.pid, process.memory) == (os.getpid(), 6 * MIB) and process.name
