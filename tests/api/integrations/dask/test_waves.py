"""What the workers exchange for a tree."""

import dask.array as da
import numpy as np
import pytest

import gbjit as gb
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import row_split
from tests.api.boosting.problems import small_set
from tests.api.integrations.dask.clusters import assert_same_trees, spread
from tests.api.trees.problems import PLAIN, newton_gain


def test_a_tree_of_255_leaves_takes_at_most_70_exchanges(client, monkeypatch):
    X = np.random.default_rng(0).normal(size=(30_000, 8))
    ds = gb.dask.Dataset(client, da.from_array(X), np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2])
    ranks, send, counts = [], Peers._send_parts, []  # rank 2 sends once in each exchange
    monkeypatch.setattr(Peers, "_send_parts", lambda p, *a: ranks.append(p.rank) or send(p, *a))
    count = [lambda _: counts.append(ranks.count(2))]
    booster = gb.dask.train(client, {"num_leaves": 255}, ds, None, 6, callbacks=count)
    assert {tree.n_leaves for tree in booster.trees} == {255}
    assert 2 * 8 <= np.diff(counts).min() <= np.diff(counts).max() <= 70


@pytest.mark.parametrize(
    ("params", "hooks"),
    [
        ({"monotone_constraints": [1, 0, 0, -1, 0]}, {}),
        ({"feature_fraction": 0.4, "bagging_fraction": 0.6, "bagging_freq": 1}, {}),
        ({"grow_policy": "oblivious", "num_leaves": 8}, {}),
        ({"histogram_pool_size": 0, "use_quantized_grad": True}, {}),
        ({}, {"gain": newton_gain, "gain_params": PLAIN}),
    ],
)
def test_wide_data_gives_the_same_trees_for_fewer_bytes(client, params, hooks, monkeypatch):
    def trained():
        ds = spread(client, small_set("regression"), categorical_feature=[4])
        booster = gb.dask.train(client, params, ds, None, 4, **hooks)
        return booster, ds._team.call(lambda p: p.allreduce(p.bytes_sent), ds._team.peers)

    plain, all_bytes = trained()
    monkeypatch.setattr(row_split, "WIDE_BINS", 0)
    wide, fewer_bytes = trained()
    assert_same_trees(wide, plain)
    assert fewer_bytes < all_bytes or params.get("grow_policy")  # whose gains are sent too
