import gc
import time
import weakref

import pytest

from tuitune.ui import collector


class Loop:
    def __init__(self):
        self.itself = self


@pytest.fixture
def old_garbage():
    """Only a full collection finds it."""
    thresholds = gc.get_threshold()
    collector.take_over()
    garbage = Loop()
    gc.collect()
    alive = weakref.ref(garbage)
    del garbage
    yield alive
    gc.set_threshold(*thresholds)
    gc.unfreeze()


@pytest.mark.skipif(not gc.get_threshold()[2], reason="this Python collects in small steps by itself")
@pytest.mark.parametrize(
    ("rest", "collections", "is_freed"), [(0, 20, False), (60, 20, True), (60, 1, False), (0, 600, True)]
)
def test_garbage_waits_for_a_pause_in_the_keys_but_not_for_ever(old_garbage, rest, collections, is_freed):
    for _ in range(collections):
        gc.collect(1)
    collector.collect_if_at_rest(time.monotonic() - rest)
    assert (old_garbage() is None) == is_freed
