"""The host's load."""

from collections import deque

import psutil


class Machine:
    def __init__(self) -> None:
        self.cores = psutil.cpu_count() or 1
        self.cpu: deque[float] = deque(maxlen=200)  # shares of all cores, the latest last
        self.memory_used = self.memory_total = 0
        psutil.cpu_percent()  # the first call only starts the measurement

    def sample(self) -> None:
        memory = psutil.virtual_memory()
        self.cpu.append(psutil.cpu_percent() / 100)
        self.memory_used, self.memory_total = memory.total - memory.available, memory.total
