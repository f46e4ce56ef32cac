"""Moved to tuitune.display.logbook."""

from tuitune.display.logbook import KINDS, Entry, Filter, Group, Logbook, entry_of

__all__ = ["KINDS", "Entry", "Filter", "Group", "Logbook", "entry_of"]
