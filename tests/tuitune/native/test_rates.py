"""The rates that decide where a host call goes, on a machine that is made up."""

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
