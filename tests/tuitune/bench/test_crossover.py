import pytest

from tuitune.bench.crossover import crossover


@pytest.mark.parametrize(
    ("true_size", "found"), [(1, 16), (100, 128), (700, 768), (1025, 1536), (4096, 4096), (5000, 0)]
)
def test_the_size_found_is_one_at_which_the_device_has_won(true_size, found):
    tried = []
    result = crossover(lambda size: tried.append(size) or size >= true_size, 4096)
    assert result == (found, 4096)
    assert len(tried) <= 10 and max(tried) <= 4096 and (not found or found in tried)


def test_a_win_below_a_loss_does_not_count():
    assert crossover(lambda size: size == 4096, 8192).size == 0
    assert crossover(lambda size: size != 1024, 4096).size == 1536
