"""Tables whose features land in every kind of store."""

import numpy as np

PLAIN = {"enable_bundle": False, "is_enable_sparse": False}


def exclusive(rng, n_rows, n_cols, values):
    """Columns of which each row uses at most one."""
    block = np.zeros((n_rows, n_cols + 1))
    block[np.arange(n_rows), rng.integers(0, n_cols + 1, n_rows)] = rng.choice(values, n_rows)
    return block[:, 1:]


def entangled(rng, n_rows, n_cols):
    """Sparse columns that all use row 0."""
    is_entry = rng.random((n_rows, n_cols)) < rng.uniform(0, 0.2, n_cols)
    is_entry[0] = True
    return np.where(is_entry, rng.choice([-2, -1, 1, 2, 3, np.nan], (n_rows, n_cols)), 0)


BLOCKS = {
    "dense": lambda rng, n: rng.normal(size=(n, 3)),
    "4-bit": lambda rng, n: rng.choice([-1, 0, 1, 2, 3, np.nan], (n, rng.integers(10, 40))),
    "one-hot": lambda rng, n: exclusive(rng, n, 12, [1]),
    "signed bundle": lambda rng, n: exclusive(rng, n, 6, [-2, -1, 1, np.nan]),
    "usually 5": lambda rng, n: exclusive(rng, n, 8, [-5, 2]) + 5,
    "wide bundle": lambda rng, n: exclusive(rng, n, 5, rng.normal(size=n)),
    "multi-value": lambda rng, n: entangled(rng, n, rng.choice([30, 200])),
}


def table(seed, n_rows, names=BLOCKS, shuffle=False):
    rng = np.random.default_rng(seed)
    X = np.hstack([np.zeros((n_rows, 1)), *(BLOCKS[name](rng, n_rows) for name in names)])
    return rng.permutation(X, axis=1) if shuffle else X
