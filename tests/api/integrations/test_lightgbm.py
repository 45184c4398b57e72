"""Scripts that run under both imports, and give the same results."""

import copy
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
import gbjit.lightgbm as ours
from tests.api.boosting.problems import shop, small_set
from tests.api.trees.problems import PLAIN, newton_gain

QUIET = {"verbose": -1, "num_leaves": 6, "num_threads": 1, "force_col_wise": True}
X, Y = small_set("regression").values()
X_TEST, Y_TEST = small_set("regression", 1).values()


def plain(lgb, tmp):
    """A rare feature, which LightGBM's filter takes out before it samples the others."""
    table = np.column_stack([np.arange(600) < 5, X])
    params = QUIET | {"feature_fraction": 0.5, "seed": 3, "subsample_for_bin": 200, "max_bin": 31}
    booster = lgb.train(params, lgb.Dataset(table, Y, categorical_feature=[5]), 9)
    return booster.predict(table), booster.feature_importance(), booster.upper_bound()


def stopping(lgb, tmp):
    ds, history = lgb.Dataset(X, Y > 0), {}
    booster = lgb.train(
        QUIET | {"objective": "binary", "metric": ["auc", "binary"], "eta": 0.5}, ds, 99,
        [lgb.Dataset(X_TEST, Y_TEST > 0), ds], ["held", "own"],
        lambda p, data: ("bias", abs(p.mean() - data.get_label().mean()), False),
        callbacks=[lgb.early_stopping(3, True, False), lgb.record_evaluation(history)],
    )  # fmt: skip
    scores = [*booster.best_score["held"].values(), booster.best_iteration, booster.num_trees()]
    return booster.predict(X), scores, history["own"]["bias"]


def stepping(lgb, tmp):
    ds = lgb.Dataset(X, Y, free_raw_data=False)
    booster = lgb.Booster(QUIET, ds).add_valid(ds.create_valid(X_TEST, Y_TEST), "held")
    for _ in range(3):
        booster.update()
    booster.rollback_one_iter().reset_parameter({"eta": 0.4}).update()
    ds.set_label(Y + 1)
    booster.update()
    losses = [result[2] for result in booster.eval_train() + booster.eval_valid()]
    booster.update(fobj=lambda scores, data: (scores - data.get_label(), np.full(600, 2)))
    return booster.predict(X), losses, booster.current_iteration()


def random_thresholds(lgb, tmp):
    """Folds, subsets and sets with a reference seed their features as the whole dataset does."""
    params, ds = QUIET | {"extra_trees": True}, lgb.Dataset(X, Y, free_raw_data=False)
    losses = lgb.cv(params, ds, 4, nfold=3, stratified=False)["valid l2-mean"]
    parts = ds.subset(list(range(250))), ds.create_valid(X_TEST[:333], Y_TEST[:333])
    return losses, *(lgb.train(params, part, 4).predict(X) for part in parts)


def answering(lgb, tmp):
    return (lgb.train(QUIET, lgb.Dataset(X, Y), 4, callbacks=[lambda _: True]).num_trees(),)


def own_objective(lgb, tmp):
    def softmax(scores, data):
        chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        return (chances - np.eye(3)[data.get_label().astype(int)]).ravel("F"), np.ones(1800)

    ds = lgb.Dataset(X, np.digitize(Y, [0, 1]), init_score=np.repeat([0.0, 1, 2], 600))
    booster = lgb.train(QUIET | {"objective": softmax, "num_class": 3}, ds, 3)
    return booster.predict(X), ds.get_init_score()


def continued(lgb, tmp):
    lgb.train(QUIET, lgb.Dataset(X, Y), 4).save_model(tmp / "model.txt", num_iteration=3)
    params = QUIET | {"linear_tree": True}
    booster = lgb.train(params, lgb.Dataset(X_TEST, Y_TEST), 3, init_model=tmp / "model.txt")
    part = lgb.Booster(model_str=booster.model_to_string(start_iteration=2, num_iteration=3))
    return booster.predict(X), part.predict(X)


def edited(lgb, tmp):
    booster = lgb.train(QUIET, lgb.Dataset(X, Y + 5), 6)
    booster.set_leaf_output(0, 1, booster.get_leaf_output(0, 1) / 2).shuffle_models(1)
    twins = pickle.loads(pickle.dumps(booster)), copy.deepcopy(booster)
    refitted = booster.refit(X_TEST, Y_TEST, 0.5).predict(X)
    counts, edges = booster.get_split_value_histogram(0)
    return (
        *(twin.predict(X, 1, 2) for twin in twins),
        booster.lower_bound(),
        counts,
        edges,
        refitted,
    )


def early_exit(lgb, tmp):
    params = QUIET | {"objective": "multiclass", "num_class": 3}
    booster = lgb.train(params, lgb.Dataset(X, np.digitize(Y, [0, 1])), 11)
    options = {"pred_early_stop": True, "pred_early_stop_freq": 3, "pred_early_stop_margin": 0.6}
    assert not np.allclose(booster.predict(X, **options), booster.predict(X))
    return booster.predict(X, **options), booster.predict(X, pred_contrib=True)


def folds(lgb, tmp):
    def reweigh(train, valid, params):
        return train.set_weight(1 + np.arange(train.construct().num_data()) % 2), valid, params

    result = lgb.cv(
        QUIET | {"objective": "binary", "early_stopping": 2, "eta": 0.6}, lgb.Dataset(X, Y > 0),
        nfold=3, shuffle=True, metrics="auc", fpreproc=reweigh, return_cvbooster=True,
    )  # fmt: skip
    result.pop("cvbooster").save_model(tmp / "cv")
    loaded = lgb.CVBooster(tmp / "cv")
    return *result.values(), *loaded.predict(X), loaded.best_iteration


def frames(lgb, tmp):
    frame, y = shop()
    booster = lgb.train(QUIET | {"min_data_per_group": 5}, lgb.Dataset(frame, y), 8)
    loaded = lgb.Booster(model_str=booster.model_to_string())
    assert loaded.pandas_categorical == [["Bern", "Köln", "Oslo"], [10, 20], ["S", "L"]]
    renamed = frame.set_axis(list("abcd"), axis=1)
    return loaded.predict(frame), booster.predict(renamed, validate_features=False)


def numbered_columns(lgb, tmp):
    frame = pd.DataFrame(X, columns=range(1, 6))
    ds = lgb.Dataset(frame, Y, feature_name=list("abcde"), free_raw_data=False)
    lgb.train(QUIET, ds, 3).save_model(tmp / "model.txt")
    booster = lgb.train(QUIET, ds, 2, init_model=tmp / "model.txt")
    return lgb.Booster(model_file=tmp / "model.txt").predict(frame), booster.predict(frame)


def copies(lgb, tmp):
    """As a tuner makes them, or a pool of processes."""
    ds = lgb.Dataset(X, Y, categorical_feature=[4], params={"min_data_in_bin": 9})
    pair = ds, ds.create_valid(X_TEST, Y_TEST)
    pairs = pickle.loads(pickle.dumps(pair)), copy.deepcopy(pair), map(copy.copy, pair)
    return [
        lgb.train(QUIET | {"max_bin": max_bin}, own, 3, [valid]).best_score["valid_0"]["l2"]
        for max_bin, (own, valid) in zip((7, 15, 255), pairs, strict=True)
    ]


def setters(lgb, tmp):
    grades, names, found = np.digitize(Y, [0, 1]), list("abcde"), []
    for is_constructed in False, True:
        ds = lgb.Dataset(X, params={"verbose": -1}, free_raw_data=False)
        ds = ds.construct() if is_constructed else ds
        ds.set_categorical_feature([4]).set_feature_name(names).set_label(grades)
        ds.set_group([20] * 30).set_init_score(X[:, 1] > 0).set_position(np.arange(600) % 20)
        booster = lgb.train(QUIET | {"objective": "lambdarank", "min_data_per_group": 5}, ds, 3)
        assert booster.feature_name() == names
        found += [booster.predict(X), ds.get_position(), ds.get_init_score()]
    return found


def sources(lgb, tmp):
    class Rows(lgb.Sequence):
        batch_size = 64

        def __getitem__(self, rows):
            return X[rows]

        def __len__(self):
            return len(X)

    np.savetxt(
        tmp / "rows.csv",
        np.column_stack([X.round(3), Y]),
        "%.3f",
        ",",
        header="a,b,c,d,e,y",
        comments="",
    )
    lgb.Dataset(X, Y, params={"max_bin": 15}).save_binary(tmp / "rows.bin")
    joined = (
        lgb.Dataset(X[:, :2], Y).construct().add_features_from(lgb.Dataset(X[:, 2:]).construct())
    )
    datasets = [
        lgb.Dataset(Rows(), Y), lgb.Dataset([X[:100], X[100:]], Y),
        lgb.Dataset(sp.csc_matrix(X), Y),
        lgb.Dataset(tmp / "rows.csv", params={"header": True, "label": "name:y"}),
        lgb.Dataset(tmp / "rows.bin", params={"max_bin": 15}), joined,
        lgb.Dataset(X, Y).subset(range(599, 0, -2)),
    ]  # fmt: skip
    return [lgb.train(QUIET, ds, 3).predict(X) for ds in datasets]


def estimators(lgb, tmp):
    labels, options = np.digitize(Y, [0, 1]), {"verbose": -1, "n_jobs": 1}
    classifier = lgb.LGBMClassifier(n_estimators=40, class_weight="balanced", **options)
    classifier.fit(
        X[::2],
        labels[::2],
        eval_X=X[1::2],
        eval_y=labels[1::2],
        callbacks=[lgb.early_stopping(2, verbose=False)],
    )
    first = lgb.LGBMRegressor(n_estimators=3, objective="quantile", alpha=0.2, **options).fit(X, Y)
    second = lgb.LGBMRegressor(n_estimators=3, **options).fit(X_TEST, Y_TEST, init_model=first)
    grades, group = np.digitize(Y, [0, 1]), [20] * 30
    ranker = lgb.LGBMRanker(n_estimators=3, **options)
    ranker.fit(
        X, grades, group=group, eval_X=X_TEST, eval_y=grades, eval_group=[group], eval_at=[3]
    )
    return (
        classifier.predict_proba(X), classifier.predict(X) == 1, classifier.best_iteration_,
        second.predict(X), second.n_iter_, second.booster_.num_trees(), ranker.predict(X),
        ranker.best_score_["valid_0"]["ndcg@3"],
    )  # fmt: skip


@pytest.mark.parametrize(
    "script",
    [
        plain,
        stopping,
        stepping,
        random_thresholds,
        answering,
        own_objective,
        continued,
        edited,
        early_exit,
        folds,
        frames,
        numbered_columns,
        copies,
        setters,
        sources,
        estimators,
    ],
)
def test_a_script_gives_the_same_under_both_imports(script, tmp_path):
    results = []
    for name, library in ("ours", ours), ("theirs", lightgbm):
        (tmp_path / name).mkdir()
        results.append(script(library, tmp_path / name))
    for i, (found, expected) in enumerate(zip(*results, strict=True)):
        assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=f"result {i}")


@pytest.mark.parametrize("more", [{}, {"linear_tree": True}, {"min_gain_to_split": 1e9}])
def test_each_library_describes_the_others_file_as_its_own(more):
    for writer in ours, lightgbm:
        ds = writer.Dataset(X, Y, categorical_feature=[4], feature_name=list("abcde"))
        text = writer.train(QUIET | more | {"min_data_per_group": 5}, ds, 3).model_to_string()
        mine, theirs = (library.Booster(model_str=text) for library in (ours, lightgbm))
        assert mine.params["min_data_per_group"] == theirs.params["min_data_per_group"] == 5
        assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-12)
        pd.testing.assert_frame_equal(
            mine.trees_to_dataframe(), theirs.trees_to_dataframe(), check_dtype=False
        )
        found, expected = mine.dump_model(), theirs.dump_model()
        for name, info in expected.pop("feature_infos").items():  # LightGBM misrounds these
            assert found["feature_infos"][name] == {k: pytest.approx(v) for k, v in info.items()}
        assert all(found[key] == value for key, value in expected.items() if key != "tree_info")


def test_hooks_pass_through_train_cv_and_the_estimators():
    hooks, params = {"gain": newton_gain, "gain_params": (1.0, 0, 0.0)}, {"verbose": -1}
    booster = ours.train(params, ours.Dataset(X, Y), 3, **hooks)
    expected = gb.train(params, gb.Dataset(X, Y), 3, **hooks).predict(X)
    assert_array_equal(booster.predict(X), expected)
    assert_array_equal(booster.to_gbjit().predict(X), expected)
    assert_array_equal(ours.LGBMRegressor(n_estimators=3, **hooks).fit(X, Y).predict(X), expected)
    vetoed, free = (
        ours.cv(params, ours.Dataset(X, Y), 3, stratified=False, gain=newton_gain, gain_params=own)
        for own in (hooks["gain_params"], PLAIN)
    )
    assert booster.feature_importance()[0] == 0
    assert vetoed["valid l2-mean"][-1] > free["valid l2-mean"][-1]


def test_a_frame_is_matched_by_name_unless_told_otherwise():
    frame = pd.DataFrame(X, columns=list("abcde"))
    booster, moved = ours.train(QUIET, ours.Dataset(frame, Y), 3), frame[list("edcba")]
    assert_array_equal(booster.predict(moved), booster.predict(frame))
    with pytest.raises(ValueError, match="column 0 is 'e', but the model has 'a'"):
        booster.predict(moved, validate_features=True)


@pytest.mark.filterwarnings("error")
def test_an_estimator_goes_from_frames_to_arrays_without_a_warning():
    model, frame = ours.LGBMRegressor(n_estimators=2), pd.DataFrame(X, columns=list("abcde"))
    assert model.fit(frame, Y, eval_X=frame[:9], eval_y=Y[:9]).feature_names_in_[0] == "a"
    assert not hasattr(model.fit(X, Y, eval_X=X[:9], eval_y=Y[:9]), "feature_names_in_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_bins_follow_new_parameters_only_while_the_data_is_there():
    kept, freed = (ours.Dataset(X, Y, free_raw_data=flag).construct() for flag in (False, True))
    valid = kept.create_valid(X_TEST, Y_TEST).construct()
    ours.train(QUIET | {"max_bin": 7}, kept, 1, valid_sets=[valid])
    assert kept.feature_num_bin(0) == valid.feature_num_bin(0) == 7
    with pytest.raises(ours.LightGBMError, match=r"max_bin is 7.*free_raw_data=False"):
        ours.train(QUIET | {"max_bin": 7}, freed, 1)


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda ds: pickle.loads(pickle.dumps(ds))]
)
def test_a_constructed_datasets_copy_has_its_bins_and_fields_of_its_own(copied):
    ds = ours.Dataset(X, Y, params={"max_bin": 7}).construct()
    twin, expected = copied(ds), ours.train(QUIET, ds, 2).predict(X)
    assert_array_equal(ours.train(QUIET, twin, 2).predict(X), expected)
    assert_allclose(ours.train(QUIET, twin.set_label(-Y), 2).predict(X), -expected, atol=1e-6)
    assert_array_equal(ours.train(QUIET, ds, 2).predict(X), expected)


def test_a_dataset_that_lightgbms_file_cannot_hold_loses_nothing(tmp_path):
    with pytest.warns(UserWarning, match="gbjit's format"):
        ours.Dataset(X, Y, init_score=Y).save_binary(tmp_path / "rows.bin")
    assert_array_equal(ours.Dataset(tmp_path / "rows.bin").construct().get_init_score(), Y)


def test_errors_of_files_and_types_are_lightgbm_errors_too(tmp_path):
    for kind in ours.LightGBMError, FileNotFoundError:
        with pytest.raises(kind, match="absent"):
            ours.Booster(model_file=tmp_path / "absent")
    for kind in ours.LightGBMError, TypeError:
        with pytest.raises(kind, match="num_leaves must be an integer"):
            ours.train({"num_leaves": "many"}, ours.Dataset(X, Y))


def test_the_plots_draw():
    history, ds = {}, ours.Dataset(X, Y)
    booster = ours.train(QUIET, ds, 3, [ds], callbacks=[ours.record_evaluation(history)])
    assert len(ours.plot_importance(booster, max_num_features=2).get_yticklabels()) == 2
    assert ours.plot_metric(history, title="Loss", figsize=(5, 3)).get_title("left") == "Loss"
    with pytest.warns(UserWarning, match="show_info has no effect"):
        ax = ours.plot_tree(booster, tree_index=1, show_info=["split_gain"])
    assert len(ax.texts) >= 11
    assert ours.plot_metric(history, grid=True).get_xgridlines()[0].get_visible()


def test_it_imports_neither_lightgbm_nor_scikit_learn():
    code = (
        "import sys; from gbjit.lightgbm.basic import Booster; "
        "print(sorted({'lightgbm', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def frame_with(**columns):
    town = pd.Categorical(np.array(list("abc"))[np.argsort(Y).argsort() // 200])
    return pd.DataFrame({"a b": X[:, 0], "town": town, **columns})


@pytest.mark.parametrize("writer", [lightgbm, ours])
@pytest.mark.parametrize("levels", [["x", "y"], [7, 3]])
def test_training_goes_on_from_a_file_that_does_not_place_its_levels(writer, levels, tmp_path):
    frame = frame_with(idle=pd.Categorical(levels[:1] * 600, levels))
    writer.train(QUIET, writer.Dataset(frame, Y), 2).save_model(path := tmp_path / "m")
    theirs, own = (
        lgb.train(QUIET, lgb.Dataset(frame, Y), 2, init_model=path) for lgb in (lightgbm, ours)
    )
    assert_allclose(own.predict(frame), theirs.predict(frame), atol=1e-9)
    saved = lightgbm.Booster(model_str=own.model_to_string())
    assert_allclose(saved.predict(frame), theirs.predict(frame), atol=1e-9)


def test_a_column_without_categories_keeps_its_list():
    frame = frame_with(empty=pd.Categorical([None] * 600))
    booster = ours.train(QUIET, ours.Dataset(frame, Y), 2)
    for lgb in lightgbm, ours:
        loaded = lgb.Booster(model_str=booster.model_to_string())
        assert_allclose(loaded.predict(frame), booster.predict(frame), atol=1e-12)


def test_a_frame_may_have_the_names_that_the_booster_shows_or_other_numbers():
    booster = ours.train(QUIET, ours.Dataset(frame := frame_with(), Y), 2)
    renamed = frame.set_axis(booster.feature_name(), axis=1)
    assert_array_equal(booster.predict(renamed), booster.predict(frame))
    numbered = pd.DataFrame(X, columns=range(1, X.shape[1] + 1))
    booster = ours.train(QUIET, ours.Dataset(numbered, Y), 2)
    assert_array_equal(booster.predict(pd.DataFrame(X)), booster.predict(X))
    assert_array_equal(booster.predict(numbered.iloc[:, ::-1]), booster.predict(X))
