import numpy as np
import scipy.sparse

import gbjit as gb
from gbjit import plot
from tests.api.integrations.plot.drawn import overlaps, rectangles, words


def test_each_line_marks_its_features(ax):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(4)[rng.integers(0, 4, 400)], rng.normal(size=400), np.zeros(400)])
    ds = gb.Dataset(X[:, [0, 4, 1, 2, 5, 3]], feature_name=list("abcdef"))
    assert plot.feature_groups(ds, ax=ax) is ax
    assert words(ax.get_yticklabels()) == ["bundle: 4 features", "dense: b", "unusable: e"]
    marked = [rectangles(line)[0].round().tolist() for line in ax.collections]
    assert marked == [[0, 2, 3, 5], [1], [4]]
    assert words(ax.get_xticklabels()) == list("abcdef")
    assert ax.get_title("left").startswith("6 features in 2 groups")


def test_a_wide_dataset_is_summed_up():
    rng, n = np.random.default_rng(0), 2000
    one_hot = scipy.sparse.csr_array((np.ones(n), (np.arange(n), np.arange(n) % 500)), (n, 99_960))
    X = scipy.sparse.hstack([scipy.sparse.csr_array(rng.normal(size=(n, 40))), one_hot], "csr")
    ax = plot.feature_groups(gb.Dataset(X))
    assert words(ax.get_yticklabels()) == [
        "40 × dense: 40 features", "bundle: 500 features", "unusable: 99,460 features",
    ]  # fmt: skip
    assert "a mark spans 500" in ax.get_xlabel() and not overlaps(ax.get_yticklabels())
    np.testing.assert_allclose(ax.collections[1].get_alpha(), 0.35 + 0.65 * np.array([0.92, 0.08]))


def test_the_smallest_of_many_bundles_share_a_line(ax):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(k)[rng.integers(0, k, 3000)] for k in [4] * 10 + [5] * 20])
    labels = words(plot.feature_groups(gb.Dataset(X), ax=ax).get_yticklabels())
    assert labels == ["bundle: 5 features"] * 20 + ["10 × bundle: 40 features"]
