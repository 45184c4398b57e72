"""XGBoost's `exact` method: try every threshold of every feature, by walking sorted columns."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer

import gbjit as gb

ETA, LAMBDA, MIN_CHILD_WEIGHT, MIN_GAIN = 0.3, 1.0, 1.0, 1e-6  # XGBoost's defaults


class Node(NamedTuple):
    feature: int
    threshold: float  # a value below it goes left
    default_left: bool
    left: "Node | float"
    right: "Node | float"


def score(sums):
    grad, hess = sums.T
    return np.where(hess >= MIN_CHILD_WEIGHT, grad**2 / (hess + LAMBDA), -np.inf)


def candidates(columns, stats, in_node):
    """For each feature and each way that missing values can go: the best gain, and its rule."""
    total = stats[in_node].sum(axis=0)
    for feature, (rows, values) in enumerate(columns):
        rows, values = rows[in_node[rows]], values[in_node[rows]]  # still in order of value
        if len(rows):
            above = np.append(values[1:], np.inf)  # the last threshold leaves only missing values
            ends = np.flatnonzero(values < above)
            below = stats[rows].cumsum(axis=0)[ends]
            for default_left in False, True:
                left = below + default_left * (total - below[-1])
                gains = score(left) + score(total - left) - total[0] ** 2 / (total[1] + LAMBDA)
                at = ends[gains.argmax()]
                yield gains.max(), feature, (float(values[at]) + float(above[at])) / 2, default_left


def grow(columns, stats, in_node, max_depth):
    found = candidates(columns, stats, in_node) if max_depth else ()
    gain, *rule = max(found, key=lambda candidate: candidate[0], default=[0])
    if gain <= MIN_GAIN:
        grad, hess = stats[in_node].sum(axis=0)
        return -ETA * grad / (hess + LAMBDA)
    sides = goes_left(columns, *rule), ~goes_left(columns, *rule)
    return Node(*rule, *(grow(columns, stats, in_node & side, max_depth - 1) for side in sides))


def goes_left(columns, feature, threshold, default_left):
    rows, values = columns[feature]
    mask = np.full(columns.n_rows, default_left)
    mask[rows] = values < np.float64(threshold)
    return mask


def predict(node, columns):
    if not isinstance(node, Node):
        return node
    left, right = predict(node.left, columns), predict(node.right, columns)
    return np.where(goes_left(columns, *node[:3]), left, right)


def boost(dm, n_rounds, max_depth=3):
    [columns] = dm.get_sorted_column_batches()
    trees, scores = [], np.zeros(dm.n_rows)
    for _ in range(n_rounds):
        p = 1 / (1 + np.exp(-scores))
        stats = np.column_stack([p - dm.info.label, p * (1 - p)])
        trees.append(grow(columns, stats, np.ones(dm.n_rows, bool), max_depth))
        scores += predict(trees[-1], columns)
    return trees


def main():
    X, y = load_breast_cancer(return_X_y=True)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    dm, is_held_out = gb.DMatrix(X, y), np.arange(len(y)) % 4 == 0
    trees = boost(dm.slice(~is_held_out), n_rounds=20)
    [columns] = dm.slice(is_held_out).get_column_batches()
    accuracy = np.mean((sum(predict(tree, columns) for tree in trees) > 0) == y[is_held_out])
    print(f"held-out accuracy {accuracy:.3f}, with a tenth of the values missing")
    assert accuracy > 0.93


if __name__ == "__main__":
    main()
