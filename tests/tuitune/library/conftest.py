import pytest

from tuitune import blas
from tuitune.library.host_calls import default_queue


@pytest.fixture(scope="session")
def queue():
    return default_queue("")


@pytest.fixture
def fresh_library():
    """For a test that changes what the library has read, or would read."""
    blas.reload()
    yield
    blas.reload()
