"""The rates that decide where a host call goes, on a machine that is made up."""

import json

import pytest

from tuitune.native import rates
from tuitune.native.interfaces import ROUTINES
from tuitune.native.wire import HostLibrary, Shape, Timing


def test_the_device_is_not_timed_while_the_hosts_threads_still_spin(monkeypatch, tmp_path):
    # By size, the milliseconds on the host, on the device while the host's threads spin, and after that.
    times = {256: (0.17, 0.22, 0.22), 512: (1.2, 1.5, 0.5), 1024: (12, 15, 1.5), 2048: (71, 20, 5.3)}
    rests = []

    def time_size(kind, size):
        host, disturbed, quiet = (1e-3 * one for one in times[size])
        device = quiet if sum(rests) > 2**28 / 2e9 else disturbed
        rests.clear()
        return Timing(2 * size**3, 24 * size**2, host, device, device / 20)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(rates.time, "sleep", rests.append)
    gemm = [routine.name for routine in ROUTINES].index("gemm")
    found = rates.rates_for(HostLibrary(Shape(gemm, b"d"), threads=16), time_size, lambda: "GPU")
    assert found.overhead[1] + 2 * 512**3 * found.per_flop == pytest.approx(0.5e-3)


def test_a_file_with_more_sizes_than_the_rates_hold_is_measured_again(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(rates.time, "sleep", lambda seconds: None)
    asked = HostLibrary(Shape(0, b"d")), lambda kind, size: Timing(size, size, 1, 1, 1), lambda: "GPU"
    rates.rates_for(*asked)
    (path,) = tmp_path.glob("tuitune/rates/*")
    path.write_text(json.dumps({"timings": json.loads(path.read_text())["timings"] * 9}))
    assert rates.rates_for(*asked).sizes == 1
