"""A quantile regression forest: a row's distribution is that of the rows in its leaves.

Meinshausen, "Quantile Regression Forests", JMLR, 2006. A leaf keeps a few evenly spaced quantiles
of its rows, in place of them all.
"""

import numpy as np

import gbjit as gb
from examples.recipes.data import air_times

N_KEPT = 3  # of each leaf; each tree keeps others, so together they cover all the quantiles


def fit(X, y, n_trees=100, min_leaf=10):
    """Returns a function from rows and a list of quantiles to an (n_rows, len(q)) array."""
    ds, trees, rng = gb.Dataset(X), [], np.random.default_rng(0)
    stats = np.column_stack([y.mean() - y, np.ones(len(y))])
    grower = gb.TreeGrower(ds, num_leaves=len(y), min_data_in_leaf=min_leaf, max_depth=10)
    for t in range(n_trees):
        tree = grower.grow(stats, rows=np.sort(rng.integers(0, len(y), len(y))))
        kept = (np.arange(N_KEPT) + (t + 0.5) / n_trees) / N_KEPT
        tree.leaf_values = tree.partition(ds).quantiles(y, kept)
        trees.append(tree)

    def predict(X, q):
        binned = gb.Dataset(X, reference=ds)
        return np.quantile(np.hstack([tree.predict(binned) for tree in trees]), q, axis=1).T

    return predict


def main():
    train, _, (X, y) = air_times(4000)
    low, high = fit(*train, n_trees=30)(X, [0.05, 0.95]).T
    covered = np.mean((low <= y) & (y <= high))
    print(f"90% intervals cover {covered:.1%}, and are {np.mean(high - low):.0f} minutes wide")
    assert 0.86 < covered < 0.95
    assert np.mean(high - low) < 0.6 * y.std()


if __name__ == "__main__":
    main()
