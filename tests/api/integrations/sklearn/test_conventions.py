"""What scikit-learn expects of an estimator."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import gbjit as gb
from gbjit.sklearn import GBJitClassifier, GBJitRegressor
from tests.api.integrations.sklearn.problems import estimator_for, gain_without, problem

ESTIMATORS = [GBJitClassifier(), GBJitRegressor()]
# With the defaults, many of the checks' tables are too small for any split.
SPLITTING = [
    kind(n_estimators=10, learning_rate=0.5, min_child_samples=2, num_leaves=8)
    for kind in (GBJitClassifier, GBJitRegressor)
]


def exceptions(estimator):
    reason = "as in LightGBM, bins and min_child_samples count rows, whatever their weights"
    names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    return dict.fromkeys(names, reason) if estimator.min_child_samples == 2 else {}


@estimator_checks.parametrize_with_checks(ESTIMATORS + SPLITTING, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_a_pipeline_in_a_parallel_grid_search(task):
    X, y = problem(task)
    scale = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    model = estimator_for(task)(n_estimators=10, gain=gain_without)
    pipeline = Pipeline([("scale", scale.set_output(transform="pandas")), ("model", model)])
    grid = {"model__gain_params": [[0], [-1]], "model__max_bin": [15]}
    parallel, serial = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(X, y)
        for n_jobs in (2, 1)
    )
    assert parallel.best_params_ == {"model__gain_params": [-1], "model__max_bin": 15}
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (parallel, serial)))


def test_a_pipeline_can_transform_the_validation_set():
    (X, y), (X_valid, y_valid) = problem("regression"), problem("regression", seed=1)
    with sklearn.config_context(enable_metadata_routing=True):
        model = GBJitRegressor(early_stopping_rounds=2).set_fit_request(eval_X=True, eval_y=True)
        pipeline = make_pipeline(StandardScaler(), model, transform_input=["eval_X"])
        pipeline.fit(X[["a", "b"]], y, eval_X=X_valid[["a", "b"]], eval_y=y_valid)
        error = np.mean((pipeline.predict(X_valid[["a", "b"]]) - y_valid) ** 2)
    assert model.best_score_["valid_0"]["l2"] == pytest.approx(error)


def test_further_parameters_survive_cloning():
    model = clone(GBJitRegressor(max_bin=7).set_params(path_smooth=2, max_bin=9))
    assert (model.max_bin, model.get_params()["path_smooth"]) == (9, 2)
    assert repr(model) == "GBJitRegressor(max_bin=9, path_smooth=2)"


def test_a_subclass_may_add_parameters():
    class Noted(GBJitRegressor):
        def __init__(self, note="", **kwargs):
            super().__init__(**kwargs)
            self.note = note

    model = clone(Noted("kept", n_estimators=2)).fit(*problem("regression"))
    assert (model.note, model.n_estimators_) == ("kept", 2)


def test_scikit_learn_is_imported_on_first_use_and_named_if_absent():
    script = """if True:
        import sys
        import gbjit as gb
        assert not {"sklearn", "matplotlib"} & sys.modules.keys()
        sys.modules["sklearn"] = None
        try:
            gb.sklearn
        except ImportError as error:
            print(error)
        del sys.modules["sklearn"]
        print(gb.sklearn.GBJitRegressor())
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "gbjit[sklearn]"' in result.stdout, result.stderr
    assert result.stdout.endswith("GBJitRegressor()\n"), result.stderr
    assert not hasattr(gb, "sklern")
