"""Builds, checks and times a library's variants on the device, in a worker."""
