"""The search on the device, beside the CPU's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gbjit as gb
from gbjit.api.backends.search import SplitSearch
from gbjit.kernels.cuda import histogram, partition, runtime, search
from gbjit.kernels.cuda.compiler import kernel
from gbjit.kernels.cuda.memory import Buffer

SIZE = 400 if runtime.IS_SIMULATED else 100_000
RULES = [
    {},
    {"lambda_l1": 0.5, "lambda_l2": 2, "min_gain_to_split": 1, "min_sum_hessian_in_leaf": 15},
    {"max_delta_step": 0.9, "path_smooth": 5},
    {"monotone_constraints": [1, -1, 1, 0, 0, 0, 0], "grow_policy": "depthwise"},
    {"max_cat_threshold": 2, "cat_l2": 1, "max_depth": 3},
    {"max_cat_to_onehot": 20, "histogram_pool_size": 0.004},
]


def problem(seed):
    """Missing values above and below the commonest bin, a sparse feature, and two categorical."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(SIZE, 7))
    X[:, 2] = X[:, 2].clip(0.3)
    X[:, 3] *= rng.random(SIZE) < 0.15
    X[:, 4], X[:, 5], X[:, 6] = rng.integers(0, (12, 3, 2), (SIZE, 3)).T
    grad = np.sin(2 * X * rng.normal(size=7)).sum(axis=1) + rng.normal(size=SIZE)
    for j in 1, 2, 4:
        grad += (is_missing := rng.random(SIZE) < 0.15) * rng.normal()
        X[is_missing, j] = np.nan
    ds = gb.Dataset(X, categorical_feature=[4, 5], max_bin=15, zero_as_missing=seed % 3 == 2)
    return X, ds, np.column_stack([grad, rng.uniform(0.2, 2, SIZE)])


@pytest.mark.parametrize("seed", range(2 * len(RULES)))
def test_the_device_finds_the_cpus_trees(seed, monkeypatch):
    X, ds, stats = problem(seed)
    options = {"num_leaves": 10, "min_data_in_leaf": 15, "min_data_per_group": 20, "cat_smooth": 5}
    options |= RULES[seed // 2]
    chosen = {"rows": np.arange(SIZE) % 5 > 0, "features": range(1, 7)} if seed % 2 else {}
    theirs = gb.TreeGrower(ds, **options).grow(stats, **chosen)
    monkeypatch.delattr(SplitSearch, "find")
    ours = gb.TreeGrower(ds.to("cuda"), **options).grow(stats, **chosen)
    assert ours.n_leaves == theirs.n_leaves > 4
    # A split ties with its mirror image, and with any that divides the node's rows alike.
    assert [s.feature for _, s in ours.splits] == [s.feature for _, s in theirs.splits]
    assert_allclose(*([s.gain for _, s in tree.splits] for tree in (ours, theirs)), 1e-8)
    seen = X[chosen.get("rows", slice(None))]
    for name in "leaf_values", "leaf_stats", "leaf_counts":
        assert_allclose(*(getattr(tree, name)[tree.apply(seen)] for tree in (ours, theirs)), 1e-8)


def test_each_step_shows_true_counts():
    _, ds, stats = problem(0)
    ours, theirs = (
        [sorted(tree.leaf_counts) for tree in gb.TreeGrower(own, num_leaves=4).steps(stats)]
        for own in (ds.to("cuda"), ds)
    )
    assert ours == theirs and len(ours) == 3


def test_a_round_of_63_leaves_waits_at_most_25_times(monkeypatch):
    X = np.random.default_rng(0).normal(size=(SIZE, 4))
    ds = gb.Dataset(X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2], max_bin=15, device="cuda")
    device, waits, launched, read = runtime.gpu(), [], [], []
    wait, launch, download = device.wait, kernel.__call__, Buffer.read

    def watch(progress):
        if progress.iteration:
            return
        monkeypatch.setattr(device, "wait", lambda *given: waits.append(wait(*given)))
        monkeypatch.setattr(kernel, "__call__", lambda k, *a: launched.append(k) or launch(k, *a))
        monkeypatch.setattr(Buffer, "read", lambda b: read.append(b.size) or download(b))

    booster = gb.train({"num_leaves": 63, "min_data_in_leaf": 2}, ds, 2, callbacks=[watch])
    n_waves = launched.count(partition.place_rows)
    assert booster.trees[1].n_leaves == 63 and n_waves < len(waits) <= 25
    for each in partition.mark_rows, histogram.sum_tiles, search.scan_features:
        assert n_waves <= launched.count(each) <= n_waves + 1  # the root's too
    assert read == [2]  # the root's sums
