import numpy as np
import pytest

import gbjit as gb
from gbjit.api.integrations.dask.cluster.team import WorkerGroup
from gbjit.api.integrations.dask.workers import calls
from tests.api.boosting.problems import shop, small_set
from tests.api.integrations.dask.clusters import assert_same_trees, spread


def test_each_worker_loads_its_share(client, tmp_path):
    frame, y = shop()
    frame.assign(y=y).to_csv(path := tmp_path / "shop.csv", index=False)
    options = {"label_column": "y", "categorical_feature": ["city", "size"]}
    ds, local = gb.dask.Dataset(client, path, **options), gb.Dataset(path, **options)
    assert ds._spread.rows.ptr.tolist() == [0, 100, 200, 300]
    assert (ds.bin_mappers, ds.feature_names) == (local.bin_mappers, local.feature_names)
    assert np.array_equal(client.compute(ds.label).result(), y)

    params = {"bagging_freq": 1, "bagging_fraction": 0.8}
    ours = gb.dask.train(client, params, ds, num_boost_round=3, valid_sets=[path])
    theirs = gb.train(params, local, 3, valid_sets=[gb.Dataset(path, reference=local)])
    np.testing.assert_allclose(ours.predict(frame), theirs.predict(frame))
    assert ours.evals_result["valid_0"]["l2"] == pytest.approx(theirs.evals_result["valid_0"]["l2"])
    assert "label_index=4" in ours.to_lightgbm().model_to_string()
    assert gb.Dataset(frame, reference=ds).bin_mappers == ds.bin_mappers


def test_a_worker_whose_share_is_empty(client, tmp_path):
    fields = small_set("lambdarank") | {"group": [500, 100]}
    (local := gb.Dataset(**fields)).save(path := tmp_path / "ranks.gbjit")
    ours = gb.dask.train(client, {"objective": "lambdarank"}, path, num_boost_round=2)
    theirs = gb.train({"objective": "lambdarank"}, local, 2)
    np.testing.assert_allclose(ours.predict(fields["X"]), theirs.predict(fields["X"]))


def test_bins_in_a_cache(client, split, tmp_path):
    fields = small_set("regression")
    ds = spread(client, fields, **split, cache_dir=tmp_path)
    assert ds._team.call(lambda shard: shard.ds.cache_dir, ds._shard) == tmp_path
    cached, held = (
        gb.dask.train(client, {}, each, num_boost_round=2)
        for each in (ds, spread(client, fields, **split))
    )
    assert_same_trees(cached, held)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({}, FileNotFoundError, "absent.csv"),
        ({"label": [1]}, TypeError, "leave out label"),
        ({"data_split_mode": "col"}, ValueError, "split by rows"),
        ({"rank": 1}, TypeError, "each worker has its own"),
    ],
)
def test_bad_input(client, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        gb.dask.Dataset(client, tmp_path / "absent.csv", **options)


def test_a_reference_passes_on_its_columns_both_ways(client, tmp_path):
    np.savetxt(path := tmp_path / "a.csv", table := np.arange(30.0).reshape(10, 3), delimiter=",")
    theirs = gb.dask.Dataset(client, f"{path}?label_column=2#{tmp_path}/cache")
    assert np.array_equal(gb.Dataset(path, reference=theirs).info.label, table[:, 2])
    ours = gb.dask.Dataset(client, path, reference=gb.Dataset(path, label_column=2))
    assert np.array_equal(client.compute(ours.label).result(), table[:, 2])


def test_workers_must_have_the_same_file(client, tmp_path):
    def load_own(peers):
        np.savetxt(path := tmp_path / f"{peers.rank}.csv", np.eye(3) + peers.rank, delimiter=",")
        return calls.load_file(str(path), {"reference": gb.Dataset(np.eye(2))}, peers, 1, None)

    team = WorkerGroup(client, list(client.nthreads()))
    with pytest.raises(ValueError, match="not the same file"):
        team.keep(load_own, team.peers)
