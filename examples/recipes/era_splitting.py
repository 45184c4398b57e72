"""Era splitting: prefer splits that point the same way in every era, so that they outlast a shift.

DeLise, "Era Splitting: Invariant Learning for Decision Trees", 2023. This is its directional
criterion, with the usual gain to break ties, and a floor on the agreement.
"""

import numpy as np

import gbjit as gb

PARAMS = {"num_leaves": 8, "early_stopping_round": 10, "verbose": -1}
LEAST_MARGIN = 0.8  # of the votes, as a share of the eras


def agreement(left, right, parent, feature, params):
    """The sums are (n_eras, 2): each era's gradient and Hessian."""
    votes = gain = 0.0
    for era in range(len(parent)):
        if left[era, 1] > 0.5 and right[era, 1] > 0.5:
            gap = left[era, 0] / left[era, 1] - right[era, 0] / right[era, 1]
            votes += np.sign(gap)
            gain += gap**2 * left[era, 1] * right[era, 1] / parent[era, 1]
    return abs(votes) + gain / (1 + gain) if abs(votes) >= LEAST_MARGIN * len(parent) else -np.inf


def fit(X, y, eras, valid, by_era=True):
    ds = gb.Dataset(X, y, max_bin=31)
    hooks = {"by": eras, "gain": agreement} if by_era else {}
    return gb.train(PARAMS, ds, 100, valid_sets=gb.Dataset(*valid, reference=ds), **hooks)


def shifting(n_rows, n_eras, share_positive, seed):
    """Column 0 always matters. Column 1 matters more, but its sign depends on the era."""
    rng = np.random.default_rng(seed)
    X, eras = rng.normal(size=(n_rows, 6)), rng.integers(0, n_eras, n_rows)
    sign = np.where(eras < share_positive * n_eras, 1, -1)
    return X, np.sign(X[:, 0]) + 2 * sign * np.sign(X[:, 1]) + rng.normal(size=n_rows), eras


def problem(n_rows):
    """Training rows with their eras; and validation and test rows, after the sign has shifted."""
    later = (shifting(n_rows // 2, 20, 0.5, seed)[:2] for seed in (1, 2))
    return shifting(n_rows, 20, 0.8, 0), *later


def main():
    train, valid, (X, y) = problem(8000)
    by_era, plain = (np.mean((fit(*train, valid, on).predict(X) - y) ** 2) for on in (True, False))
    print(f"squared error after the shift: {by_era:.2f}, and {plain:.2f} without eras; 5 is best")
    assert by_era < 5.3 < plain


if __name__ == "__main__":
    main()
