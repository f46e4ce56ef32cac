"""NVIDIA's cards, through the library that `nvidia-smi` uses."""

from collections.abc import Callable
from typing import Any

import pynvml

from tuitune.engine.host.sensors import reading
from tuitune.engine.host.sensors.processes import Namer
from tuitune.engine.host.sensors.reading import Process, Reading

_THROTTLES = {
    reading.HEAT: pynvml.nvmlClocksThrottleReasonSwThermalSlowdown
    | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
    reading.POWER_LIMIT: pynvml.nvmlClocksThrottleReasonSwPowerCap,
    reading.POWER_SUPPLY: pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
    reading.CLOCK_SETTING: pynvml.nvmlClocksThrottleReasonApplicationsClocksSetting,
}
_FATAL = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)


def card_at(address: str) -> "Card | None":
    """None without NVIDIA's own driver."""
    try:
        pynvml.nvmlInit()
        return Card(pynvml.nvmlDeviceGetHandleByPciBusId(address))
    except pynvml.NVMLError:
        return None


class Card:
    def __init__(self, handle: Any) -> None:
        self._handle, self._namer = handle, Namer()

    def read(self) -> Reading:
        try:
            return self._read()
        except pynvml.NVMLError as error:
            return Reading(trouble=f"the driver says: {error}")

    def _read(self) -> Reading:
        ask = self._ask
        # The first version counts what the driver keeps for itself as used, and `nvidia-smi` does not.
        memory = ask(pynvml.nvmlDeviceGetMemoryInfo, pynvml.nvmlMemory_v2) or ask(
            pynvml.nvmlDeviceGetMemoryInfo
        )
        power, power_limit = ask(pynvml.nvmlDeviceGetPowerUsage), ask(pynvml.nvmlDeviceGetEnforcedPowerLimit)
        rates = ask(pynvml.nvmlDeviceGetUtilizationRates)
        lists = pynvml.nvmlDeviceGetComputeRunningProcesses, pynvml.nvmlDeviceGetGraphicsRunningProcesses
        users = {one.pid: one.usedGpuMemory for query in lists for one in ask(query) or ()}
        return Reading(
            temperature=ask(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
            temperature_limit=ask(
                pynvml.nvmlDeviceGetTemperatureThreshold, pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
            ),
            clock=ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
            clock_limit=ask(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM),
            power=power and power / 1000,
            power_limit=power_limit and power_limit / 1000,
            memory=memory.used if memory else None,
            memory_limit=memory.total if memory else None,
            load=rates.gpu if rates else None,
            throttled_by=_causes(ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons) or 0),
            processes=self._namer.identified(Process(pid, memory=used) for pid, used in users.items()),
        )

    def _ask(self, query: Callable[..., Any], *arguments: object) -> Any:
        """None for what this card or driver does not report."""
        try:
            return query(self._handle, *arguments)
        except pynvml.NVMLError as error:
            if error.value in _FATAL:
                raise
            return None


def _causes(bits: int) -> tuple[str, ...]:
    named = tuple(cause for cause, mask in _THROTTLES.items() if bits & mask)
    return named or (reading.HARDWARE,) * bool(bits & pynvml.nvmlClocksThrottleReasonHwSlowdown)
