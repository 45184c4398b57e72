import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal

from gbjit.sklearn import GBJitClassifier, GBJitRegressor
from tests.api.boosting.problems import small_set


@pytest.mark.parametrize(
    ("objective", "ours", "theirs"),
    [
        ("regression", GBJitRegressor, LGBMRegressor),
        ("binary", GBJitClassifier, LGBMClassifier),
        ("multiclass", GBJitClassifier, LGBMClassifier),
    ],
)
def test_shap_values_are_those_of_lightgbms_estimators(objective, ours, theirs):
    X, y = small_set(objective).values()
    ours = ours(n_estimators=4).fit(X, y)
    theirs = theirs(n_estimators=4, verbose=-1, force_col_wise=True, n_jobs=1).fit(X, y)
    expected = theirs.booster_.predict(X, pred_contrib=True)
    pairs = ours.booster_.predict(X, pred_interactions=True)
    for predict in ours.predict, getattr(ours, "predict_proba", ours.predict):
        assert_allclose(predict(X, pred_contrib=True), expected, rtol=0, atol=1e-9)
        assert_array_equal(predict(X, pred_interactions=True), pairs)
    assert_allclose(np.sum(pairs, axis=-1).reshape(expected.shape), expected, rtol=0, atol=1e-9)
