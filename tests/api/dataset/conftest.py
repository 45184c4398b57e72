import numpy as np
import pytest

import gbjit as gb


@pytest.fixture(scope="session")
def mixed():
    """Every kind of feature: three tiles of 8-bit ones, with 16-bit and unusable ones between."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1003, 40))
    X[rng.random(len(X)) < 0.2, :3] = np.nan
    X[:, 3] = 0
    X[rng.random(len(X)) < 0.8, 4] = 2.5
    X[:, 5] = rng.integers(-1, 9, len(X))
    max_bins = [1000 if j in (1, 7, 20) else 3 + 6 * j for j in range(40)]
    names = [f"f{j}" for j in range(40)]
    return gb.Dataset(
        X, feature_name=names, categorical_feature=[5], max_bin_by_feature=max_bins,
        min_data_in_bin=1,
    )  # fmt: skip


@pytest.fixture(scope="session")
def small():
    """Bins [1, 2, 3, 1, 4] of 5, with 4 missing; none; and categorical [1, 2, 1, 0, 1] of 3."""
    X = np.array([[1, 0, 7], [2, 0, 3], [3, 0, 7], [1, 0, -1], [np.nan, 0, 7]])
    return gb.Dataset(
        X, feature_name=["x", "zero", "c"], categorical_feature=[2], min_data_in_bin=1
    )
