"""Bags and GOSS samples against references that draw one number at a time."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.kernels.objectives.sampling import ROWS_PER_STREAM, next_state

pytestmark = pytest.mark.debug_modes


def streams(seed):
    """Return a function that draws a number below 1 from a row's stream."""
    states = {}

    def draw(row):
        stream = row // ROWS_PER_STREAM
        states[stream] = next_state(states.get(stream, seed + stream))
        return (states[stream] >> 16 & 0x7FFF) / 0x8000

    return draw


@pytest.mark.parametrize("n_rows", [1, 1024, 2500])
@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.999])
def test_bags(n_threads, n_rows, fraction):
    p = Parameters({}, {}, bagging_fraction=fraction, bagging_freq=1, bagging_seed=-2)
    sampler = RowSampler(n_rows, p, n_threads)
    draw = streams(p.bagging_seed)
    for iteration in range(3):
        expected = [row for row in range(n_rows) if draw(row) < fraction]
        assert sampler.draw(iteration, None).tolist() == expected


@pytest.mark.parametrize("n_rows", [1, 9, 2500])
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("decimals", [0, 9])  # few decimals make many rows tie for the top
def test_goss(n_threads, n_rows, n_outputs, decimals):
    p = Parameters({}, {}, data_sample_strategy="goss", learning_rate=1.0)
    sampler = RowSampler(n_rows, p, n_threads)
    draw = streams(p.bagging_seed)
    n_top = max(1, int(n_rows * p.top_rate))
    n_others = int(n_rows * p.other_rate)
    for iteration in 1, 2:
        rng = np.random.default_rng(iteration)
        stats = np.float32(rng.normal(size=(n_outputs, n_rows, 2)).round(decimals))
        sizes = np.abs(stats.prod(axis=2)).sum(axis=0)
        is_top = sizes >= np.sort(sizes)[-n_top]
        others = []
        for n_seen, row in enumerate(np.flatnonzero(~is_top).tolist()):
            if draw(row) < (n_others - len(others)) / (n_rows - n_top - n_seen):
                others.append(row)
        expected = stats.copy()
        expected[:, others] *= np.float32(n_rows - n_top) / np.float32(n_others or 1)
        assert sampler.draw(iteration, stats).tolist() == sorted([*is_top.nonzero()[0], *others])
        assert_array_equal(stats, expected)
