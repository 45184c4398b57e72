"""A whole booster from `Partition` and `find_best_split`, beside `train`."""

import numpy as np
from sklearn.metrics import log_loss

import gbjit as gb
from examples.flights import hold_out, load_flights

N_ROUNDS = 20


def grow(ds, stats, n_leaves=31):
    partition, tree = gb.Partition(ds), gb.Tree(ds)
    hists = {0: ds.construct_histograms(stats)}
    splits = {0: gb.find_best_split(ds, hists[0], n_rows=ds.n_rows)}
    while tree.n_leaves < n_leaves and any(splits.values()):
        leaf = max(filter(splits.get, splits), key=lambda leaf: splits[leaf].gain)
        new_leaf = tree.split(leaf, splits[leaf])
        partition.split(leaf, splits[leaf])
        sizes = partition.leaf_sizes
        small, large = sorted([leaf, new_leaf], key=sizes.item)
        built = ds.construct_histograms(stats, rows=partition.rows(small))
        hists[small], hists[large] = built, hists[leaf] - built
        for child in small, large:
            splits[child] = gb.find_best_split(ds, hists[child], n_rows=sizes[child])
    return tree, partition


def boost(ds, learning_rate=0.1):
    y = ds.info.label
    booster = gb.Booster(base_score=np.log(y.mean() / (1 - y.mean())), link="sigmoid")
    scores = np.full(ds.n_rows, booster.base_score)
    for _ in range(N_ROUNDS):
        p = 1 / (1 + np.exp(-scores))
        stats = p - y, p * (1 - p)
        tree, partition = grow(ds, stats)
        grad, hess = partition.sums(stats).T
        tree.leaf_values = -learning_rate * grad / hess
        scores += tree.leaf_values[partition.leaf_index()]
        booster.append(tree)
    return booster


def main():
    X, y, X_test, y_test = hold_out(*load_flights())
    ds = gb.Dataset(X, y)
    own = log_loss(y_test, boost(ds).predict(X_test))
    built_in = log_loss(y_test, gb.train({"objective": "binary"}, ds, N_ROUNDS).predict(X_test))
    print(f"held-out log loss {own:.4f}; train's is {built_in:.4f}")
    assert abs(own / built_in - 1) < 0.01


if __name__ == "__main__":
    main()
