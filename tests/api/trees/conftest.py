import numpy as np
import pytest

import gbjit as gb
from tests.api.trees.problems import problem


@pytest.fixture(scope="session")
def ds():
    return problem()[1]


@pytest.fixture
def stats():
    return problem()[2]


@pytest.fixture(scope="session")
def small():
    """Bins [1, 2, 3, 1, 4] of 5, with 4 missing; none; and categorical [1, 2, 1, 0, 1] of 3."""
    X = np.array([[1, 0, 7], [2, 0, 3], [3, 0, 7], [1, 0, -1], [np.nan, 0, 7]])
    return gb.Dataset(
        X, feature_name=["x", "zero", "c"], categorical_feature=[2], min_data_in_bin=1
    )
