"""Random tables with every field, and what it means for two datasets to be the same."""

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, issparse

SEEDS = st.integers(0, 2**32)
FORMS = pytest.mark.parametrize("form", [np.array, csr_array], ids=["dense", "sparse"])
OPTIONS = {"categorical_feature": [2], "min_data_in_bin": 1, "max_bin": 400}
FIELDS = "label", "weight", "base_margin", "position", "group_ptr", "query_weights"


def random_table(rng, n_rows=350):
    """16-bit, unusable, categorical, mostly 2.5, partly missing, and three of mostly zeros."""
    X = rng.normal(size=(n_rows, 8))
    X[:, 1], X[:, 2] = 0, rng.integers(-1, 6, n_rows)
    X[rng.random(n_rows) < 0.85, 3] = 2.5
    X[rng.random(n_rows) < 0.2, 4] = np.nan
    X[:, 5:] *= rng.integers(0, 20, (n_rows, 1)) == [0, 1, 1]
    return X + 0


def random_fields(rng, n_rows=350):
    return {
        "label": rng.normal(size=(n_rows, 2)),
        "weight": rng.random(n_rows),
        "init_score": rng.normal(size=(n_rows, 3)),
        "position": rng.integers(0, 9, n_rows),
    }


def taken(fields, rows):
    return {name: values[rows] for name, values in fields.items()}


def bins_of(ds):
    lines = [ds.feature_bins(j) for j in range(ds.n_features)]
    return np.array(lines, np.int64).reshape(ds.n_features, ds.n_rows).T


def raw_of(ds):
    return ds.get_data().toarray() if issparse(ds.get_data()) else ds.get_data()


def assert_same(ds, expected):
    assert ds.bin_mappers == expected.bin_mappers
    assert ds.feature_names == expected.feature_names
    assert_array_equal(bins_of(ds), bins_of(expected))
    stats = np.random.default_rng(0).normal(size=(ds.n_rows, 2))
    for rows in None, np.arange(0, ds.n_rows, 3):
        assert_array_equal(*(d.construct_histograms(stats, rows=rows) for d in (ds, expected)))
    for name in FIELDS:
        field = getattr(ds.info, name)
        assert_array_equal(field, getattr(expected.info, name), name, strict=True)
        assert field is None or not field.flags.writeable
