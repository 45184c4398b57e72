import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from gbjit.api.inputs.meta_info import FIELDS
from tests.oracles.quantiles import as_table

TYPES = ["q", "q", "q", "q", "q", "q", "c", "q"]
CATEGORICAL = [6]


def mixed(n_rows=400, seed=0):
    """Full, with gaps, mostly missing, constant, blank, one-hot, categorical, and negative."""
    rng = np.random.default_rng(seed)

    def thinned(values, share):
        return np.where(rng.random(n_rows) < share, values, np.nan)

    columns = [
        rng.normal(size=n_rows), thinned(rng.integers(-3, 4, n_rows), 0.7),
        thinned(rng.normal(size=n_rows), 0.1), np.full(n_rows, 2), thinned(0, 0), thinned(1, 0.2),
        thinned(rng.choice([0, 1, 2, 5], n_rows), 0.9), -rng.integers(1, 5, n_rows),
    ]  # fmt: skip
    return np.column_stack(columns).astype(np.float32)


def label_of(X, seed=0):
    signal = np.nan_to_num(X, nan=1.5) @ np.random.default_rng(0).normal(size=X.shape[1])
    return signal + np.random.default_rng(seed).normal(size=len(X)) > np.median(signal)


def all_fields(n_rows=6, n_features=2):
    rows = np.arange(n_rows)
    return {
        "label": np.column_stack([rows, -rows]),
        "weight": rows + 0.5,
        "group": [1, 2, n_rows - 3],
        "group_weight": [3, 4, 5],
        "base_margin": rows[:, None] * [0.25, 0.5, 1],
        "label_lower_bound": rows - 1,
        "label_upper_bound": np.where(rows % 2, np.inf, rows),
        "feature_names": [f"größe, {j}" for j in range(n_features)],
        "feature_types": ["int", "float"] * (n_features // 2),
        "feature_weights": np.arange(n_features),
    }


def towns(*names, ages=None):
    ages = np.arange(len(names)) if ages is None else ages
    return pd.DataFrame({"age": ages, "town": pd.Categorical(names)})


def assert_same_info(ours, theirs):
    for name in "n_rows", "n_features", "nnz", *FIELDS:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name, strict=True)


def assert_same_matrix(ours, theirs):
    assert type(ours) is type(theirs) and ours.levels == theirs.levels
    assert_array_equal(as_table(ours.get_data()), as_table(theirs.get_data()))
    assert_same_info(ours.info, theirs.info)
