"""A whole booster from `Partition` and `find_best_split`, beside `train`."""

import numpy as np
from sklearn.metrics import log_loss

import gbjit as gb

N_ROUNDS = 20


def grow(ds, stats, n_leaves=31):
    partition, tree = gb.Partition(ds), gb.Tree(ds)
    hists = {0: ds.construct_histograms(stats)}
    splits, gains, fresh, sizes = {}, {}, [0], partition.leaf_sizes
    while True:
        for leaf in fresh:
            if split := gb.find_best_split(ds, hists[leaf], n_rows=sizes[leaf]):
                splits[leaf], gains[leaf] = split, split.gain
        if not gains:
            break
        del gains[leaf := max(gains, key=gains.get)]
        tree.split(leaf, splits[leaf])
        new_leaf = partition.split(leaf, splits[leaf])
        if tree.n_leaves == n_leaves:
            break
        sizes = partition.leaf_sizes
        small, large = fresh = sorted([leaf, new_leaf], key=sizes.item)
        built = ds.construct_histograms(stats, rows=partition.rows(small))
        hists[small], hists[large] = built, hists[leaf] - built
    return tree, partition


def boost(ds, learning_rate=0.1, n_rounds=N_ROUNDS):
    objective = gb.Objective("binary", ds)
    booster = gb.Booster(base_score=objective.start, link=objective.link)
    scores = np.full(ds.n_rows, objective.start)
    for _ in range(n_rounds):
        stats = objective(scores)
        tree, partition = grow(ds, stats)
        grad, hess = partition.sums(stats).T
        tree.leaf_values = -learning_rate * grad / hess
        scores += tree.leaf_values[partition.leaf_index()]
        booster.append(tree)
    return booster


def main():
    from examples.flights import hold_out, load_flights  # asv reads this file outside its package

    X, y, X_test, y_test = hold_out(*load_flights())
    ds = gb.Dataset(X, y)
    own = log_loss(y_test, boost(ds).predict(X_test))
    built_in = log_loss(y_test, gb.train({"objective": "binary"}, ds, N_ROUNDS).predict(X_test))
    print(f"held-out log loss {own:.4f}; train's is {built_in:.4f}")
    assert abs(own / built_in - 1) < 0.01


if __name__ == "__main__":
    main()
