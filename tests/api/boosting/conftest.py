import numpy as np
import pytest

import gbjit as gb


@pytest.fixture
def table():
    """400 rows of four features, and a noisy target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=400)


@pytest.fixture
def ds(table):
    return gb.Dataset(*table)
