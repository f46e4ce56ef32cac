"""Which host calls the shim sends to the device, on a made-up clock and with an H100's timings of SGEMM."""

import ctypes
from ctypes import byref, c_bool, c_double

import pytest

from tuitune.native import generated, rates, wire
from tuitune.native.wire import Timing

# By size, the milliseconds on the host, on the device, and of the kernels alone.
MEASURED = {
    256: (0.06, 0.11, 0.02),
    512: (0.25, 0.46, 0.03),
    1024: (1.6, 1.15, 0.07),
    2048: (12, 2.9, 0.22),
    4096: (95, 8.5, 1.2),
}


def timing(size, host, device, kernels):
    return Timing(2 * size**3, 12 * size**2, host / 1e3, device / 1e3, kernels / 1e3)


class Account(ctypes.Structure):
    _fields_ = (("rates", wire.Rates), ("state", c_double * 3))


class Program:
    def __init__(self, library):
        self.library, self.time = library, 0
        self.account = Account(rates.fitted([timing(size, *times) for size, times in MEASURED.items()]))
        library.pays.restype = c_bool

    def is_served(self, size, is_crowded=False):
        numbers = map(c_double, (2 * size**3, 12 * size**2, self.time))
        return self.library.pays(byref(self.account), *numbers, c_bool(is_crowded))

    def call(self, size, *device_times):
        """A call for each of those milliseconds, which it takes if it is served. Gives how many were."""
        served = 0
        for device in device_times:
            call = timing(size, MEASURED[size][0], device, MEASURED[size][2])
            if self.is_served(size):
                self.time, served = self.time + call.device, served + 1
                self.library.settle(byref(self.account), byref(call), c_double(self.time))
            else:
                self.time += call.host
        return served


@pytest.fixture
def program(run, tmp_path):
    (tmp_path / "wire.h").write_text(generated.sources()["wire.h"])
    source = wire.__file__.replace("wire.py", "shim/account.c")
    return Program(ctypes.CDLL(run.compile(source, "-shared", "-fPIC", f"-I{tmp_path}")))


def test_sizes_between_the_timed_ones_pay_what_their_small_copies_cost(program):
    sizes = 128, 256, 512, 640, 768, 896, 1024, 1500, 4096, 30_000
    assert [*filter(program.is_served, sizes)] == [1024, 1500, 4096, 30_000]


def test_only_long_calls_are_served_while_the_hosts_threads_spin(program):
    assert [size for size in MEASURED if program.is_served(size, is_crowded=True)] == [4096]


def test_the_stalls_after_one_call_on_the_host_bar_nothing(program):
    after_each = [3.2] * 40 + [1.15] * 1000
    assert program.call(1024, *after_each * 5) == 5 * len(after_each)


def test_a_program_that_was_stopped_during_a_call_is_still_served(program):
    assert program.call(2048, 3_600_000, *[2.9] * 100) == 101


@pytest.mark.parametrize(
    ("size", "device_times"),
    [(1024, [3.2]), (1024, [1.15, 1.15, 12]), (4096, [20_000])],
    ids=["always slower", "stalling now and then", "shared with a long kernel"],
)
def test_a_device_that_has_become_slower_costs_about_a_hundredth(program, size, device_times):
    calls = device_times * (200_000 // len(device_times))
    assert program.call(size, *calls) > 3, "it is tried again"
    assert program.time < 1.02 * len(calls) * MEASURED[size][0] / 1e3


def test_copies_that_wait_for_cores_are_barred_though_the_call_itself_is_a_little_quicker(program):
    assert program.call(2048, *[11] * 1000) < 100
    assert program.is_served(4096)
    program.time += 60
    assert program.call(2048, *[2.9] * 1000) == 1000
