"""Until its importers use the new name."""

from tuitune.display.against_host import host_facts, host_rows

__all__ = ["host_facts", "host_rows"]
