"""Data and gains that the tests share, because each new gain costs a compilation."""

import numpy as np

import gbjit as gb

POLICIES = "leafwise", "depthwise", "oblivious"
MISSING = {"nan": {}, "zero": {"zero_as_missing": True}, "none": {"use_missing": False}}
NO_VETO = -1
PLAIN = 1.0, NO_VETO, 0.0


def newton_gain(left, right, parent, feature, params):
    """`params` are an L2 penalty, a feature to veto, and the gain to give that one."""
    if feature == params[1]:
        return params[2]
    score = left[0] * left[0] / (left[1] + params[0]) + right[0] * right[0] / (right[1] + params[0])
    return score - parent[0] * parent[0] / (parent[1] + params[0])


def mean_key(sums, params):
    return np.nan if sums[1] % 7 == 0 else sums[0] / sums[1]


CUSTOM = {"gain": newton_gain, "gain_params": PLAIN}
GAINS = {
    "built-in": {"min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1},
    "custom": CUSTOM | {"min_data_in_leaf": 5},
}


def problem(seed=0, missing="nan", n_rows=600):
    """X, its dataset, and whole-numbered gradients and Hessians, whose sums are exact.

    Column 2 is unusable, 4 and 5 are categorical, and 6 has one value besides NaN.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 7))
    X[:, 1], X[:, 2], X[:, 6] = rng.integers(-2, 3, n_rows), 0, 0
    X[:, 4], X[:, 5] = rng.integers(0, 3, n_rows), rng.integers(0, 9, n_rows)
    signal = X[:, 0] * np.sign(X[:, 1]) + X[:, 3] + np.sin(2 * X[:, 5]) + (X[:, 4] == 1)
    holes = rng.random(X.shape) < [0.2, 0.1, 0, 0, 0, 0.1, 0.4]
    X[holes] = np.nan
    signal += holes @ rng.normal(size=7) + rng.normal(size=n_rows)
    ds = gb.Dataset(X, categorical_feature=[4, 5], max_bin=10, **MISSING[missing])
    return X, ds, np.column_stack([np.round(20 * signal), rng.integers(1, 4, n_rows)])


def with_unit_hessians(stats):
    """LightGBM's rules estimate counts from Hessians, and with these they are right."""
    return np.column_stack([stats[:, 0], np.ones(len(stats))])


def depths(tree):
    """The depth of the leaf that each split divided."""
    of_leaf, found = [0], []
    for leaf, _ in tree.splits:
        found.append(of_leaf[leaf])
        of_leaf[leaf] += 1
        of_leaf.append(of_leaf[leaf])
    return found


def random_tree(ds, n_leaves, rng, features=None):
    """Arbitrary rules, and the partition that they make. Most divide a leaf that has rows."""
    tree, partition = gb.Tree(ds), gb.Partition(ds)
    features = features or np.flatnonzero(np.diff(ds.bin_offsets))
    of_row = np.zeros(ds.n_rows, int)
    for _ in range(n_leaves - 1):
        j = rng.choice(features)
        n_bins, is_categorical = ds.bin_mappers[j].n_bins, ds.bin_mappers[j].is_categorical
        threshold = rng.random(n_bins) < 0.5 if is_categorical else rng.integers(n_bins)
        split = gb.Split(j, threshold, default_left=rng.integers(2))
        leaf = rng.choice(of_row) if rng.random() < 0.9 else rng.integers(tree.n_leaves)
        tree.split(leaf, split)
        new_leaf = partition.split(leaf, split)
        of_row[partition.rows(new_leaf)] = new_leaf
    return tree, partition


def assert_same_tree(tree, expected):
    assert tree.splits == expected.splits
    assert [s.gain for _, s in tree.splits] == [s.gain for _, s in expected.splits]
    np.testing.assert_array_equal(tree.leaf_stats, expected.leaf_stats)
    np.testing.assert_array_equal(tree.leaf_values, expected.leaf_values)
