"""The ranker, and going on from a fitted estimator."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gbjit as gb
from tests.api.boosting.problems import small_set

SMALL = {"n_estimators": 6, "num_leaves": 6, "verbose": -1, "force_col_wise": True}


@pytest.mark.parametrize("objective", [None, "rank_xendcg"])
def test_the_ranker_has_lightgbms_scores_and_metrics(objective):
    (X, y, group), (X_test, y_test, _) = (small_set("lambdarank", s).values() for s in (0, 1))
    held = {"eval_X": X_test, "eval_y": y_test, "eval_group": [group], "eval_metric": "map"}
    ours = gb.sklearn.GBJitRanker(objective=objective, eval_at=[3], **SMALL)
    ours.fit(X, y, group=group, **held)
    theirs = lgb.LGBMRanker(objective=objective, **SMALL).fit(
        X, y, group=group, eval_at=[3], **held
    )
    assert_allclose(ours.predict(X_test), theirs.predict(X_test), atol=1e-12)
    assert ours.best_score_["valid_0"] == pytest.approx(dict(theirs.best_score_["valid_0"]))


def test_the_ranker_needs_queries_and_gives_them_to_an_objective():
    (X, y, group), seen = small_set("lambdarank").values(), []
    with pytest.raises(ValueError, match="ranking needs queries"):
        gb.sklearn.GBJitRanker().fit(X, y)

    def objective(y_true, scores, weight, sizes):
        seen.append(sizes.tolist())
        return scores - y_true, np.ones(len(scores))

    gb.sklearn.GBJitRanker(objective=objective, n_estimators=1).fit(X, y, group=group)
    assert seen == [group.tolist()]


@pytest.mark.parametrize("more", [{}, {"linear_tree": True}, {"objective": "multiclassova"}])
def test_a_classifier_goes_on_from_another(more):
    (X, y), (X_test, y_test) = (small_set("multiclass", s).values() for s in (0, 1))
    ours, theirs = (
        kind(**SMALL, **more).fit(X_test, y_test, init_model=kind(**SMALL, **more).fit(X, y))
        for kind in (gb.sklearn.GBJitClassifier, lgb.LGBMClassifier)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    with pytest.raises(ValueError, match=r"classes \[1, 2, 3\], but init_model \[0, 1, 2\]"):
        gb.sklearn.GBJitClassifier().fit(X, y + 1, init_model=ours)
