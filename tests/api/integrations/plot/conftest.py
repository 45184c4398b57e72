import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import gbjit as gb

matplotlib.use("agg")


@pytest.fixture
def ax():
    return Figure((10, 5)).subplots()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="package")
def table():
    """A frame with each kind of feature, and a target that depends on them all."""
    rng, n = np.random.default_rng(0), 20_000
    size, kind, city = rng.normal(size=n), rng.integers(0, 12, n), rng.integers(0, 1000, n)
    rank = rng.integers(-1, 3, n)
    y = size + rng.normal(size=12)[kind] + rng.normal(size=1000)[city] + rank + rng.normal(size=n)
    X = {
        "size": size,
        "gappy": np.where(rng.random(n) < 0.2, np.nan, size.round(1)),
        "kind": pd.Categorical.from_codes(kind, list("abcdefghijkl")),
        "city": pd.Categorical.from_codes(city, [f"c{i}" for i in range(1000)]),
        "rank": pd.Categorical.from_codes(rank, ["low", "mid", "high"], ordered=True),
        "constant": np.zeros(n),
    }
    return pd.DataFrame(X), y


@pytest.fixture(scope="package")
def ds(table):
    return gb.Dataset(table[0])


@pytest.fixture(scope="package")
def hist(ds, table):
    return ds.construct_histograms(table[1], count=True)
