"""A model as data: its nodes, edits of it, and predictions that follow every edit."""

import copy
import pickle
import tracemalloc

import lightgbm as lgb
import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.boosting.problems import params_for, shop, small_set

FIELDS = small_set("regression")
X, Y = FIELDS["X"], FIELDS["label"]
X[::9, 1] = np.nan
PARAMS = {"num_leaves": 9, "min_data_per_group": 5, "verbose": -1}


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(X, Y, categorical_feature=[4])


@pytest.fixture
def booster(ds):
    return gb.train(PARAMS, ds, 5)


def walk(nodes, row):
    """The nodes that a row passes, by the records alone."""
    path = [0]
    while (node := nodes[path[-1]]).leaf < 0:
        value = row[node.feature]
        if np.isnan(value):
            goes_left = node.default_left
        else:
            goes_left = value in node.categories if node.categories else value <= node.threshold
        path.append(node.left if goes_left else node.right)
    return path


def plain_sum(booster, rows=X[:30]):
    trees = [tree.nodes for tree in booster.trees]
    return [booster.base_score + sum(n.value[walk(n, row)[-1]] for n in trees) for row in rows]


def test_nodes_describe_the_tree(booster):
    for tree in booster.trees[:2]:
        nodes, paths = tree.nodes, [walk(tree.nodes, row) for row in X]
        assert_array_equal(nodes.leaf[[path[-1] for path in paths]], tree.apply(X))
        assert_array_equal(nodes.n_rows, np.bincount(np.concatenate(paths)))
        for path in paths[:20]:
            assert nodes.depth[path].tolist() == list(range(len(path)))
            assert nodes.parent[path].tolist() == [-1, *path[:-1]]
        for node in range(len(nodes)):
            assert nodes.value[node] == pytest.approx(
                tree.predict(X)[[node in p for p in paths]].mean()
            )
        assert nodes.gain[:8].tolist() == [split.gain for _, split in tree.splits]
    with pytest.raises(ValueError, match="read-only"):
        nodes.value[0] = 1


def test_nodes_have_lightgbms_thresholds_and_counts(booster):
    exact = {"force_col_wise": True, "deterministic": True}
    theirs = lgb.train(PARAMS | exact, lgb.Dataset(X, Y, categorical_feature=[4]), 5)
    theirs, ours = theirs.trees_to_dataframe(), booster.trees_to_dataframe()
    theirs["node"] = [int(n.split("-")[1][1:]) + 8 * ("L" in n) for n in theirs["node_index"]]
    theirs = theirs.sort_values(["tree_index", "node"]).reset_index()
    assert_array_equal(
        ours[["tree", "node", "n_rows", "depth"]],
        theirs[["tree_index", "node", "count", "node_depth"]] - [0, 0, 0, 1],
    )
    is_numerical = theirs["decision_type"] == "<="
    assert_array_equal(ours["threshold"][is_numerical], theirs["threshold"][is_numerical])


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_frame_of_nodes_has_names_and_levels(backend):
    frame, y = shop()
    tree = gb.train(PARAMS, gb.Dataset(frame, y), 1).trees[0]
    tree.leaf_values = np.column_stack([tree.leaf_values, np.ones(tree.n_leaves)])
    found = tree.to_dataframe(backend=backend)
    found = found if backend == "pandas" else found.to_pandas()
    assert list(found["categories"][found["feature_name"] == "city"].iloc[0]) == ["Köln"]
    assert_array_equal(found[["value_0", "value_1"]], tree.nodes.value)


@given(st.sets(st.integers(0, 16), max_size=4))
def test_a_pruned_node_gives_its_rows_their_mean(ds, cut):
    tree = gb.TreeGrower(ds, num_leaves=9, min_data_per_group=5).grow((-Y, np.ones(len(Y))))
    before = tree.nodes
    ends = [next(n for n in walk(before, row) if n in cut or before.leaf[n] >= 0) for row in X[:80]]
    tree.predict(X)
    tree.prune(sorted(cut))
    assert_array_equal(tree.predict(X[:80]), before.value[ends])
    assert_array_equal(tree.leaf_counts, tree.partition(ds).leaf_sizes)
    assert_allclose(tree.leaf_stats, tree.partition(ds).sums((-Y, np.ones(len(Y)))), atol=1e-9)


def test_pruning_takes_a_number_or_a_mask_and_refuses_the_rest(booster):
    tree = booster.trees[0]
    for bad, error in (
        (17, IndexError),
        ([0, -1], IndexError),
        (0.5, TypeError),
        ([True], ValueError),
    ):
        with pytest.raises(error):
            tree.prune(bad)
    assert tree.n_leaves == 9
    tree.prune(tree.nodes.depth == 2)
    assert tree.nodes.depth.max() == 2
    tree.prune(0)
    assert tree.nodes.n_rows.tolist() == [len(X)]


def split_root_leaf(booster):
    tree = booster.trees[2]
    tree.split(tree.apply(X[:1])[0], gb.Split(3, 120))
    tree.leaf_values[tree.apply(X[:1])] = 5


EDITS = {
    "in place": lambda b: b.trees[1].leaf_values.__imul__(3),
    "values": lambda b: setattr(b.trees[1], "leaf_values", np.arange(9)),
    "split": split_root_leaf,
    "prune": lambda b: b.trees[3].prune(0),
    "base": lambda b: setattr(b, "base_score", 7),
    "append": lambda b: b.append(b.trees[0]),
    "insert": lambda b: b.insert(0, b.trees[4]),
    "replace": lambda b: b.replace(-1, b.trees[0]),
    "remove": lambda b: b.remove(1),
}


@pytest.mark.parametrize("edit", EDITS)
def test_predictions_follow_each_edit(booster, edit):
    before, _ = booster.predict(X[:30]), booster.predict(X[:30], num_iteration=9)
    EDITS[edit](booster)
    expected = plain_sum(booster)
    assert not np.allclose(before, expected)
    assert_allclose(booster.predict(X[:30]), expected)
    assert_allclose(booster.predict(X[:30], num_iteration=9), expected)
    assert_allclose(booster.predict(X[:1]), expected[:1])


@pytest.mark.parametrize("is_taken_first", [False, True])
def test_predictions_follow_a_view_that_was_kept(booster, is_taken_first):
    other = gb.Booster()
    other.append(tree := booster.trees[0])
    if not is_taken_first:
        booster.predict(X)
    view = tree.leaf_values[::-1][::-1]
    for value in 1, 2:
        booster.predict(X), other.predict(X), tree.predict(X)
        view[:] = value
        assert_allclose(booster.predict(X[:30]), plain_sum(booster))
        assert set(other.predict(X)) == set(tree.predict(X)) == {value}
    view[:] = 3
    del view
    assert set(other.predict(X)) == {3}
    tree.leaf_values[0] = np.nan
    for _ in range(2):
        with pytest.raises(ValueError, match="must be finite"):
            booster.predict(X[:1])


def test_the_forest_is_packed_once(booster):
    booster.predict(X)
    forest = booster._ensemble.rounds(0, None).predictor.forests[0][0]
    booster.trees[0].leaf_values *= 2
    booster.predict(X, num_iteration=2), booster.predict(X, pred_contrib=True)
    assert booster._ensemble.rounds(0, None).predictor.forests[0][0] is forest


def test_a_slice_has_copies_of_its_rounds():
    fields = small_set("multiclass")
    booster, rows = gb.train(params_for("multiclass"), gb.Dataset(**fields), 6), fields["X"]
    whole = booster.predict(rows, raw_score=True)
    assert_array_equal(
        booster[2:5].predict(rows), booster.predict(rows, start_iteration=2, num_iteration=3)
    )
    for parts in [booster[:4], booster[4:]], [booster[::2], booster[1::2]], list(booster):
        assert_allclose(
            sum(part.predict(rows, raw_score=True) for part in parts), whole, atol=1e-12
        )
    assert (booster.n_rounds, booster[-1].n_trees, booster[9:].n_outputs) == (6, 3, 3)
    for other in booster[:], copy.deepcopy(booster):
        other.trees[0].leaf_values[:] = 9
        other.trees[1].prune(0)
    assert_array_equal(booster.predict(rows, raw_score=True), whole)
    for bad, error in (6, IndexError), (slice(None, None, -1), ValueError), ("a", TypeError):
        with pytest.raises(error):
            booster[bad]


def test_a_refused_edit_changes_nothing(booster):
    before, narrow = booster.predict(X), gb.Tree(gb.Dataset(X[:, :2]))
    for edit, error in [
        (lambda: booster.insert(6, booster.trees[0]), IndexError),
        (lambda: booster.insert(0, booster.trees[0], output=-1), ValueError),
        (lambda: booster.replace(0, narrow), ValueError),
        (lambda: booster.replace(0, "tree"), TypeError),
        (lambda: booster.remove(5), IndexError),
        (lambda: setattr(booster, "base_score", np.nan), ValueError),
        (lambda: setattr(booster.trees[0], "leaf_counts", [1, 2]), ValueError),
        (lambda: setattr(booster.trees[0], "leaf_counts", -np.ones(9)), ValueError),
    ]:
        with pytest.raises(error):
            edit()
    assert_array_equal(booster.predict(X), before)
    assert booster.trees[0].leaf_counts.sum() == len(X)


@pytest.mark.parametrize("edit", ["prune", "base", "insert", "replace", "remove"])
def test_a_callback_cannot_edit_the_model(ds, edit):
    def callback(progress):
        if progress.iteration == 4:
            EDITS[edit](progress.model)

    with pytest.raises(ValueError, match="cannot be changed while train runs"):
        gb.train(PARAMS, ds, 9, callbacks=[callback])


def test_every_way_of_growing_records_row_counts(ds):
    stats, rows = (-Y, 1 + (Y > 0)), np.arange(900) % 400
    for options in {}, {"grow_policy": "oblivious"}, {"on_histogram": lambda *_: None}:
        grower = gb.TreeGrower(ds, **options)
        assert_array_equal(grower.grow(stats, rows=rows).leaf_counts, grower.partition.leaf_sizes)
        for tree in grower.steps(stats, rows=rows):
            assert_array_equal(tree.leaf_counts, grower.partition.leaf_sizes)


def test_counts_come_from_a_hook_that_hides_the_true_ones(ds):
    grower = gb.TreeGrower(ds, num_leaves=2, on_histogram=lambda hist, _: hist.__imul__(1.5))
    assert_allclose(
        grower.grow((-Y, np.ones(len(Y)))).leaf_counts, 1.5 * grower.partition.leaf_sizes
    )


def test_a_model_lends_its_bins():
    frame, y = shop()
    ds = gb.Dataset(frame, y)
    booster = gb.train(PARAMS, ds, 3)
    for model in booster, pickle.loads(pickle.dumps(booster)), booster.trees[0]:
        later = gb.Dataset(frame[frame.columns[::-1]], y, reference=model)
        assert (later.bin_mappers, later.feature_names) == (ds.bin_mappers, ds.feature_names)
        assert_array_equal(booster.predict(later), booster.predict(frame))
    booster.append(gb.Tree(gb.Dataset(frame, max_bin=3)))
    for bad in booster, gb.Booster():
        with pytest.raises(ValueError, match="needs trees that all have the same bins"):
            gb.Dataset(frame, reference=bad)


def test_a_stored_model_of_a_wide_table_follows_its_splits(tmp_path):
    rng, sizes, peaks = np.random.default_rng(0), [], []
    for width in 20_000, 200_000:
        rare = sp.random_array((len(X), width), density=3 / width, random_state=rng)
        wide = sp.hstack([X[:, [0, 2]], rare], "csr")
        booster = gb.train(PARAMS, ds := gb.Dataset(wide, Y), 3)
        booster.save(path := tmp_path / "model.json")
        tracemalloc.start()
        loaded = gb.Booster.load(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(path.stat().st_size)
        assert len(pickle.dumps(booster)) < 30_000
    assert max(sizes) < 30_000 and max(peaks) < 500_000
    for rows in wide, ds, gb.Dataset(wide, reference=loaded):
        assert_array_equal(loaded.predict(rows), booster.predict(wide))
    values = loaded.predict(wide, pred_contrib=True)
    assert values.shape == (len(X), 200_003) and values.nnz <= 3 * len(X)
    assert_allclose(values.sum(axis=1), loaded.predict(wide))
    assert str(loaded.trees[0]) == str(booster.trees[0])
    with pytest.raises(ValueError, match="other bins"):
        loaded.predict(gb.Dataset(2 * wide))


def test_a_stored_wide_frame_keeps_the_levels_of_unused_columns(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 60))).add_prefix("x")
    frame["town"] = pd.Categorical(["Bern", "Oslo"] * 450)
    matrix = gb.QuantileDMatrix(frame, frame["x7"] > 0)
    booster = gb.train({"num_leaves": 2}, gb.Dataset(matrix), 2)
    booster.save(tmp_path / "m")
    loaded = gb.Booster.load(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 20_000
    for rows in frame, matrix:
        assert_array_equal(loaded.predict(rows), booster.predict(frame))
    assert_array_equal(loaded.to_lightgbm().predict(frame), booster.to_lightgbm().predict(frame))
    with pytest.raises(ValueError, match="has no bins"):
        loaded.trees[0].split(0, gb.Split("x3", 5))


@numba.njit(parallel=True)
def predict_rows(packed, rows):
    out = np.empty(len(rows))
    for i in numba.prange(len(rows)):
        out[i] = gb.kernels.predict(packed, rows[i])[0]
    return out


@pytest.mark.debug_modes
def test_compiled_code_predicts_a_row(booster):
    packed, expected = booster.pack(), booster.predict(X[:40])
    booster.remove(0)
    assert_array_equal(predict_rows(packed, X[:40]), expected)
    for row, message in (X[0, :4], "one value for each"), (X[0] + 0.5, "whole number"):
        with pytest.raises(ValueError, match=message):
            gb.kernels.predict(packed, row)
    with pytest.raises(ValueError, match="needs a booster with trees"):
        gb.Booster().pack()
