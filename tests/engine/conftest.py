from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
