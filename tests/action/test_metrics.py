import numpy as np
import pytest

from anyview.action.metrics import accuracy, mean_average_precision


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 10), (200, 200)])
def test_intervals_are_wilsons(right, count):
    # Wilson's ends are the shares p from which the observed one lies 1.96 standard errors.
    share, widening = right / count, 1.959964**2 / count
    expected = sorted(np.roots([1 + widening, -2 * share - widening, share**2]))
    assert accuracy(np.arange(count) < right)["interval"] == pytest.approx(list(expected), abs=1e-6)


def test_mean_average_precision():
    scores = np.array([[0.9, 0.5, 0.1], [0.8, 0.5, 0.2], [0.7, 0.5, 0.3], [0.1, 0.5, 0.4]])
    truth = np.array([[1, 1, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0]], bool)
    assert mean_average_precision(scores, truth) == pytest.approx(((1 + 2 / 3) / 2 + 1 / 4) / 2)
