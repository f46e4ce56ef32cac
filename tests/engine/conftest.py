from tests.engine.rigging import pocl, rig  # noqa: F401
